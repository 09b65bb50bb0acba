"""The node on emulated ARM: whether its payloads match, and how many instructions they take."""

import random
import sys
import tempfile
from pathlib import Path

from benchmarks.support import protocols
from ommatid_host.training.learning import train
from tests.support.guests import COMPARED, payloads
from tests.support.pages import publish, table
from toolchain import counter, emulated
from toolchain.targets import TARGETS

COUNTED = 8


def _identity_section(model: Path, images: list[Path]) -> str:
    native = payloads(sys.executable, model, images)
    rows = []
    for name, target in TARGETS.items():
        found = payloads(emulated.python(target), model, images)
        same = sum(a == b for a, b in zip(native, found, strict=True))
        rows.append(
            [name, "PyPI's" if name == "aarch64" else "Debian 12's", f"{same} of {len(images)}"]
        )
    return (
        "## Payloads\n\n`ommatid-node encode` reads the same PNG files on each architecture, so "
        "this covers decoding, cutting out and resizing too.\n\n"
        + table(["Target", "NumPy, OpenCV and Pillow", "Identical to this machine's"], rows)
    )


def _instruction_section(model: Path, images: list[Path]) -> str:
    jobs = ["encode", "unmasked", "resize", "sift"]
    costs = [counter.count(target, model, images, jobs) for target in TARGETS.values()]
    scalar = [
        counter.count(target, model, images, ["encode"], scalar=True)["encode"].total
        for target in TARGETS.values()
    ]
    ours, unmasked, resize, sift = ([cost[job].total for cost in costs] for job in jobs)

    def row(name, counts):
        return [name, *(f"{count:,.0f}" for count in counts)]

    def gain(name, counts, base=ours):
        return [name, *(f"{a / b:.1f}×" for a, b in zip(counts, base, strict=True))]

    totals = [
        row("**Working image to payload**", ours),
        row("The same, built without NEON", scalar),
        gain("Gain from NEON", scalar),
        row("OpenCV's dense SIFT, descriptors only", sift),
        gain("Gain over dense SIFT", sift),
        row("With no mask, so that none of the 841 patches is skipped", unmasked),
        gain("Gain over dense SIFT, with no mask", sift, unmasked),
        row("Cutout to working image, which comes first", resize),
    ]
    shares = [cost["encode"].functions for cost in costs]
    names = sorted({*shares[0], *shares[1]}, key=lambda name: -shares[0].get(name, 0))
    parts = [
        row(name if name.startswith("(") else f"`{name}`", [s.get(name, 0) for s in shares])
        for name in names
        if max(share.get(name, 0) for share in shares) >= 5000
    ]
    return "\n\n".join(
        [
            "## Instructions a view",
            f"The mean of {len(images)} views, counted by a QEMU plugin, Python's own included. "
            "They are counted on a second pass: the first view with any given number of words also "
            "builds the matrix for that number, which costs several views' worth, once. "
            "Instructions are not cycles: real boards have not been timed. SIFT describes 841 "
            "upright patches of 16 px on a 128×128 grey image, with each target's own OpenCV. "
            "Debian's armv7 OpenCV does not assume NEON. The build without NEON is the same "
            "source, whose vector types GCC then takes apart; C written for it could do better.",
            table(["", *TARGETS], totals),
            "Where they go, down to 5,000:",
            table(["Function", *TARGETS], parts),
        ]
    )


def main() -> None:
    split = protocols.coil(seed=0)
    tests = [path for paths in split.test.values() for path in paths]
    images = random.Random(0).sample(tests, COMPARED)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        train(split.train).save(model)
        publish(
            "arm",
            "The node on emulated ARM",
            "Everything here ran under qemu-user, as a Cortex-A53 and a Cortex-A7. The model has "
            "the default recipe and ten views of each COIL-100 object. The views are others.",
            _identity_section(model, images),
            _instruction_section(model, images[:COUNTED]),
        )


if __name__ == "__main__":
    main()
