"""`ommatid-node encode`: image files to JSON lines."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2

from ommatid_node.encoder import Encoder
from ommatid_node.foreground import cut_out
from ommatid_node.images import load_image
from ommatid_node.profile import load_profile


def encode_files(model: Path, slot: int, images: Sequence[str], with_words: bool) -> None:
    cv2.setNumThreads(1)  # On pictures this small, more only burn CPU time.
    encoder = Encoder(load_profile(model), slot)
    for image in images:
        view = encoder.encode(cut_out(load_image(Path(image))))
        record = {"image": image, "camera": slot, "payload": view.payload.hex()}
        if with_words:
            record["words"] = sorted(set(view.words.tolist()))
        print(json.dumps(record))
