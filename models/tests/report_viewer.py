"""Checks of a report's viewer."""

import re

from playwright.sync_api import expect
from report_browser import HEIGHT, check_fit, close_viewer, is_uncovered, open_row, row_of, screenshot, swipe
from report_runs import MAPS, MARKUP


def escape(page):
    """The focus moves a moment later, and would take keys away from a field."""
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "row=" not in url)


def check_keyboard(page):
    page.fill("#search", "two words")
    page.focus("#next")
    while page.evaluate("document.activeElement.tagName") != "TR":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expected = ["view_10.png besttie", "view_8.png tie", "two words.png warning", "view_11.png wrong pose"]
    expect(page.locator("#candidates figcaption")).to_contain_text(expected)
    expect(page.locator("#panes figcaption")).to_contain_text(
        ["Query", "Reference", "Heat map", "Fidelity map", "% kept"]
    )
    check_fit(page, "dialog .frame")
    page.keyboard.press("+")
    frame, picture = (page.locator(f"#panes .{name}").last.bounding_box() for name in ("frame", "picture"))
    assert abs(picture["width"] - 2 * frame["width"]) < 1
    escape(page)

    page.fill("#search", "onerror")
    page.locator("#rows tr").first.press("Enter")
    expect(page.locator("#viewed")).to_contain_text(MARKUP)
    escape(page)
    page.fill("#search", "")
    page.locator("#rows tr").nth(49).press("Enter")
    scrolled = page.evaluate("scrollY")
    for key in ["ArrowRight", "ArrowRight", "ArrowLeft", "PageDown", "End"]:
        page.keyboard.press(key, delay=100)
    assert page.evaluate("scrollY") == scrolled
    page.keyboard.press("Escape")
    page.wait_for_url(re.compile("#page=1$"))
    expect(page.locator("#rows tr").first).to_be_focused()
    expect(page.locator("#rows tr").first).to_be_in_viewport()


def check_history(page):
    viewer, name, rows = page.locator("#viewer"), page.locator("#viewed"), page.locator("#rows tr")
    rows.nth(30).click()
    page.click("#later")
    shown = name.inner_text().split()[0]
    page.wait_for_url(lambda url: url.endswith(f"#row={shown}"))
    page.go_back()
    expect(viewer).to_be_hidden()
    expect(rows.nth(31)).to_be_focused()
    expect(rows.nth(31)).to_be_in_viewport()
    page.go_forward()
    expect(viewer).to_be_visible()
    page.reload()
    expect(name).to_contain_text(shown)

    # Closing leaves no entry behind, so Back then leaves the page.
    report = page.url.split("#")[0]
    close_viewer(page)
    page.go_back()
    # The page may still be saving its address, which `go_back` takes for its own navigation.
    page.wait_for_url("about:blank")

    # A link opens its row, and closing that stays on the page.
    page.goto(f"{report}#row=two+words.png")
    expect(name).to_contain_text("two words.png")
    close_viewer(page)
    expect(row_of(page, "two words.png")).to_be_focused()


def check_opened_row_comes_first(page):
    def check_shown(name):
        expect(page.locator("#viewed")).to_contain_text(name)
        assert is_uncovered(page.locator("#viewed")) and is_uncovered(page.locator("#panes .frame").first)
        assert page.evaluate("byId('viewer').scrollTop") == 0

    for name in ["view_11.png", "two words.png"]:
        open_row(page, name)
        check_shown(name)
        page.click("#to-rivals")
        assert is_uncovered(page.locator("#viewpoint")) and is_uncovered(page.locator("#viewed"))
        close_viewer(page)
    open_row(page, "view_11.png")
    page.get_by_role("button", name="view_8.png").click()
    check_shown("view_8.png")
    page.wait_for_url(lambda url: url.endswith("row=view_8.png"))


def check_merit_is_drawn(page):
    """Each half of the picture is sound in one map, and equally wrong in the other."""
    open_row(page, "view_8.png")
    expect(page.locator("#panes .region")).to_have_text(["0.42"] * 3)
    canvas = page.locator("#panes figure", has_text="Heat map").locator("canvas")
    line = canvas.evaluate("own => [...own.getContext('2d').getImageData(0, 0, own.width, 1).data]")
    colour, opacity = page.evaluate(f"data.palette[{min(MAPS['quality_map'])}]")
    for pixel in (line[:4], line[-4:]):
        assert opacity > 0 and all(abs(a - b) <= 2 for a, b in zip(pixel, [*colour, opacity], strict=True)), pixel


def check_box_on_the_border(page):
    """From the page into the picture, its edge has a dark and a white line, so one of them shows on any page."""
    for pictures in ["#rows", "#panes"]:
        if pictures == "#panes":
            open_row(page, "view_8.png")
        region = page.locator(f"{pictures} .region").first
        region.evaluate("own => own.scrollIntoView({ block: 'center' })")
        box, shot = region.bounding_box(), screenshot(page)
        line = [shot.getpixel((int(box["x"]) + x, int(box["y"] + 0.9 * box["height"]))) for x in range(4)]
        dark = next(at for at, pixel in enumerate(line) if max(pixel) < 60)
        assert any(min(pixel) > 230 for pixel in line[dark:]), line


def check_touch(page):
    def middle_of(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    open_row(page, "view_8.png")
    page.click("#zoom-in")
    page.click("#to-rivals")
    frames, centre = page.locator("#candidates .frame"), page.evaluate("lens.centre")
    assert middle_of(frames.last)[1] > HEIGHT
    for rival in range(3):
        swipe(page, [middle_of(frames.nth(rival))], [(0, -200)])
    assert is_uncovered(frames.last) and page.evaluate("lens.centre") == centre

    x, y = middle_of(frames.last)
    swipe(page, [(x - 40, y), (x + 40, y)], [(0, -40)] * 2)
    assert page.evaluate("lens.centre[1]") > centre[1] + 0.05
    swipe(page, [(x - 40, y), (x + 40, y)], [(-40, 0), (40, 0)])
    expect(page.locator("#zoom")).to_have_text("400%")


def check_viewpoint_without_a_winner(page):
    expect(page.locator("#summary")).to_contain_text("Viewpoints without a winner1")
    page.select_option("#kind", "no winner")
    expect(page.locator("#rows tr")).to_contain_text(["Viewpoint 3 has no winner"] * 4)
    open_row(page, "view_13.png")
    expect(page.locator("#viewpoint")).to_have_text("Viewpoint 3 has no winner: none of its 4 candidates can be judged")
    expect(page.locator("#candidates figure")).to_have_count(4)


def check_true_photo(page):
    expect(page.locator("#columns")).to_contain_text("True photo")
    expect(page.locator("#rows tr").first.locator("img")).to_have_count(4)
    check_fit(page, "#rows .picture:visible")
    open_row(page, "blurred/2.png")
    for panes in ["#panes", "#candidates"]:
        truth = page.locator(f"{panes} figure", has_text="True photo: 2.png").locator("img")
        same = page.locator("#candidates figure", has_text="sharp/2.png").locator("img")
        assert truth.get_attribute("src") == same.get_attribute("src")
    check_fit(page, "dialog .frame")
