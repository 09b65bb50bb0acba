"""Stored payloads, judged again by another model."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from ommatid_host.recognition.decoding import answer_record
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.service.history.store import Filter, History
from ommatid_host.service.records import timestamp


def replay(
    history: History,
    recognizer_for: Callable[[str], Recognizer | None],
    wanted: Filter,
    tally: Counter[str],
) -> Iterator[dict[str, Any]]:
    """Yield each new answer beside the old, and count every sighting's fate in `tally`.

    `recognizer_for` takes a sighting's profile, and gives None if the model never had that.
    """
    for batch in history.records(wanted):
        whole = [sighting for sighting in batch if sighting]
        tally["damaged"] += len(batch) - len(whole)
        for profile, group in groupby(whole, lambda sighting: sighting.profile):
            sightings, recognizer = list(group), recognizer_for(profile)
            if recognizer is None:
                tally["under another model's profile"] += len(sightings)
                continue
            answers = recognizer.recognize_many([old.views for old in sightings])
            for old, answer in zip(sightings, answers, strict=True):
                tally["the same" if answer.label == old.label else "changed"] += 1
                yield {
                    "id": old.id,
                    "time": timestamp(old.time),
                    "station": old.station,
                    "was": old.label,
                    **answer_record(answer, with_words=False),
                }
