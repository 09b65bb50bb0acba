"""Flashing, on files only. Disks are what lsblk would say of them."""

import lzma
import os

import pytest
from typer.testing import CliRunner

from ommatid_board import flash
from ommatid_host.cli import app
from ommatid_node.errors import OmmatidError
from tests.support.cards import MIB, compressed, needs, small_image

pytestmark = needs("bmaptool", "mformat", "sfdisk", "xz")


@pytest.fixture
def image(tmp_path):
    return small_image(tmp_path / "camera one.img")


def run(*arguments, answer=""):
    return CliRunner().invoke(app, ["flash", *map(str, arguments)], input=answer)


def test_a_compressed_image_is_written_by_its_map(image, tmp_path):
    expected = image.read_bytes()
    assert run(compressed(image), tmp_path / "card").exit_code == 0
    assert (tmp_path / "card").read_bytes() == expected
    assert (tmp_path / "card").stat().st_blocks * 512 < len(expected) - 2 * MIB


def test_a_compressed_image_needs_no_map(image, tmp_path):
    packed = compressed(image)
    packed.with_suffix(".bmap").unlink()
    assert run(packed, tmp_path / "card").exit_code == 0
    assert (tmp_path / "card").read_bytes() == lzma.decompress(packed.read_bytes())


def test_an_image_changed_since_its_map_was_made_is_written_whole(image, tmp_path):
    changed = bytearray(lzma.decompress(compressed(image).read_bytes()))
    changed[4 * MIB : 4 * MIB + 3] = b"key"  # in a block that the map skips
    image.write_bytes(changed)
    assert run(image, tmp_path / "card").exit_code == 0
    assert (tmp_path / "card").read_bytes() == changed
    assert (tmp_path / "card").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_it_names_what_it_would_erase_and_takes_only_yes(image, tmp_path, answer):
    card = tmp_path / "card"
    card.write_text("holiday photos")
    result = run(image, card, answer=answer)
    assert result.exit_code and f"Erase all of the file {card}?" in result.output
    assert card.read_text() == "holiday photos"
    assert run(image, card, answer="y\n").exit_code == 0
    assert card.read_bytes() == image.read_bytes()


@pytest.mark.parametrize("pack", [compressed, lambda image: image])
def test_a_card_that_loses_a_byte_is_found_out(image, tmp_path, monkeypatch, pack):
    card, image, write = tmp_path / "card", pack(image), flash.subprocess.run

    def write_badly(*arguments, **options):
        result = write(*arguments, **options)
        with card.open("r+b") as file:
            os.pwrite(file.fileno(), b"bad", 6 * MIB)
        return result

    monkeypatch.setattr(flash.subprocess, "run", write_badly)
    with pytest.raises(OmmatidError, match="differs from the image"):
        flash.flash(image, card)


def test_bad_images_and_destinations_are_refused_before_writing(image, tmp_path):
    (text := tmp_path / "notes.img").write_text("not an image")
    (short := tmp_path / "short.img").write_bytes(image.read_bytes()[: 3 * MIB])
    (damaged := tmp_path / "damaged.img.xz").write_bytes(b"not xz")
    (alias := tmp_path / "alias").symlink_to(image)
    for source, destination, reason in [
        (text, tmp_path / "card", "not a Raspberry Pi image"),
        (short, tmp_path / "card", "cut short"),
        (damaged, tmp_path / "card", "damaged"),
        (image, alias, "the image itself"),
        (image, tmp_path, "not a disk"),
    ]:
        with pytest.raises(OmmatidError, match=reason):
            flash.describe_destination(source, destination)


def test_an_unfinished_download_fails(image, tmp_path):
    packed = compressed(image)
    os.truncate(packed, MIB)
    with pytest.raises(OmmatidError, match=r"bmaptool failed|differs"):
        flash.flash(packed, tmp_path / "card")


def disk(*children, **changes):
    card = {"name": "sdb", "path": "/dev/sdb", "type": "disk", "size": 31_914_983_424}
    card |= {"vendor": "Generic ", "model": "SD/MMC", "rm": True, "ro": False, "tran": "usb"}
    return card | {"mountpoint": None, "children": list(children)} | changes


def part(*children, mountpoint=None, kind="part"):
    return disk(*children, type=kind, mountpoint=mountpoint)


def test_cards_are_named_by_device_maker_and_size():
    assert flash.describe_card(disk(part()), MIB) == "/dev/sdb (Generic SD/MMC, 31.9 GB)"
    built_in_reader = disk(name="mmcblk0", rm=False, tran=None, vendor=None, model=None)
    assert "unnamed" in flash.describe_card(built_in_reader, MIB)


@pytest.mark.parametrize(
    ("description", "reason"),
    [
        (disk(part(mountpoint="/media/me/bootfs")), "mounted at /media/me/bootfs"),
        (disk(mountpoint="/mnt"), "mounted at /mnt"),
        (disk(part(part(mountpoint="/", kind="crypt"))), "system disk"),
        (disk(part(mountpoint="[SWAP]")), "system disk"),
        (disk(part(), rm=False, tran="nvme", name="nvme1n1"), "internal disk"),
        (disk(part(part(kind="lvm"))), "in use"),
        (part(), "not a whole disk"),
        (disk(ro=True), "write-protected"),
        (disk(size=0), "too small"),
    ],
)
def test_other_disks_are_refused(description, reason):
    with pytest.raises(OmmatidError, match=reason):
        flash.describe_card(description, MIB)
