import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from ommatid_host.cli import app
from ommatid_host.evaluation import datasets
from ommatid_node.errors import OmmatidError


def archive(*names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        for name in names:
            packed.writestr(name, name)
    return file.getvalue()


COIL = archive("coil-100/obj1__0.png", "coil-100/obj1__5.png", "coil-100/convert.pl")
CARTONS = archive(
    "Grocery-master/LICENSE",
    "Grocery-master/dataset/train/Packages/Milk/Oat/Oat_001.jpg",
    "Grocery-master/dataset/test/Packages/Milk/Oat/Oat_001.jpg",
    "Grocery-master/dataset/val/Packages/Milk/Oat/Oat_001.jpg",
    "Grocery-master/dataset/train/Fruit/Apple/Gala/Gala_001.jpg",
    "Grocery-master/dataset/train/Packages/Milk/../stray.jpg",
    "Grocery-master/dataset/train/Vegetables/Leek/Leek_001.jpg",
    "Grocery-master/dataset/test/Vegetables/Potato/Sweet-Potato/Sweet-Potato_001.jpg",
)
DREAMBOOTH = archive(
    "dreambooth-main/dataset/dog/00.jpg",
    "dreambooth-main/dataset/dog/01.jpg",
    "dreambooth-main/dataset/references_and_licenses.txt",
    "dreambooth-main/docs/teaser.jpg",
)
FILES = {
    "/dreambooth": DREAMBOOTH,
    "/coil": COIL,
    "/cartons": CARTONS,
    "/short": COIL,
    "/page": b"<html>",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path not in FILES:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(FILES[self.path])))
        self.end_headers()
        return self.wfile.write(FILES[self.path][: 50 if self.path == "/short" else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A loopback server, which also replaces the real addresses."""
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{running.server_port}"
        coil, cartons, vegetables, dreambooth = datasets.DATASETS.values()
        checksum = hashlib.sha256(COIL).hexdigest()
        small = {
            "coil-100": replace(coil, url=f"{url}/coil", sha256=checksum, images=2),
            "cartons": replace(cartons, url=f"{url}/cartons", images=2),
            "vegetables": replace(vegetables, url=f"{url}/cartons", images=2),
            "dreambooth": replace(dreambooth, url=f"{url}/dreambooth", images=2),
        }
        monkeypatch.setattr(datasets, "DATASETS", small)
        yield url
        running.shutdown()


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_the_sets_are_unpacked_as_the_benchmarks_expect(server, tmp_path):
    for name in datasets.DATASETS:
        folder = "grocery" if name == "cartons" else name
        result = CliRunner().invoke(app, ["dataset", "fetch", name, "--to", str(tmp_path)])
        assert result.stdout == f"{tmp_path / folder}\n"
        assert datasets.DATASETS[name].credit in result.stderr
    assert files(tmp_path) == [
        "coil-100/obj1__0.png",
        "coil-100/obj1__5.png",
        "dreambooth/dog/00.jpg",
        "dreambooth/dog/01.jpg",
        "dreambooth/references_and_licenses.txt",
        "grocery/LICENSE",
        "grocery/test/Oat/Oat_001.jpg",
        "grocery/train/Oat/Oat_001.jpg",
        "vegetables/LICENSE",
        "vegetables/test/Sweet-Potato/Sweet-Potato_001.jpg",
        "vegetables/train/Leek/Leek_001.jpg",
    ]


def test_a_local_archive_serves_and_a_whole_set_is_not_fetched_again(server, tmp_path):
    (tmp_path / "copy.zip").write_bytes(COIL)
    folder = datasets.fetch(datasets.DATASETS["coil-100"], tmp_path, str(tmp_path / "copy.zip"))
    assert datasets.fetch(datasets.DATASETS["coil-100"], tmp_path, f"{server}/absent") == folder


@pytest.mark.parametrize(
    ("name", "path", "message"),
    [
        ("coil-100", "cartons", "checksum"),
        ("coil-100", "short", "broke off"),
        ("coil-100", "absent", "Not Found"),
        ("cartons", "page", "cannot unpack"),
        ("cartons", "coil", "holds 0 of"),
    ],
)
def test_a_bad_download_leaves_nothing(server, tmp_path, name, path, message):
    with pytest.raises(OmmatidError, match=message):
        datasets.fetch(datasets.DATASETS[name], tmp_path, f"{server}/{path}")
    assert not list(tmp_path.iterdir())


def test_an_oversized_download_is_refused(server, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_BYTES", 100)
    with pytest.raises(OmmatidError, match="larger than"):
        datasets.fetch(datasets.DATASETS["cartons"], tmp_path)


def test_a_folder_that_holds_something_else_is_left_alone(server, tmp_path):
    (tmp_path / "grocery").mkdir()
    (tmp_path / "grocery" / "list.txt").touch()
    with pytest.raises(OmmatidError, match="holds something else"):
        datasets.fetch(datasets.DATASETS["cartons"], tmp_path)
    assert files(tmp_path) == ["grocery/list.txt"]
