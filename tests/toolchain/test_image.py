"""`make test-image`: boots the image and the packages under QEMU, and publishes what it finds."""

import hashlib
import itertools
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from benchmarks.support.report import publish, table
from ommatid_board.images import BootPartition, partitions, unpacked
from ommatid_board.machines import Machine
from ommatid_board.virtual import add_source
from ommatid_host import synthetic
from ommatid_host.training import train
from tests.support.guests import Host, powered, wait_for
from toolchain import image
from toolchain.deb import build_deb
from toolchain.machine import require, run
from toolchain.targets import TARGETS

pytestmark = [pytest.mark.image, pytest.mark.timeout(7200)]
NAMES = synthetic.object_names(5)
FRAMES, FRAMES_AN_OBJECT = 10_000, 100
OMMATID = (sys.executable, "-m", "ommatid_host")


@pytest.fixture(scope="module")
def findings():
    """Each test adds its rows when it has passed. Only a full run is published."""
    require("qemu-system-arm", "openssh-client")
    checks, memory = {}, []
    yield checks, memory
    if len(checks) == 7:
        publish(
            "image",
            "The image and the packages under QEMU",
            "All of this is emulated: the boards, the radios, and the objects, which are synthetic. "
            "A power cut kills QEMU, so the guest loses whatever it has not written out, but no "
            "sector is torn, as one may be on a real card. A package's dependencies are unpacked "
            "on the build machine, without their scripts; apt then installs it in the guest.",
            table(["Check", "Result"], checks.items()),
            "## The node's memory",
            "Resident MiB of the running service, on 640×480 frames. The peak is the kernel's "
            "high-water mark. It includes pages of libraries, which the kernel may drop and read "
            "again; anonymous memory is the part that it cannot.",
            table(["Route", "Source", "Peak", "Resident now", "Of which anonymous"], memory),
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


def test_a_flashed_card_boots_a_pi_3_whose_host_names_what_it_sees(folder, card, findings):
    seen = add_source(card, folder / "photo.png")
    image.compress(card)
    packed, own, flashed = (card.with_name(n) for n in ("card.img.xz", "own.img", "flashed.img"))
    with Host(card.parent, folder / "model", source=seen, loop=True, capture="trigger") as host:
        site = ("--site", host.site.folder)
        run(*OMMATID, "provision", folder / "model", "cam", packed, "--out", own, *site)
        run(*OMMATID, "flash", own, flashed)
        with powered(host, flashed, Machine.RASPI3B):
            assert host.look().label == NAMES[2]
    findings[0]["Image, provisioned and flashed to a file, on `raspi3b`"] = (
        f"sets up a factory-fresh XBee over the mini UART, and the host names the object; "
        f"the image takes {packed.stat().st_size / 1e6:.0f} MB, or {own.stat().st_size / 1e6:.0f} "
        "unpacked"
    )


def test_a_virtual_camera_captures_from_v4l2(folder, card, findings):
    with Host(card.parent, folder / "model", capture="trigger", snapshots=True) as host:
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
    findings[0]["`ommatid virtual-camera` on `virt`"] = "sends views and a snapshot of `vivid`"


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
    for frames in itertools.count(FRAMES_AN_OBJECT, FRAMES_AN_OBJECT):
        host.next_sighting()
        yield frames


def test_the_node_stays_within_64_mb(folder, card, findings):
    video = add_source(card, folder / "video.mp4")
    with Host(card.parent, folder / "model", loop=True) as host:
        host.provision(card)
        with powered(host, card, Machine.VIRT, network=True) as guest:
            for _ in range(20):
                host.look()
            readings = {"V4L2 camera, 20 views": node_memory(guest)}
            assert guest.ssh("busybox find / -xdev -name 'ommatid_host*' -o -name '*_key'") == ""
            assert "root:*:" in guest.ssh("cat /etc/passwd")
            assert guest.ssh("systemctl --failed --no-legend") == ""
            for frames in play_video(host, guest, video):
                if frames in (1000, FRAMES // 2, FRAMES):
                    readings[f"MPEG-4 file, {frames:,} frames"] = node_memory(guest)
                    print(readings)
                if frames == FRAMES:
                    break
            assert guest.ssh("systemctl show --value -p NRestarts ommatid-node") == "0\n"
    _, early, _, late = readings.values()
    assert max(peak for peak, _, _ in readings.values()) < 64
    assert late[0] - early[0] < 1
    findings[0]["The service on video"] = f"reports objects for {FRAMES:,} frames, unrestarted"
    findings[1].extend(["Image", source, *reading] for source, reading in readings.items())


def read_only_part(card):
    with card.open("rb") as file:
        return hashlib.sha256(file.read(partitions(card)[2][1])).digest()


def pushed(camera):
    return 1 if camera.profile_current else camera.push or 0


def test_power_cuts_and_a_ruined_data_partition(folder, card, findings):
    rng = random.Random(0)
    photos = synthetic.write_photos(card.parent / "photos", len(NAMES), views=8)
    models = itertools.cycle([train(photos, budget=budget) for budget in (56, 60, 68)])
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

    with Host(card.parent, folder / "model", source=seen, loop=True, capture="trigger") as host:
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
        findings[0]["Ten power cuts: 3 in boot, 5 in a profile update, 2 at work"] = (
            "the node boots and reports afterwards, and boot and root are unchanged"
        )

        with card.open("r+b") as file:
            file.seek(partitions(card)[2][1])
            file.write(rng.randbytes(1 << 20))
        host.service.set_model(provisioned)
        with reporting() as profile:
            assert provisioned.profile.digest.hex().startswith(profile)
        findings[0]["Data partition overwritten with noise"] = "runs on the provisioned profile"


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_the_package_installs_runs_and_goes(folder, card, findings, target):
    with image.system(target.debian_system()) as root:
        # As on Raspberry Pi OS: a writable root, and none of the image's settings for the node.
        (root / "etc/fstab").write_text("/dev/vda2 / ext4 rw\n/dev/vda1 /boot/firmware vfat ro\n")
        (root / "etc/udev/rules.d/70-ommatid-radio.rules").unlink()
        shutil.rmtree(root / "etc/systemd/system/ommatid-node.service.d")
        image.assemble(root, card)
    package = build_deb(target, card.parent)
    BootPartition(card).add(package)
    with Host(card.parent, folder / "model") as host:
        host.provision(card)
        with powered(host, card, Machine.VIRT, network=True) as guest:
            guest.wait_for_login()
            guest.ssh(f"apt-get install --yes /boot/firmware/{package.name}")
            for _ in range(20):
                host.look()
            memory = node_memory(guest)
            state = guest.ssh("systemctl show -p User,ActiveState,UnitFileState ommatid-node")
            assert {"User=ommatid", "ActiveState=active", "UnitFileState=enabled"} == {
                *state.split()
            }
            guest.ssh("dpkg --purge ommatid-node")
            assert guest.ssh("busybox find /etc/default /usr/lib /var/lib -name 'ommatid_*'") == ""
            assert guest.ssh("systemctl list-units --no-legend ommatid-node.service") == ""
    findings[0][f"`{package.name}` on Debian 12"] = "installs, starts, reports and purges"
    findings[1].append([f"`.deb`, {target.debian}", "V4L2 camera, 20 views", *memory])
