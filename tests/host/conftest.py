import shutil
from contextlib import contextmanager
from functools import cache, partial
from types import SimpleNamespace

import pytest

from ommatid_host.console.server import Console
from ommatid_host.service.host import Host
from ommatid_host.training.learning import train
from ommatid_node.links import open_link
from ommatid_node.profile import load_profile
from tests.support import synthetic
from tests.support.console import http, make_site
from tests.support.fleet import Fleet, synthetic_shot
from tests.support.radios import wait_for


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A model of the first eight synthetic objects."""
    folder = tmp_path_factory.mktemp("trained")
    train(synthetic.write_photos(folder / "photos", count=8, views=8)).save(folder / "model")
    return folder / "model"


@pytest.fixture(scope="session")
def profile(trained):
    return load_profile(trained)


@pytest.fixture(scope="session")
def shot(profile):
    return cache(partial(synthetic_shot, profile))


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture
def running(model, profile, shot, tmp_path):
    """Start a host in this process, with cameras that are up."""

    @contextmanager
    def start(stations=("door",), snapshot=None, certificate=None, **options):
        site = make_site(tmp_path / "site", stations)
        with Fleet(site, profile, snapshot=snapshot) as fleet:
            links = [open_link(fleet.urls[0], site.radio)]
            with (
                Host(site, model, links, **options) as host,
                Console(host, 0, certificate=certificate) as console,
                http(console.url) as api,
            ):
                wait_for(lambda: fleet.ready)

                def see(index, station=stations[0], angle=7):
                    """Show a synthetic object, and return its sighting."""
                    fleet.scene[station] = shot(index, angle)
                    position, _ = host.feed.head()
                    host.network.trigger(station)
                    return wait_for(lambda: host.feed.since(position)[0])[0]

                yield SimpleNamespace(
                    site=site, fleet=fleet, host=host, url=console.url, api=api, see=see
                )

    return start
