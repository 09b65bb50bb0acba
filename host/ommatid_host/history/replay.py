"""Stored payloads, judged again by another model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ommatid_host.decoding import answer_record
from ommatid_host.history.record import timestamp
from ommatid_host.history.store import Filter, History
from ommatid_host.recognizer import Recognizer
from ommatid_host.recovery import Received


def replay(
    history: History, recognizer: Recognizer, wanted: Filter, tally: Counter[str]
) -> Iterator[dict[str, Any]]:
    """Yield each new answer beside the old, and count every sighting's fate in `tally`."""
    digest = recognizer.model.profile.digest.hex()
    for batch in history.records(wanted):
        whole = [record for record in batch if record]
        records = [record for record in whole if digest.startswith(record.sighting.profile)]
        tally["damaged"] += len(batch) - len(whole)
        tally["under another profile"] += len(whole) - len(records)
        received = [
            [Received(view.slot, view.payloads) for view in record.sighting.views]
            for record in records
        ]
        answers = recognizer.recognize_many(received) if received else []
        for (id, old, _), answer in zip(records, answers, strict=True):
            tally["the same" if answer.label == old.label else "changed"] += 1
            yield {
                "id": id,
                "time": timestamp(old.time),
                "station": old.station,
                "was": old.label,
                **answer_record(answer, with_words=False),
            }
