"""`ommatid-node encode`: image files to JSON lines."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import cv2

from ommatid_node.encoder import EncodedView, Encoder
from ommatid_node.profile import load_profile
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out

_BATCH = 16  # Doing each step for several images keeps its code in the cache, and saves a tenth.


def encode_files(model: Path, slot: int, images: Sequence[str], with_words: bool) -> None:
    cv2.setNumThreads(1)  # On pictures this small, more only burn CPU time.
    encoder = Encoder(load_profile(model), slot)

    def line(image: str, view: EncodedView) -> str:
        record = {"image": image, "camera": slot, "payload": view.payload.hex()}
        if with_words:
            record["words"] = sorted(set(view.words.tolist()))
        return json.dumps(record) + "\n"

    for first in range(0, len(images), _BATCH):
        batch, pictures = images[first : first + _BATCH], []
        try:
            for image in batch:
                pictures.append(load_image(image))
        finally:  # The images before a bad one still get their lines.
            cutouts = [cut_out(picture) for picture in pictures]
            views = [encoder.encode(cutout) for cutout in cutouts]
            sys.stdout.write("".join(map(line, batch, views)))
