"""`make test-arm`: the `neural` recipe under qemu-user, with each board's own OpenCV."""

import json

import cv2
import numpy as np
import pytest

from ommatid_host.training import pictures
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder
from ommatid_node.profile import load_profile
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words import atoms
from tests.support import synthetic
from toolchain import emulated
from toolchain.machine import run
from toolchain.targets import TARGETS

pytestmark = [pytest.mark.arm, pytest.mark.timeout(1800)]
# Under qemu-user the emulator's memory cannot be told from the node's, so this limits what the
# recipe adds to the default's. The image's tests hold the node itself to another 64 MiB.
MOST_ADDED_MEMORY = 64 << 20
# The node's own command, and then the most memory that the process held, in kB.
MEASURED = r"""
import atexit, re, runpy
atexit.register(lambda: print(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]))
runpy.run_module("ommatid_node", run_name="__main__")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("neural")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pictures, "FEWEST_PICTURES", 0)
        photos = synthetic.write_photos(folder / "photos", 4, 4)
        for recipe in "default", "neural":
            train(photos, recipe).save(folder / recipe)
    for index in range(3):
        cv2.imwrite(str(folder / f"{index}.png"), synthetic.photo(index, 15))
    return folder


def encode(python, folder, recipe):
    """Return the vectors that the words spell, and the peak memory."""
    command = ["encode", folder / recipe, "--camera", 1, "--words", *sorted(folder.glob("*.png"))]
    *lines, peak = run(python, "-P", "-c", MEASURED, *command).splitlines()
    return atoms.read([json.loads(line)["words"] for line in lines]), int(peak) << 10


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_a_board_describes_views_as_this_machine_does_within_its_memory(target, folder):
    target.require_tools()
    python = emulated.python(target)
    vectors, peak = encode(python, folder, "neural")
    encoder = Encoder(load_profile(folder / "neural"), 1)
    cutouts = [cut_out(load_image(path)) for path in sorted(folder.glob("*.png"))]
    expected = atoms.read([encoder.encode(cutout).words for cutout in cutouts])
    assert np.sum(vectors * expected, axis=1).min() > 0.95
    assert peak - encode(python, folder, "default")[1] < MOST_ADDED_MEMORY
