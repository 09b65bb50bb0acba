"""Recovers each view's words from its payloads. docs/payload.md says how."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ommatid_host.recovery.counting import CountingDecoder
from ommatid_host.recovery.gaussian import GaussianDecoder
from ommatid_host.recovery.views import View
from ommatid_node.errors import PayloadError
from ommatid_node.profile import Profile
from ommatid_node.projection.counting import CountingProjection
from ommatid_node.projection.gaussian import GaussianProjection
from ommatid_node.projection.payload import ROUNDS, SLOTS, payload_tag

__all__ = ["Recovery", "View"]

_DECODERS: dict[type, Any] = {
    CountingProjection: CountingDecoder,
    GaussianProjection: GaussianDecoder,
}


class Recovery:
    """`enrolled` is views × words, with each view's object in `labels`. It may have no rows."""

    def __init__(self, profile: Profile, enrolled: csr_array, labels: np.ndarray):
        self._tag, self._projection = profile.tag, cache(profile.projection)
        vocabulary = profile.vocabulary
        self._decoder = _DECODERS[vocabulary.projection](enrolled, labels, vocabulary)

    def check(self, payload: bytes) -> None:
        """Raise PayloadError unless `recover` can read this payload."""
        tag = payload_tag(payload)
        if tag != self._tag:
            raise PayloadError(
                f"the payload was made under another profile: its tag is {tag:04x}, "
                f"and this model's is {self._tag:04x}"
            )
        self._projection(SLOTS[0]).check(payload)

    def recover(self, views: Sequence[View]) -> list[View]:
        """Return one sighting's views with their words. Raises PayloadError."""
        for view in views:
            if not 1 <= (count := len(view.payloads)) <= len(ROUNDS):
                raise PayloadError(f"a view has 1 to {len(ROUNDS)} payloads, not {count}")
            for payload in view.payloads:
                self.check(payload)
        found = self._decoder.recover([(self._projection(v.slot), v.payloads) for v in views])
        return [v._replace(words=w, exact=e) for v, (w, e) in zip(views, found, strict=True)]
