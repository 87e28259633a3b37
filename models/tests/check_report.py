"""Grow a finished run to 20,000 rows, make its report, and use that in Chromium, on a laptop and on a phone.

Usage: check_report.py PRIQA OUTPUT_FOLDER, in the folder where the run was made.
"""

import hashlib
import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

ROWS = 20_000
MARKUP = "<img src=x onerror=alert(1)><!--.png"
WARNING = "a long warning about " + "/a/path/without/any/space" * 8
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def inputs(record: dict, row: dict) -> str:
    """The digest by which a merge knows that a row belongs to its run."""
    shared, own = ([text for file in it["files"] for text in (file["path"], file["digest"])] for it in (record, row))
    texts = [*shared, row["query"], row["viewpoint"], *own]
    return hashlib.sha256("".join(f"{text}\0" for text in texts).encode()).hexdigest()[:16]


def grow(source: Path, folder: Path) -> list[float]:
    """Write results with made-up scores, whose files are links to small copies of one row's."""
    row = json.loads((source / "results.jsonl").read_text().splitlines()[2])
    record = json.loads((source / "priqa-run.json").read_text())
    kinds = {"quality_map": f"quality_map/{row['output']}.png", "fidelity_map": f"fidelity_map/{row['output']}.png"}
    for kind, file in (kinds | {"masks": row["mask"]}).items():
        (folder / kind).mkdir(parents=True)
        Image.open(source / file).resize((32, 32), Image.Resampling.NEAREST).save(folder / f"{kind}.bmp")
    Image.open(row["query"]).resize((96, 54)).save(folder / "query.bmp")
    rng = random.Random(1)
    scores = [0.601234, 0.6006, *(round(rng.betavariate(8, 2), 6) for _ in range(ROWS - 2))]
    scores[8:12] = [0.9, 0.7, 0.901, 0.99]
    with (folder / "results.jsonl").open("w") as results:
        for index, score in enumerate(scores):
            query = folder / {7: MARKUP, 9: "two words.png"}.get(index, f"view_{index}.png")
            query.symlink_to("query.bmp")
            for kind in [*kinds, "masks"]:
                (folder / kind / f"{index}.png").symlink_to(f"../{kind}.bmp")
            own = {
                "query": str(query),
                "score": score,
                "index": index,
                "output": str(index),
                "mask": f"masks/{index}.png",
            }
            own |= {
                "viewpoint": str(index // 4),
                "wrong_pose": index == 11,
                "near_copy": False,
                "psnr": 25,
                "ssim": 0.8,
            }
            own |= {"pose_error": 0.5, "warning": WARNING if index == 9 else None}
            own["regions"] = [{"x": 10, "y": 10, "width": 30, "height": 20, "score": 0.5}]
            print(json.dumps(row | own | {"inputs": inputs(record, row | own)}), file=results)
    # The made-up views have no cameras, and viewpoints of their own.
    del record["settings"]["--cameras"], record["viewpoints"]
    (folder / "priqa-run.json").write_text(json.dumps(record | {"queries": ROWS}))
    return scores


def check_fit(page: Page, pictures: str) -> None:
    """Nothing scrolls sideways, and the pictures are drawn within the window."""
    width = page.evaluate("innerWidth")
    assert (
        page.evaluate("Math.max(document.documentElement.scrollWidth, viewer.row ? byId('viewer').scrollWidth : 0)")
        <= width
    )
    boxes = page.locator(pictures).evaluate_all("all => all.map(own => own.getBoundingClientRect().toJSON())")
    assert boxes and all(box["left"] >= 0 and box["right"] <= width and box["width"] > 80 for box in boxes), boxes


def check_table(page: Page, scores: list[float]) -> None:
    first, count, clear = page.locator("#rows tr").first, page.locator("#count"), page.locator("[type=reset]")
    expect(page.locator("#summary")).to_contain_text(f"Mean{sum(scores) / ROWS:.3f}")
    expect(first).to_contain_text("view_11.png wrong pose")
    expect(first.locator("img")).to_have_count(3)
    check_fit(page, "#rows .picture")
    page.get_by_role("button", name="Score").click(click_count=2)
    expect(first).to_contain_text(f"view_{scores.index(max(scores))}.png")

    page.select_option("#kind", "best")
    page.click("#next")
    expect(count).to_have_text("51–100 of 5,000")
    shown = first.text_content()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#kind")).to_have_value("best")
    expect(count).to_have_text("51–100 of 5,000")
    assert first.text_content() == shown

    clear.click()
    page.locator("#rows tr").last.scroll_into_view_if_needed()
    page.fill("#to", "0.601")
    expect(count).to_have_text(f"1–50 of {sum(round(score, 3) <= 0.601 for score in scores):,}")
    expect(first).to_be_in_viewport()
    page.fill("#from", "0.601")
    expect(page.locator("#rows")).to_contain_text("view_0.png")

    clear.click()
    page.fill("#search", " WORDS two ")
    expect(count).to_have_text("1–1 of 1")
    expect(first).to_contain_text(WARNING)
    check_fit(page, "#rows .picture")


def check_viewer_by_keyboard(page: Page) -> None:
    """It starts from the search for the row with a warning."""
    page.focus("#next")
    while page.evaluate("document.activeElement.tagName") != "TR":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expected = ["view_10.png besttie", "view_8.png tie", "two words.png warning", "view_11.png wrong pose"]
    expect(page.locator("#candidates figcaption")).to_contain_text(expected)
    expect(page.locator("#panes figcaption")).to_contain_text(
        ["Query", "Reference", "Heat map", "Fidelity map", "% kept"]
    )
    expect(page.locator("#panes .region")).to_have_count(3)
    check_fit(page, "dialog .frame")
    page.keyboard.press("+")
    frame, picture = (page.locator(f"#panes .{name}").last.bounding_box() for name in ("frame", "picture"))
    assert frame and picture and abs(picture["width"] - 2 * frame["width"]) < 1
    page.keyboard.press("Escape")

    page.fill("#search", "onerror")
    page.locator("#rows tr").first.press("Enter")
    expect(page.locator("#viewed")).to_contain_text(MARKUP)
    page.keyboard.press("Escape")
    page.fill("#search", "")
    page.locator("#rows tr").nth(9).press("Enter")
    scrolled = page.evaluate("scrollY")
    for key in ["ArrowDown", "ArrowDown", "ArrowLeft", "PageDown", "End"]:
        page.keyboard.press(key, delay=100)
    assert page.evaluate("scrollY") == scrolled
    page.keyboard.press("Escape")
    expect(page.locator("#rows tr").nth(10)).to_be_focused()


def main(priqa: str, source: Path) -> None:
    scores, report = grow(source, Path("grown")), Path("grown.html").absolute()
    merge = subprocess.run([priqa, "merge", "grown", "--report", report], check=True, capture_output=True, text=True)
    assert report.stat().st_size < 30e6 and "lacks" not in merge.stderr, merge.stderr

    faults: list[object] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        expect.set_options(timeout=60_000)
        for width in (1280, 390):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.set_default_timeout(120_000)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda request: faults.extend({request.url.split("#")[0]} - {report.as_uri()}))
            started = time.perf_counter()
            page.goto(report.as_uri())
            expect(page.locator("#rows canvas").first).to_be_visible()
            print(f"{ROWS} rows: {report.stat().st_size / 1e6:.1f} MB, opened in {time.perf_counter() - started:.1f} s")
            check_table(page, scores)
            check_viewer_by_keyboard(page)
    assert not faults, faults


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
