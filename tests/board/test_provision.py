import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from typer.testing import CliRunner

from ommatid_board.virtual import add_source
from ommatid_host.cli import app
from ommatid_host.service.site import Site
from ommatid_host.training.learning import train
from ommatid_node.camera.config import load_config
from ommatid_node.profile import load_profile
from tests.support.cards import compressed, needs, small_image
from tests.support.synthetic import write_photos

pytestmark = needs("bmaptool", "mformat", "sfdisk", "xz")
KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
PUBLIC = KEY.public_key().public_bytes(formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH)


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("provision")
    train(write_photos(folder / "photos", count=2, views=4)).save(folder / "model")
    return folder / "model"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = Site.create(Path("site"))
    site.add_camera("left", "bench", source="picamera2")
    site.add_camera("../right", "bench")
    return site


@pytest.fixture
def provision(site, model_folder):
    def run(*arguments):
        words = ["provision", str(model_folder), *map(str, arguments)]
        return CliRunner().invoke(app, words)

    return run


@pytest.fixture
def boot(tmp_path):
    (folder := tmp_path / "bootfs").mkdir()
    for name in ("config.txt", "cmdline.txt"):
        (folder / name).touch()
    return folder


def copied_out(image, folder="ommatid"):
    destination = Path(f"{image}.files")
    with image.open("rb") as file:
        command = ["mcopy", "-s", "-i", "/dev/stdin@@1M", f"::{folder}", destination]
        subprocess.run(command, stdin=file, check=True)
    return destination


def test_an_image_gets_what_the_node_loads(provision, site, model_folder):
    image = small_image(Path("plain.img")).rename("a@@b ü.img")
    assert provision("left", image).exit_code == 0
    config = load_config(copied_out(image) / "camera.toml")
    assert (config.name, config.source) == ("left", "picamera2")
    assert config.key == site.camera("left").key
    assert load_profile(config.profile).digest == load_profile(model_folder).digest
    assert image.stat().st_mode & 0o077 == 0


def test_a_compressed_image_is_copied_and_no_copy_is_overwritten(provision, site):
    packed = compressed(small_image(Path("ommatid.img")))
    before = packed.read_bytes()
    assert provision("../right", packed).exit_code == 0
    [copy] = Path().glob("*right.img")
    assert load_config(copied_out(copy) / "camera.toml").key == site.camera("../right").key
    assert packed.read_bytes() == before
    assert isinstance(provision("left", packed, "--out", copy).exception, FileExistsError)
    assert copy.exists()


def test_a_config_saved_by_notepad_still_loads(provision, boot):
    assert provision("left", boot).exit_code == 0
    path = boot / "ommatid/camera.toml"
    clean = load_config(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_config(path) == clean


def test_an_ssh_key_is_tidied_and_does_not_outlive_its_camera(provision, boot):
    Path("id.pub").write_bytes(b"\xef\xbb\xbf" + PUBLIC.replace(b" ", b"  ") + b" me@home\r\n\r\n")
    assert provision("left", boot, "--ssh-key", "id.pub").exit_code == 0
    assert (boot / "ommatid/authorized_keys").read_bytes() == PUBLIC + b" me@home\n"
    image = small_image(Path("card.img"))
    assert provision("left", image, "--ssh-key", "id.pub").exit_code == 0
    for target in (boot, image):
        assert provision("../right", target).exit_code == 0
    for folder in (boot / "ommatid", copied_out(image)):
        assert sorted(path.name for path in folder.iterdir()) == ["camera.toml", "profile.omp"]
        assert load_config(folder / "camera.toml").name == "../right"


def test_mistakes_are_named_and_leave_no_key_behind(provision, boot):
    encoding = (formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, formats.NoEncryption())
    Path("id").write_bytes(KEY.private_bytes(*encoding))
    Path("cut.pub").write_bytes(PUBLIC[:40])
    Path("documents").mkdir()
    packed = compressed(small_image(Path("cut.img")))
    packed.write_bytes(packed.read_bytes()[:100_000])
    for arguments, reason in [
        (["left", boot, "--ssh-key", "id"], "private key"),
        (["left", boot, "--ssh-key", "cut.pub"], "not an OpenSSH public key"),
        (["nobody", boot], "no camera named"),
        (["left", "documents"], "not a Raspberry Pi's boot partition"),
        (["left", "id"], "not a Raspberry Pi image"),
        (["left", packed], "cut short"),
    ]:
        assert reason in str(provision(*arguments).exception)
    assert not [*Path().glob("*/ommatid"), *Path().glob("*.img")]


def test_a_virtual_cameras_photos_keep_their_order_whatever_their_names(site):
    for name in ("b/10.png", "b/2: ?.png", "a.png", "A.png", ".trash/1.png", "notes.txt"):
        (path := Path("photos", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    image = small_image(Path("card.img"))
    assert add_source(image, Path("photos")) == "/boot/firmware/source"
    found = [path.read_text() for path in sorted(copied_out(image, "source").iterdir())]
    assert found == ["A.png", "a.png", "b/2: ?.png", "b/10.png"]
