"""Naming what images or payloads show."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ommatid_host.cli.arguments import ModelFolder
from ommatid_node.errors import OmmatidError

app = typer.Typer()


@app.command()
def recognize(
    model: ModelFolder,
    images: Annotated[list[Path], typer.Argument(help="1 to 16 views of one object.")],
) -> None:
    """Encode and decode images as one sighting, and print the answer as JSON."""
    from ommatid_host.decoding import MAX_VIEWS, answer_record
    from ommatid_host.model import Model
    from ommatid_host.photos import load_image
    from ommatid_host.recognizer import Recognizer
    from ommatid_host.recovery import Received
    from ommatid_node.encoder import Encoder
    from ommatid_node.foreground import cut_out

    if len(images) > MAX_VIEWS:
        raise OmmatidError(f"a sighting has at most {MAX_VIEWS} views, not {len(images)}")
    loaded = Model.load(model)
    views = [
        Received(slot, (Encoder(loaded.profile, slot).encode(cut_out(load_image(path))).payload,))
        for slot, path in enumerate(images, 1)
    ]
    record = answer_record(Recognizer(loaded).recognize(views), with_words=False)
    sizes = [len(view.payloads[0]) for view in views]
    print(json.dumps({**record, "bytes": sizes}, ensure_ascii=False))


@app.command()
def decode(
    model: ModelFolder,
    words: Annotated[bool, typer.Option("--words", help="Add the recovered words.")] = False,
) -> None:
    """Name sightings from standard input: a JSON list of {"camera", "payload"} a line."""
    from ommatid_host.decoding import decode_lines
    from ommatid_host.model import Model
    from ommatid_host.recognizer import Recognizer

    recognizer = Recognizer(Model.load(model))
    for records in decode_lines(recognizer, sys.stdin.buffer, words):
        print("\n".join(json.dumps(record, ensure_ascii=False) for record in records), flush=True)
