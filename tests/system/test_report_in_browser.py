"""The report as Chromium shows it from disk."""

import io
import shutil

import numpy as np
import pytest
from fake_release import MARKUP, fake_release
from PIL import Image
from playwright.sync_api import sync_playwright

from dante.report.sheet import write_sheet

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return fake_release(tmp_path_factory.mktemp("report"), events=60, families=5)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, release):
    """The overview. A test fails if a page asks for anything but a file that is there."""
    page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
    faults = []
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    page.on("console", lambda message: faults.append(message.text))
    page.goto((release.path / "report/index.html").as_uri())
    yield page
    page.close()
    assert faults == []


def test_the_first_screen_says_what_was_analysed_and_what_is_new(page):
    for text in ("H1 64.0 min", "1 new family", "The noise in L1 changed"):
        box = page.get_by_text(text).bounding_box()
        assert box["y"] + box["height"] < 720


@pytest.mark.parametrize("width", [1280, 400])
def test_every_section_opens_and_fits_the_window(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    for name in page.locator("nav a").all_inner_texts():
        page.locator("nav").get_by_text(name).click()
        page.wait_for_load_state()
        assert page.title().startswith(name)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


def test_a_family_leads_to_its_events_and_its_name_stays_text(page):
    page.locator(".card").first.click()
    assert MARKUP in page.locator("h1").inner_text()
    picture = page.locator(".thumb img").first
    shortest = picture.bounding_box()
    page.get_by_label("16 s").check()
    moved = shortest["x"] - picture.bounding_box()["x"]
    assert moved == pytest.approx(2 / 3 * shortest["width"], abs=1)
    page.locator(".tile").first.click()
    assert "2021-03-17" in page.locator(".facts").inner_text()
    assert page.title().startswith("H1-")


def test_a_picture_lies_where_its_axes_say(page, release, tmp_path):
    write_sheet(release, [release.events["event_id"][0]], "One event", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    figure = page.locator("figure").nth(1)
    frame = figure.locator(".frame").bounding_box()
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=frame))).convert("RGB"), float)
    green_over_blue = (pixels[..., 1] - pixels[..., 2])[4:-4, 4:-4]
    down, across = 4 + np.argwhere(green_over_blue > 0.5 * green_over_blue.max()).mean(0)

    def middle(tick):
        box = figure.get_by_text(tick, exact=True).bounding_box()
        return box["x"] + box["width"] / 2 - frame["x"], box["y"] + box["height"] / 2 - frame["y"]

    # The spot is a quarter of the way along both axes: at -1 s of 4, and at 37 Hz.
    assert across == pytest.approx(middle("-1")[0], abs=3)
    hertz = 20 * 2.5 ** ((down - middle("20")[1]) / (middle("50")[1] - middle("20")[1]))
    assert hertz == pytest.approx(37, rel=0.08)
