import csv
import shutil
import signal
from contextlib import ExitStack

import cv2
import pytest
from playwright.sync_api import expect

from ommatid_host.emulator import Channel, Conditions, Emulator
from ommatid_node.camera.config import load_config
from tests.support import synthetic
from tests.support.console import Command, chromium, make_site, serve
from tests.support.fleet import Fleet
from tests.support.models import write_views

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
expect.set_options(timeout=60_000)

STRANGER = 12
MARKUP = "=<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, a dialog pops up or a request leaves the console."""
    faults = []
    with browser.new_page() as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "console", lambda note: "Content Security" in note.text and faults.append(note.text)
        )
        yield page
    assert not faults


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def test_an_operators_day(page, model, profile, shot, tmp_path):
    site = make_site(tmp_path / "site", ["door"])
    cv2.imwrite(str(tmp_path / "photo.png"), synthetic.photo(0, 0))
    with ExitStack() as stack:
        fleet = stack.enter_context(Fleet(site, profile))
        air = stack.enter_context(Emulator(Channel(Conditions(), seed=1), [], port=0))
        site.add_camera("roof-1", "roof", capture="trigger", loop=True, link=air.url)
        files = "--source", tmp_path / "photo.png", "--profile", model / "profile.omp"
        node = Command("run", site.config_path("roof-1"), *files, module="ommatid_node")
        stack.enter_context(node)
        host = stack.enter_context(serve(model, site, [*fleet.urls, air.url]))
        page.goto(host.url)

        door = page.get_by_role("region", name="door")
        expect(door).to_contain_text("3 of 3 up")
        expect(page.get_by_role("region", name="roof")).to_contain_text("1 of 1 up")
        fleet.scene["door"] = shot(3)
        press(door, "Trigger")
        expect(door.locator(".verdict h3")).to_have_text(synthetic.object_names(4)[3])
        expect(door.locator(".view")).to_contain_text(["door-1", "door-2", "door-3"])
        expect(door.locator(".view").first).to_contain_text(f"{len(shot(3)[0][0])} B")
        expect(door.locator("img.photo")).not_to_have_js_property("naturalWidth", 0)
        node.end(signal.SIGKILL)

        fleet.scene["door"] = shot(STRANGER)
        press(door, "Trigger")
        expect(door.locator(".verdict h3")).to_have_text("Unknown")
        press(door, "Name this object")
        page.get_by_label("Name", exact=True).fill(MARKUP)
        press(page, "Teach")
        expect(page.get_by_role("status")).to_contain_text("Learnt 3 views")
        expect(door.locator(".verdict")).to_contain_text(f"{MARKUP} givenThe answer was unknown")
        fleet.scene["door"] = shot(STRANGER, angle=12)
        press(door, "Trigger")
        expect(door.locator(".verdict h3")).to_have_text(MARKUP)

        go(page, "History")
        expect(page.locator("tbody tr")).to_have_count(3)
        with page.expect_download() as download:
            go(page, "Export CSV")
        with download.value.path().open(encoding="utf-8-sig") as file:
            names = [(row["label"], row["given"]) for row in csv.DictReader(file)]
        assert names == [(synthetic.object_names(4)[3], ""), ("", f"'{MARKUP}"), (f"'{MARKUP}", "")]
        page.get_by_label("Unknown only").check()
        expect(page.locator("tbody tr")).to_have_count(0)
        page.get_by_label("Unknown only").uncheck()
        page.get_by_label("Object").fill(MARKUP)
        page.get_by_label("Object").blur()
        expect(page.locator("tbody tr")).to_have_count(2)
        press(page.get_by_role("row").filter(has_text="given, was unknown"), "Details")
        expect(page.locator("dialog .view")).to_have_count(3)
        press(page, "Close")

        go(page, "Cameras")
        expect(page.get_by_role("row").filter(has_text="roof-1")).to_contain_text("Down")
        expect(page.get_by_role("row").filter(has_text="door-1")).to_contain_text("Up")
        assert host.end() == 0
        expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_signing_in_and_managing_cameras_and_objects_on_a_phone(
    page, running, monkeypatch, tmp_path
):
    monkeypatch.setenv("OMMATID_TOKEN", "a-token-of-enough-length")
    page.set_viewport_size({"width": 360, "height": 740})
    photos = write_views(tmp_path / "photos", STRANGER, (0, 180))
    with running() as run:
        run.see(0)
        page.goto(run.url + "#cameras")
        page.get_by_label("Token", exact=True).fill("wrong")
        press(page, "Sign in")
        expect(page.locator("dialog")).to_contain_text("not this console's token")
        page.get_by_label("Token", exact=True).fill("a-token-of-enough-length")
        press(page, "Sign in")

        press(page, "Add camera")
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.get_by_label("Station").fill("W" * 64)
        press(page, "Add")
        with page.expect_download() as download:
            go(page, "Download camera.toml")
        assert load_config(download.value.path()).key == run.site.camera(MARKUP).key
        press(page, "Close")

        go(page, "Objects")
        press(page, "Enrol from photos")
        page.get_by_label("Name", exact=True).fill("draft")
        page.get_by_label("Photos").set_input_files(photos)
        press(page, "Enrol")
        press(page.get_by_role("article").filter(has_text="draft"), "Rename")
        page.get_by_label("New name").fill("W" * 200)
        press(page.locator("dialog"), "Rename")
        expect(page.locator("dialog")).to_have_count(0)
        run.see(0)

        for name in ("Live", "Cameras", "History", "Objects"):
            go(page, name)
            expect(page.locator("#page")).to_contain_text("W" * 64 if name != "History" else "door")
            assert page.evaluate("document.documentElement.scrollWidth") == 360, name
        press(page.get_by_role("article").filter(has_text="WWW"), "Remove")
        press(page.locator("dialog"), "Remove")
        expect(page.get_by_role("heading", name="8 objects")).to_be_visible()
