"""Recovers each view's words from its payloads. docs/payload.md says how."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ommatid_host.recovery.counting import CountingDecoder
from ommatid_host.recovery.gaussian import GaussianDecoder
from ommatid_host.recovery.prior import Prior
from ommatid_host.recovery.views import Received, Recovered
from ommatid_node.errors import PayloadError
from ommatid_node.projection import code_for
from ommatid_node.projection.payload import ROUNDS, SLOTS, ProjectionSettings, payload_tag

__all__ = ["Received", "Recovered", "Recovery"]


class Recovery:
    """`enrolled` is views × words, with each view's object in `labels`. It may have no rows."""

    def __init__(self, profile: ProjectionSettings, enrolled: csr_array, labels: np.ndarray):
        self._tag = profile.tag
        self._codes: dict[int, Any] = {slot: code_for(profile, slot) for slot in SLOTS}
        self._decoder = (
            GaussianDecoder(profile.word_count)
            if profile.recipe == "paper"
            else CountingDecoder(Prior(enrolled, labels))
        )

    def check(self, payload: bytes) -> None:
        """Raise PayloadError unless `recover` can read this payload."""
        tag = payload_tag(payload)
        if tag != self._tag:
            raise PayloadError(
                f"the payload was made under another profile: its tag is {tag:04x}, "
                f"and this model's is {self._tag:04x}"
            )
        self._codes[SLOTS[0]].check(payload)

    def recover(self, views: Sequence[Received]) -> list[Recovered]:
        """Return the words of each view of one sighting. Raises PayloadError."""
        for slot, payloads in views:
            if slot not in SLOTS:
                raise PayloadError(f"a camera's slot is {SLOTS[0]} to {SLOTS[-1]}, not {slot}")
            if not 1 <= len(payloads) <= len(ROUNDS):
                raise PayloadError(f"a view has 1 to {len(ROUNDS)} payloads, not {len(payloads)}")
            for payload in payloads:
                self.check(payload)
        return self._decoder.recover([(self._codes[slot], payloads) for slot, payloads in views])
