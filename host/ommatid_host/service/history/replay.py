"""Stored payloads, judged again by another model."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ommatid_host.recognition.decoding import answer_record
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.service.history.store import Filter, History
from ommatid_host.service.records import timestamp


def replay(
    history: History, recognizer: Recognizer, wanted: Filter, tally: Counter[str]
) -> Iterator[dict[str, Any]]:
    """Yield each new answer beside the old, and count every sighting's fate in `tally`."""
    digest = recognizer.model.profile.digest.hex()
    for batch in history.records(wanted):
        whole = [sighting for sighting in batch if sighting]
        sightings = [sighting for sighting in whole if digest.startswith(sighting.profile)]
        tally["damaged"] += len(batch) - len(whole)
        tally["under another profile"] += len(whole) - len(sightings)
        answers = recognizer.recognize_many([old.views for old in sightings]) if sightings else []
        for old, answer in zip(sightings, answers, strict=True):
            tally["the same" if answer.label == old.label else "changed"] += 1
            yield {
                "id": old.id,
                "time": timestamp(old.time),
                "station": old.station,
                "was": old.label,
                **answer_record(answer, with_words=False),
            }
