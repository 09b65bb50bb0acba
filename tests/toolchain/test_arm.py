"""`make test-arm`: the cross-built node, under qemu-user on both architectures."""

import random
import subprocess
import sys
import zipfile

import cv2
import pytest
from hypothesis import strategies

from ommatid_host.training.learning import train
from ommatid_host.training.photos import find_photos
from ommatid_native import _kernels
from ommatid_node.errors import OmmatidError
from tests.support import synthetic
from tests.support.guests import COMPARED, Bench, payloads
from toolchain import counter, emulated
from toolchain.deb import build_deb
from toolchain.machine import PROJECT, run
from toolchain.targets import AARCH64, ARMV7, TARGETS
from toolchain.wheel import check_architecture, wheel

pytestmark = [pytest.mark.arm, pytest.mark.timeout(1800)]
MOST_INSTRUCTIONS = {AARCH64: 5_000_000, ARMV7: 10_000_000}


@pytest.fixture(params=TARGETS.values(), ids=TARGETS)
def target(request):
    request.param.require_tools()
    return request.param


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a model of synthetic objects, and a new photo of each."""
    folder = tmp_path_factory.mktemp("arm")
    train(synthetic.write_photos(folder / "photos", count=8)).save(folder / "model")
    for index in range(8):
        cv2.imwrite(str(folder / f"{index}.png"), synthetic.photo(index, 15))
    return folder


def test_the_nodes_and_kernels_tests_pass(target):
    strategies.text().validate()  # leaves Unicode tables in .hypothesis/, which are slow to make
    command = [emulated.python(target), "-m", "pytest", "-q", "-p", "tests.support.node_only"]
    command += ["-p", "no:cacheprovider", "-m", "not native_only", "tests/native", "tests/node"]
    assert subprocess.run(command, cwd=PROJECT, check=False).returncode == 0


def test_payloads_match_this_machines_on_coil(target, folder, data):
    views = [path for paths in find_photos(data / "coil-100").values() for path in paths]
    chosen = (folder / "model", random.Random(0).sample(views, COMPARED))
    assert payloads(emulated.python(target), *chosen) == payloads(sys.executable, *chosen)


def test_a_view_stays_within_its_instructions(target, folder):
    images = sorted(folder.glob("*.png"))
    costs = counter.count(target, folder / "model", images, ["encode", "unmasked"])
    assert 100_000 < costs["encode"].total < costs["unmasked"].total <= MOST_INSTRUCTIONS[target]


def test_an_emulated_node_talks_over_a_pty_to_the_native_host(target, folder, tmp_path):
    port, photo = tmp_path / "radio", folder / "5.png"
    camera = {"link": f"xbee:{port}", "source": str(photo), "loop": True, "capture": "trigger"}
    with Bench(tmp_path, folder / "model", ptys=[port], **camera) as host:
        command = [emulated.python(target), "-P", "-m", "ommatid_node", "run"]
        command += [host.site.config_path("cam"), "--profile", folder / "model"]
        with subprocess.Popen(command) as node:
            try:
                sighting = host.look()
            finally:
                node.terminate()
    assert sighting.label == synthetic.object_names(8)[5]
    assert sighting.views[0].exact and node.returncode == 0


def test_the_packages_hold_code_for_their_target_and_the_deb_none_of_the_host(target, tmp_path):
    assert wheel(target).name.endswith(f"-cp311-abi3-linux_{target.machine}.whl")
    assert "ommatid_native/_kernels.abi3.so" in zipfile.ZipFile(wheel(target)).namelist()
    package = build_deb(target, tmp_path)
    assert run("dpkg-deb", "--field", package, "Architecture").strip() == target.debian_name
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert {path.name for path in tmp_path.rglob("ommatid_*")} == {"ommatid_node", "ommatid_native"}
    check_architecture(next(tmp_path.rglob("*.so")), target, target.elf_marks)
    with pytest.raises(OmmatidError, match=f"not built for {target.name}"):
        check_architecture(_kernels.__file__, target, target.elf_marks)
