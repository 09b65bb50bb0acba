"""`make test-image`: boots the image and the packages under QEMU, and publishes what it finds."""

import hashlib
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import chain, count, cycle
from operator import itemgetter

import cv2
import numpy as np
import pytest

from ommatid_board.images import BootPartition, partitions, unpacked
from ommatid_board.machines import Machine
from ommatid_board.virtual import add_source
from ommatid_host.training.learning import train
from tests.support import synthetic
from tests.support.guests import Bench, powered, wait_for
from tests.support.pages import publish, table
from toolchain import image
from toolchain.deb import build_deb
from toolchain.debian import DEBIAN_12, DEBIAN_13
from toolchain.machine import require, run
from toolchain.targets import AARCH64, ARMV7

pytestmark = [pytest.mark.image, pytest.mark.timeout(7200)]
NAMES = synthetic.object_names(5)
FRAMES, FRAMES_AN_OBJECT = 10_000, 100
RELEASES = {"Debian 12": (ARMV7, DEBIAN_12), "Debian 13": (AARCH64, DEBIAN_13)}
OMMATID = (sys.executable, "-m", "ommatid_host")


@pytest.fixture
def record(request):
    """Keeps a test's rows, and publishes the page once every test has some.

    They are in pytest's cache, which `make test-image` clears, so that after a failure
    `pytest -m image --last-failed` can finish the page.
    """
    require("qemu-system-arm", "openssh-client")

    def record(checks, memory=()):
        found = request.config.cache.get("image", {})
        found[request.node.name] = (request.function.__code__.co_firstlineno, checks, memory)
        request.config.cache.set("image", found)
        if len(found) == 4 + len(RELEASES):
            _, all_checks, all_memory = zip(*sorted(found.values(), key=itemgetter(0)), strict=True)
            write_page([row for rows in all_checks for row in rows.items()], chain(*all_memory))

    return record


