"""Naming what images or payloads show."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ommatid_host.cli.arguments import ModelFolder

app = typer.Typer()


@app.command()
def recognize(
    model: ModelFolder,
    images: Annotated[list[Path], typer.Argument(help="1 to 16 views of one object.")],
) -> None:
    """Encode and decode images as one sighting, and print the answer as JSON."""
    from ommatid_host.recognition.decoding import answer_record
    from ommatid_host.recognition.model import Model
    from ommatid_host.recognition.recognizer import Recognizer

    answer = Recognizer(Model.load(model)).recognize_images(images)
    record, sizes = answer_record(answer, with_words=False), [view.size for view in answer.views]
    print(json.dumps({**record, "bytes": sizes}, ensure_ascii=False))


@app.command()
def decode(
    model: ModelFolder,
    words: Annotated[bool, typer.Option("--words", help="Add the recovered words.")] = False,
) -> None:
    """Name sightings from standard input: a JSON list of {"camera", "payload"} a line."""
    from ommatid_host.recognition.decoding import decode_lines
    from ommatid_host.recognition.model import Model
    from ommatid_host.recognition.recognizer import Recognizer

    recognizer = Recognizer(Model.load(model))
    for records in decode_lines(recognizer, sys.stdin.buffer, words):
        print("\n".join(json.dumps(record, ensure_ascii=False) for record in records), flush=True)
