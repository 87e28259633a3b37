"""Opens a report in Chromium, and reads what a user would see there."""

import io
import shutil
from contextlib import contextmanager

from PIL import Image
from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP, PHONE = 1400, 390
HEIGHT = 800


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@contextmanager
def opened(browser, report, width, scheme="light"):
    """A page, with a touch screen at a phone's width. It must raise no error, and load nothing else."""
    touch = width == PHONE
    page = browser.new_page(
        viewport={"width": width, "height": HEIGHT}, has_touch=touch, is_mobile=touch, color_scheme=scheme
    )
    page.set_default_timeout(60_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: faults.extend({request.url.split("#")[0]} - {report.as_uri()}))
    try:
        page.goto(report.as_uri())
        yield page
    finally:
        page.close()
        assert not faults, faults


def row_of(page, name):
    return page.locator("#rows tr").filter(has=page.get_by_text(name, exact=True))


def open_row(page, name):
    page.fill("#search", name)
    row_of(page, name).locator(".name > span").first.click()
    expect(page.locator("#viewed")).to_contain_text(name)


def close_viewer(page):
    page.click("#close")
    page.wait_for_url(lambda url: "row=" not in url)


def check_fit(page, pictures):
    """Nothing scrolls sideways, and the pictures are drawn within the window."""
    width = page.viewport_size["width"]
    assert page.evaluate("Math.max(document.documentElement.scrollWidth, byId('viewer').scrollWidth)") <= width
    boxes = page.locator(pictures).evaluate_all("all => all.map(own => own.getBoundingClientRect().toJSON())")
    assert boxes and all(box["left"] >= 0 and box["right"] <= width and box["width"] > 80 for box in boxes), boxes


def is_uncovered(locator):
    """Whether its middle is in the window, with nothing over it."""
    return locator.evaluate("""own => {
        const { x, y, width, height } = own.getBoundingClientRect();
        return own.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def screenshot(page):
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def swipe(page, starts, moves):
    """Puts a finger on each of `starts`, moves it by its own of `moves`, and lifts them all."""
    session, steps = page.context.new_cdp_session(page), 10
    for step in range(steps + 1):
        points = [
            {"x": x + across * step / steps, "y": y + down * step / steps}
            for (x, y), (across, down) in zip(starts, moves, strict=True)
        ]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
    # Fingers that rest before they lift start no fling.
    page.wait_for_timeout(200)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()
