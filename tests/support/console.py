"""Running `ommatid serve`, and looking at its console."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import httpx

from ommatid_host.service.site import Site
from tests.support.radios import wait_for


def make_site(folder, stations, window=0.05, **options):
    """Three cameras a station. The short window lets a station's sightings come quickly."""
    site = Site.create(folder)
    site.save_settings(replace(site.settings, window=window))
    for station in stations:
        for slot in (1, 2, 3):
            site.add_camera(f"{station}-{slot}", station, **options)
    return site


def http(url, **options):
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **options)


class Command:
    """An `ommatid` process whose output is read as it comes. Leaving the block kills it."""

    def __init__(self, *arguments, module="ommatid_host", on_line=None, env=None):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env)
        self.lines, self.log = [], []
        self._readers = [
            threading.Thread(
                target=_read, args=(self.process.stdout, on_line or self.lines.append)
            ),
            threading.Thread(target=_read, args=(self.process.stderr, self.log.append)),
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end(signal.SIGKILL)

    def end(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        for reader in self._readers:
            reader.join()
        return self.process.wait()

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, "".join(self.log)
            return re.search(r"console is at (\S+)", "".join(self.log))

        return wait_for(announced)[1]

    @property
    def sightings(self):
        return [json.loads(line) for line in list(self.lines) if line.endswith("\n")]


def _read(pipe, take):
    with pipe:
        for line in pipe:
            take(line)


def serve(model, site, urls, *options, **settings):
    links = [word for url in urls for word in ("--link", url)]
    arguments = model, "--site", site.folder, "--port", 0, "--json", *links, *options
    return Command("serve", *arguments, **settings)


@contextmanager
def chromium():
    """The system's Chromium, able to reach loopback and nothing else."""
    from playwright.sync_api import sync_playwright

    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
