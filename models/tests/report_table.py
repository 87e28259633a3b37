"""Checks of a report's summary and table."""

import re
from pathlib import Path

from playwright.sync_api import expect
from report_browser import check_fit, close_viewer, is_uncovered, open_row, row_of
from report_runs import BLURS, WARNING


def check_summary(page, merits):
    expect(page.locator("#summary")).to_contain_text(f"Mean merit{sum(merits.values()) / len(merits):.3f}")
    bars = page.locator("#histogram button:enabled")
    sizes = bars.evaluate_all("all => all.map(bar => +bar.title.split(': ')[1].replace(',', ''))")
    assert sum(sizes) == len(merits)
    bars.first.click()
    expect(page.locator("#count")).to_contain_text(f" of {sizes[0]:,}")
    expect(page.locator("#rows tr").first).to_contain_text(f"view_{min(merits, key=merits.get)}.png")


def check_order_is_named(page, merits):
    rows, order = page.locator("#rows tr"), page.locator("#order")
    expect(order).to_have_text("Sorted worst first: what cannot be judged, then the lowest merit.")
    unjudged = ["15.png error", "12.png no overlap", "11.png wrong pose", "13.png near copy", "14.png thumbnail"]
    for place, text in enumerate(unjudged):
        expect(rows.nth(place)).to_contain_text(text)
    shown = page.locator("#rows [data-title=Merit]").all_text_contents()[len(unjudged) :]
    assert all(abs(float(text) - merit) < 6e-4 for text, merit in zip(shown, sorted(merits.values())[:45], strict=True))
    expect(rows.nth(1).locator("img")).to_have_count(3)
    check_fit(page, "#rows .picture:visible")

    page.get_by_role("button", name="Name").click(click_count=2)
    expect(order).to_have_text("Sorted by Name, Z to A.")
    expect(rows.first).to_contain_text(f"view_{max(merits)}.png")
    page.get_by_role("button", name="Sort worst first").click()
    expect(rows.first).to_contain_text(unjudged[0])


def check_filters(page, merits):
    """It needs the 20,000 rows."""
    first, count, clear = page.locator("#rows tr").first, page.locator("#count"), page.locator("[type=reset]")
    page.select_option("#kind", "best")
    page.click("#next")
    expect(count).to_have_text("51–100 of 4,999")
    shown = first.text_content()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#kind")).to_have_value("best")
    expect(count).to_have_text("51–100 of 4,999")
    assert first.text_content() == shown

    clear.click()
    expect(count).to_have_text("1–50 of 20,000")
    page.select_option("#kind", "judged")
    page.locator("#rows tr").last.scroll_into_view_if_needed()
    page.fill("#to", "0.601")
    expect(count).to_have_text(f"1–50 of {sum(round(merit, 3) <= 0.601 for merit in merits.values()):,}")
    expect(first).to_be_in_viewport()
    page.fill("#from", "0.601")
    page.fill("#search", "view_0.")
    expect(first).to_contain_text("view_0.png")
    page.fill("#search", "view_1.")
    expect(first).to_contain_text("view_1.png")

    clear.click()
    page.fill("#search", " WORDS two ")
    expect(count).to_have_text("1–1 of 1")
    expect(first).to_contain_text(WARNING)
    check_fit(page, "#rows .picture:visible")


def check_pager_and_titles(page):
    """It needs the 77 rows."""
    page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
    below = page.locator("footer")
    expect(below).to_contain_text("1–50 of 77")
    titles = page.locator("#columns th")
    expect(titles).to_contain_text(["Name", "Merit", "Query", "Reference", "Heat map"])
    assert all(is_uncovered(own) for own in [*titles.all(), below.get_by_text("Next")])
    below.get_by_text("Next").click()
    expect(below).to_contain_text("51–77 of 77")
    assert is_uncovered(page.locator("#rows .name").first)


def check_defects_are_explained(page):
    advice = {12: "a ruined render, another scene.*add a photo", 11: "right camera", 13: "--allow-copies", 14: "size"}
    for index, words in advice.items():
        name = f"view_{index}.png"
        open_row(page, name)
        expect(page.locator("#reason")).to_contain_text(re.compile(words))
        close_viewer(page)
        expect(row_of(page, name)).to_contain_text(re.compile(words))
    page.click("#help summary")
    expect(page.locator("#defects")).to_contain_text(re.compile(advice[12]))


def check_methods(page, methods):
    ranked = sorted(methods, key=lambda method: method["rank"])
    names = [Path(method["method"]).name for method in ranked]
    assert names[-1] == next(iter(BLURS))
    expect(page.locator("#methods b")).to_have_text(names)
    verdict = page.locator("#verdict").inner_text()
    assert 0 <= verdict.find(names[0]) < verdict.find(names[1]) and names[2] not in verdict, verdict
    assert is_uncovered(page.locator("#verdict"))
    for item, method, behind in zip(page.locator("#methods li").all(), ranked, names[1:], strict=False):
        expect(item).to_contain_text(f"Merit {method['merit']:.3f}")
        expect(item).to_contain_text(f"Lead over {behind}: +{method['lead']:.3f} (95% interval")


def check_shared_folder_is_named_once(page, folder):
    assert page.locator("body").inner_text().count(str(folder)) == 1
    open_row(page, "good/1.png")
    assert str(folder) not in page.locator("#viewer").inner_text() + page.url.split("#")[1]
