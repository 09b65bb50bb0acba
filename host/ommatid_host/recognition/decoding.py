"""The JSON lines that `ommatid decode` reads and writes."""

import json
from collections.abc import Iterator
from typing import Any

from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.recovery import View
from ommatid_node.errors import OmmatidError
from ommatid_node.projection.payload import SLOTS

MAX_LINE_BYTES = 1 << 20
_READ_BYTES = 1 << 16


def answer_record(answer: Answer, with_words: bool) -> dict[str, Any]:
    record: dict[str, Any] = {
        "label": answer.label,
        "best": answer.best,
        "confidence": round(answer.confidence, 4),
        "exact": [bool(view.exact) for view in answer.views],
    }
    if with_words:
        record["words"] = [sorted(set(view.words.tolist())) for view in answer.views]
    return record


def decode_lines(
    recognizer: Recognizer, stream: Any, with_words: bool
) -> Iterator[list[dict[str, Any]]]:
    """Yield the answers to a buffered binary stream's lines, in batches."""
    number = 0
    for lines in _lines_at_hand(stream):
        sightings = []
        try:
            for line in lines:
                number += 1
                if len(line) > MAX_LINE_BYTES or line.strip():
                    sightings.append(recognizer.recovery.recover(parse_sighting(line)))
        except OmmatidError as error:
            raise OmmatidError(f"line {number}: {error}") from error
        finally:
            if sightings:  # The lines before a bad one still get their answers.
                yield [answer_record(each, with_words) for each in recognizer.classify(sightings)]


def _lines_at_hand(stream: Any) -> Iterator[list[bytes]]:
    """Batch the lines that have arrived, so that a file goes fast and a live pipe never waits."""
    unfinished = b""
    while len(unfinished) <= MAX_LINE_BYTES and (data := stream.read1(_READ_BYTES)):
        *lines, unfinished = (unfinished + data).split(b"\n")
        yield lines
    yield [unfinished]


def parse_sighting(line: bytes) -> list[View]:
    if len(line) > MAX_LINE_BYTES:
        raise OmmatidError(f"longer than {MAX_LINE_BYTES} bytes")
    try:
        views = json.loads(line)
    except json.JSONDecodeError as error:
        problem = f"not JSON at column {error.colno} ({error.msg})"
        raise OmmatidError(f"{problem}; give each sighting one whole line") from error
    except (ValueError, RecursionError) as error:
        raise OmmatidError(f"not JSON in UTF-8: {error}") from error
    if isinstance(views, dict):  # A line from `ommatid-node encode` is a sighting of one view.
        views = [views]
    if not isinstance(views, list) or not 1 <= len(views) <= len(SLOTS):
        raise OmmatidError(f'expected a list of 1 to {len(SLOTS)} {{"camera", "payload"}}')
    return [_parse_view(view) for view in views]


def _parse_view(view: object) -> View:
    if not isinstance(view, dict) or not {"camera", "payload"} <= view.keys():
        raise OmmatidError('each view needs a "camera" and a "payload"')
    slot = view["camera"]
    if type(slot) is not int or slot not in SLOTS:
        raise OmmatidError(f'"camera" is a slot from 1 to {len(SLOTS)}, not {slot!r:.40}')
    try:
        return View(slot, (bytes.fromhex(view["payload"]),))
    except (TypeError, ValueError) as error:
        raise OmmatidError(f"the payload of camera {slot} is not hex") from error
