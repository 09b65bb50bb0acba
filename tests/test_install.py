"""Installing outside the checkout, as users do. `make test-install` runs these."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import synthetic
from tests.support.models import assert_one_line_error, write_views

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The last commit as an sdist, as a wheel built from that, and as a URL."""
    folder = tmp_path_factory.mktemp("sources")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    subprocess.run([sys.executable, "-m", "build", "-o", folder, folder / "clone"], check=True)
    return {
        "wheel": next(folder.glob("*.whl")).as_uri(),
        "sdist": next(folder.glob("*.tar.gz")).as_uri(),
        "git": f"git+file://localhost{folder / 'clone'}",  # pip 23 wants a host here
    }


def install(folder, requirement):
    """Return a function that runs a program of the new environment."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def run(program, *arguments):
        command = [folder / "venv/bin" / program, *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    done = run("pip", "install", "--constraint", ROOT / "constraints.txt", requirement)
    assert done.returncode == 0, done.stderr
    return run


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_the_demo_runs_and_three_lines_of_python_name_an_object(sources, kind, tmp_path):
    run = install(tmp_path, f"ommatid[host] @ {sources[kind]}")
    done = run("ommatid", "demo", "--port=0", "--sightings=40", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["correct"] >= 38

    synthetic.write_photos(tmp_path / "photos", 3, views=6)
    (view,) = write_views(tmp_path, 1, [25])
    lines = (
        f"import ommatid; m = ommatid.train('photos'); print(m.recognize([{str(view)!r}]).label)"
    )
    assert run("python", "-c", lines).stdout.strip() == synthetic.object_names(3)[1]
    assert any(tmp_path.glob("venv/lib/*/site-packages/ommatid/py.typed"))


def test_the_plain_install_is_a_node_and_says_what_the_host_needs(sources, tmp_path):
    run = install(tmp_path, sources["wheel"])
    stored = ROOT / "tests/fixtures/format-1"
    done = run("ommatid-node", "encode", stored / "model", "--camera=1", stored / "view.png")
    assert len(json.loads(done.stdout)["payload"]) == 2 * 64
    assert run("python", "-c", "import scipy").returncode != 0
    assert_one_line_error(run("ommatid", "--help"), "[host]")
