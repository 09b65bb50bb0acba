"""The manual's commands and examples work, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from ommatid_host.cli import app
from tests.support import synthetic

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These need a radio, a broker or the network, or never end. Other tests run them on their own.
ONLY_PARSED = re.compile(r"ommatid (serve|gateway|replay|demo|dataset)")


def blocks(page, *languages):
    pattern = rf"^```(?:{'|'.join(languages)})\n(.*?)^```"
    return "".join(re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL))


def commands(page):
    lines = blocks(page, "sh").splitlines()
    return [line for line in lines if line.startswith("ommatid") and not ONLY_PARSED.match(line)]


def for_pages(condition):
    return pytest.mark.parametrize("page", [*filter(condition, PAGES)], ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path):
    """Holds the photos that the manual's examples name."""
    photos = synthetic.write_photos(tmp_path / "photos", 3, views=6)
    new = synthetic.write_photos(tmp_path / "more-photos", 4, views=6)
    (tmp_path / "more-photos" / list(new)[3]).rename(tmp_path / "more-photos" / "mug")
    for name, path in zip(("left", "right"), next(iter(photos.values())), strict=False):
        (tmp_path / f"{name}.jpg").write_bytes(path.read_bytes())
    return tmp_path


@for_pages(commands)
def test_commands_run(page, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", "\n".join(commands(page))],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@for_pages(lambda page: "ommatid " in blocks(page, "sh", "console"))
def test_every_command_line_parses(page):
    text = re.sub(r'"\$\(.*?\)"', "ID", blocks(page, "sh", "console"))
    for line in re.findall(r"(?:^|[ /])ommatid ([^|#\n]*)", text, re.M):
        command, words = get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(command.name, words).args == []


@for_pages(lambda page: blocks(page, "python"))
def test_python_examples_run(page, folder):
    subprocess.run([sys.executable, "-c", blocks(page, "python")], cwd=folder, check=True)


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name} links to {name}#{anchor}"