def write_page(checks, memory):
    publish(
        "image",
        "The image and the packages under QEMU",
        "The boards and radios are emulated, and the objects are synthetic. A power cut kills "
        "QEMU, so the guest loses whatever it has not written out, but no sector is torn, as one "
        "may be on a real card. A package's dependencies are unpacked on the build machine, "
        "without their scripts; apt then checks them and installs the package in the guest.",
        table(["Check", "Result"], checks),
        "## The node's memory",
        "Resident MiB of the running service, on 640×480 frames; the limit is 64. The peak is the "
        "kernel's high-water mark. It includes pages of libraries, of which the image keeps few by "
        "reading only 8 kB ahead, where the kernel's default is 128. The packages use that "
        "default, and Debian's OpenCV, which loads far more libraries than PyPI's.",
        table(["Route", "Source", "Peak", "At that moment", "Of which not from files"], memory),
        command="make test-image",
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the image, a model, a photo of one object and a video of each."""
    folder = tmp_path_factory.mktemp("boards")
    image.build_image(folder / "ommatid.img")
    photos = synthetic.write_photos(folder / "photos", len(NAMES))
    train(photos).save(folder / "model")
    cv2.imwrite(str(folder / "photo.png"), synthetic.photo(2, 15))
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    video = cv2.VideoWriter(str(folder / "video.mp4"), codec, 25, (640, 480))
    empty = synthetic.empty_scene(0)
    for index in range(len(NAMES)):
        for frame in (empty, synthetic.place(empty, synthetic.render(index, 15))):
            for _ in range(FRAMES_AN_OBJECT // 2):
                video.write(frame)
    video.release()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def card(folder, tmp_path):
    with unpacked(folder / "ommatid.img", tmp_path / "card.img"):
        pass
    yield tmp_path / "card.img"
    for disk in tmp_path.glob("*.img*"):
        disk.unlink()


def test_a_flashed_card_boots_a_pi_3_whose_host_names_what_it_sees(folder, card, record):
    seen = add_source(card, folder / "photo.png")
    image.compress(card)
    packed, own, flashed = (card.with_name(n) for n in ("card.img.xz", "own.img", "flashed.img"))
    with Bench(card.parent, folder / "model", source=seen, loop=True, capture="trigger") as host:
        site = ("--site", host.site.folder)
        run(*OMMATID, "provision", folder / "model", "cam", packed, "--out", own, *site)
        run(*OMMATID, "flash", own, flashed)
        with powered(host, flashed, Machine.RASPI3B):
            assert host.look().label == NAMES[2]
    sizes = f"{packed.stat().st_size / 1e6:.0f} MB, or {own.stat().st_size / 1e6:.0f} unpacked"
    named = "sets up a factory-fresh XBee over the mini UART, and the host names the object"
    record({"The image": sizes, "Provisioned, flashed to a file, booted on `raspi3b`": named})


def test_a_virtual_camera_captures_from_v4l2(folder, card, record):
    with Bench(card.parent, folder / "model", capture="trigger", snapshots=True) as host:
        command = [*OMMATID, "virtual-camera", folder / "model", "cam", card]
        with subprocess.Popen([*command, "--site", host.site.folder, "--radio", host.url]) as guest:
            try:
                host.look()
                jpeg = host.service.snapshot("cam").result()
            finally:
                guest.terminate()
    assert guest.returncode == 0
    # vivid's colour bars begin with white and yellow, and end with black.
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    row = picture[len(picture) * 3 // 4]
    assert row[len(row) // 16] > 150 and row[-len(row) // 16] < 50
    record({"`ommatid virtual-camera` on `virt`": "sends views and a snapshot of `vivid`"})


def node_memory(guest):
    status = guest.ssh("cat /proc/$(systemctl show --value -p MainPID ommatid-node)/status")
    fields = ("VmHWM", "VmRSS", "RssAnon")
    return [round(int(re.search(rf"{name}:\s*(\d+)", status)[1]) / 1024, 1) for name in fields]


def play_video(host, guest, video):
    """Restart the service on the looping video. Yields how many frames it has seen, at least."""
    drop_in = "/run/systemd/system/ommatid-node.service.d"
    start = f"ExecStart=/usr/bin/ommatid-node run ${{OMMATID_CONFIG}} --source {video}"
    guest.ssh(
        f"mkdir -p {drop_in} && printf '[Service]\\nExecStart=\\n%s\\n' '{start}' >{drop_in}/a.conf"
        " && systemctl daemon-reload && systemctl restart ommatid-node"
    )
    host.forget_sightings()
    host.next_sighting()
    for frames in count(FRAMES_AN_OBJECT, FRAMES_AN_OBJECT):
        host.next_sighting()
        yield frames


def test_the_node_stays_within_64_mb(folder, card, record):
    video = add_source(card, folder / "video.mp4")
    with Bench(card.parent, folder / "model", loop=True) as host:
        host.provision(card)
        with powered(host, card, Machine.VIRT, network=True) as guest:
            for _ in range(10):
                host.look()
            readings = {"V4L2 camera, 10 views": node_memory(guest)}
            assert guest.ssh("busybox find / -xdev -name 'ommatid_host*' -o -name '*_key'") == ""
            assert "root:*:" in guest.ssh("cat /etc/passwd")
            assert guest.ssh("systemctl --failed --no-legend") == ""
            for frames in play_video(host, guest, video):
                if frames in (1000, FRAMES // 2, FRAMES):
                    readings[f"MPEG-4 file, {frames:,} frames"] = node_memory(guest)
                if frames == FRAMES:
                    break
            assert guest.ssh("systemctl show --value -p NRestarts ommatid-node") == "0\n"
            guest.ssh(
                "systemctl stop ommatid-node; echo 128 >/sys/block/vda/queue/read_ahead_kb;"
                "echo 3 >/proc/sys/vm/drop_caches"
            )
            next(play_video(host, guest, video))
            untuned = node_memory(guest)
    print(readings, untuned)
    _, early, _, late = readings.values()
    assert max(peak for peak, _, _ in readings.values()) < 64
    assert late[0] - early[0] < 2  # the heap grows in steps of a frame, 0.9 MiB
    rows = [["Image", source, *reading] for source, reading in readings.items()]
    rows.append(["Image, with the default read-ahead", "MPEG-4 file, 100 frames", *untuned])
    record({"The image's contents": "no password, no SSH key and nothing of the host"}, rows)


def read_only_part(card):
    with card.open("rb") as file:
        return hashlib.sha256(file.read(partitions(card)[2][1])).digest()


def pushed(camera):
    return 1 if camera.profile_current else camera.push or 0


def test_power_cuts_and_a_ruined_data_partition(folder, card, record):
    rng = random.Random(0)
    photos = synthetic.write_photos(card.parent / "photos", len(NAMES), views=8)
    models = cycle([train(photos, budget=budget) for budget in (56, 60, 68)])
    seen = add_source(card, folder / "photo.png")

    @contextmanager
    def reporting():
        """Boot, and yield the profile that the camera came up with, once it names the object."""
        wait_for(lambda: not host.camera.up, "the host to miss the camera")
        with powered(host, card, Machine.VIRT):
            wait_for(lambda: host.camera.up and host.camera.profile, "the camera")
            profile = host.camera.profile
            assert host.look().best == NAMES[2]
            yield profile

    with Bench(card.parent, folder / "model", source=seen, loop=True, capture="trigger") as host:
        host.provision(card)
        before, provisioned = read_only_part(card), host.service.model
        # How much of a new profile has arrived when the power goes; None for no update.
        shares = [None, *(rng.uniform(0.1, 0.9) for _ in range(3)), 0.98, 0.98, None]
        for cut, share in enumerate(shares):
            started = time.monotonic()
            with reporting():
                seconds, last = time.monotonic() - started, host.camera.profile
                if share is None:
                    host.service.trigger("bench")
                else:
                    host.service.set_model(next(models))
                    wait_for(lambda: not host.camera.profile_current, "the update to begin")
                    wait_for(lambda s=share: pushed(host.camera) >= s, "the update", pause=0.005)
                time.sleep(rng.uniform(0, 0.3))
            if cut % 3 == 0:  # and again while it boots and repairs the data partition
                with powered(host, card, Machine.VIRT):
                    time.sleep(rng.uniform(0.2, 0.7) * seconds)
        with reporting() as profile:
            assert profile == last != provisioned.profile.digest.hex()[: len(last)]
        assert read_only_part(card) == before

        with card.open("r+b") as file:
            file.seek(partitions(card)[2][1])
            file.write(rng.randbytes(1 << 20))
        host.service.set_model(provisioned)
        with reporting() as profile:
            assert provisioned.profile.digest.hex().startswith(profile)
    cuts = "Ten power cuts: 3 in boot, 5 in a profile update, 2 at work"
    survived = "the node boots and reports; boot and root are unchanged; pushed profiles last"
    record({cuts: survived, "Data partition ruined": "runs on the provisioned profile"})


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: RELEASES[release][0].name)
def test_the_package_installs_runs_and_goes(folder, card, record, release):
    target, suite = RELEASES[release]
    with image.system(target.debian_system(suite)) as root:
        # As on Raspberry Pi OS: a writable root, and none of the image's settings for the node.
        (root / "etc/fstab").write_text("/dev/vda2 / ext4 rw\n/dev/vda1 /boot/firmware vfat ro\n")
        (root / "etc/udev/rules.d/70-ommatid-radio.rules").unlink()
        shutil.rmtree(root / "etc/systemd/system/ommatid-node.service.d")
        image.assemble(root, card)
    package = build_deb(target, card.parent)
    BootPartition(card).add(package)
    with Bench(card.parent, folder / "model") as host:
        host.provision(card)
        with powered(host, card, Machine.VIRT, network=True) as guest:
            guest.wait_for_login()
            # The dependencies' scripts would have left their bytecode.
            guest.ssh(
                "python3 -c 'import cv2, serial, cryptography.hazmat.primitives.ciphers.aead'"
            )
            guest.ssh(f"apt-get install --yes /boot/firmware/{package.name}")
            for _ in range(10):
                host.look()
            memory = node_memory(guest)
            state = guest.ssh("systemctl show -p User,ActiveState,UnitFileState ommatid-node")
            assert {"User=ommatid", "ActiveState=active", "UnitFileState=enabled"} == {
                *state.split()
            }
            guest.ssh("dpkg --purge ommatid-node")
            assert guest.ssh("busybox find /etc/default /usr/lib /var/lib -name 'ommatid_*'") == ""
            assert guest.ssh("systemctl list-units --no-legend ommatid-node.service") == ""
    record(
        {f"`{package.name}` on {release}": "installs, starts, reports and purges"},
        [[f"`.deb`, {target.debian_name}, {release}", "V4L2 camera, 10 views", *memory]],
    )
