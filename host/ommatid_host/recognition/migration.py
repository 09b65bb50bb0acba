"""Reads the objects of format 1, which kept rows of words, and a portrait of each object."""

from itertools import groupby
from pathlib import Path

import numpy as np

from ommatid_host.recognition.examples import Example, example_id, migrated_id, pack_views
from ommatid_host.recognition.store import Contents
from ommatid_node.storage import from_file_bytes

_FIT = ("weights", "weighted_views", "weight_starts", "calibration")


def read_format_1(path: Path) -> Contents:
    """A photo's row and its copies' become one example, and so does each taught view."""
    fields, arrays = from_file_bytes(path.read_bytes(), "objects", 1, path)
    counts = arrays["counts"].astype(int)
    ends = np.concatenate([[0], counts.cumsum()])[arrays["starts"][1:-1]]
    views = np.split(arrays["words"].repeat(counts), ends)
    portraits = dict(enumerate(np.split(arrays["photos"], arrays["photo_starts"][1:])))
    examples, pictures = {}, {}
    rows = zip(arrays["labels"].tolist(), arrays["sources"].tolist(), views, strict=False)
    for (label, source), group in groupby(rows, lambda row: row[:2]):
        words = [row[2] for row in group]
        if (id := migrated_id(words[0])) in examples:  # one photo under two names
            id = example_id([f"{id} {label} {source}".encode()])
        if portrait := bytes(portraits.pop(label, b"")):
            pictures[id] = (portrait,)
        name = fields["objects"][label]
        examples[id] = Example(id, name, "migrated", pack_views(words), int(bool(portrait)))
    return Contents(examples, pictures, fit={name: arrays[name] for name in _FIT})
