"""Grow a finished run to 20,000 rows, make its report, and use that in Chromium.

Usage: check_report.py PRIQA OUTPUT_FOLDER, in the folder where the run was made.
"""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

ROWS = 20_000
MARKUP = "<img src=x onerror=alert(1)><!--.png"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def grow(source: Path, folder: Path) -> list[float]:
    """Write results with made-up scores, whose files are links to small copies of one row's."""
    row = json.loads((source / "results.jsonl").read_text().splitlines()[2])
    (folder / "quality_map").mkdir(parents=True)
    Image.open(row["query"]).resize((96, 54)).save(folder / "query.bmp")
    Image.open(source / "quality_map" / f"{row['output']}.png").resize((32, 32)).save(folder / "map.bmp")
    rng = random.Random(1)
    scores = [round(rng.betavariate(8, 2), 6) for _ in range(ROWS)]
    with (folder / "results.jsonl").open("w") as results:
        for index, score in enumerate(scores):
            query = folder / (MARKUP if index == 7 else f"view_{index}.png")
            query.symlink_to("query.bmp")
            (folder / "quality_map" / f"{index}.png").symlink_to("../map.bmp")
            own = {
                "query": str(query),
                "score": score,
                "index": index,
                "output": str(index),
                "viewpoint": str(index // 4),
            }
            print(json.dumps(row | own), file=results)
    record = json.loads((source / "priqa-run.json").read_text())
    # The made-up views have no cameras.
    del record["settings"]["--cameras"]
    (folder / "priqa-run.json").write_text(json.dumps(record | {"queries": ROWS}))
    return scores


def main(priqa: str, source: Path) -> None:
    scores, report = grow(source, Path("grown")), Path("grown.html").absolute()
    subprocess.run([priqa, "merge", "grown", "--report", report, "--quiet"], check=True, stdout=subprocess.DEVNULL)
    assert report.stat().st_size < 30e6

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        page.set_default_timeout(120_000)
        expect.set_options(timeout=60_000)
        faults: list[object] = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: faults.extend({request.url} - {report.as_uri()}))
        started = time.perf_counter()
        page.goto(report.as_uri())
        first = page.locator("#rows tr").first
        expect(first.locator("canvas")).to_be_visible()
        print(f"{ROWS} rows: {report.stat().st_size / 1e6:.1f} MB, opened in {time.perf_counter() - started:.1f} s")

        expect(page.locator("#summary")).to_contain_text(f"Mean{sum(scores) / ROWS:.3f}")
        expect(first).to_contain_text(f"view_{scores.index(min(scores))}.png")
        page.get_by_role("button", name="Score").click(click_count=2)
        expect(first).to_contain_text(f"view_{scores.index(max(scores))}.png")
        expect(first.locator("img")).to_have_count(3)
        expect(first.locator("canvas")).to_be_visible()

        page.select_option("#kind", "best")
        expect(page.locator("#count")).to_have_text("1–50 of 5,000")
        page.get_by_role("button", name="Clear").click()
        page.fill("#to", "0.5")
        expect(page.locator("#count")).to_have_text(f"1–50 of {sum(score <= 0.5 for score in scores)}")
        page.get_by_role("button", name="Clear").click()
        page.fill("#search", "onerror")
        expect(page.locator("#count")).to_have_text("1–1 of 1")
        first.click()
        expect(page.locator("#viewed")).to_contain_text(MARKUP)
        expect(page.locator("#panes canvas")).to_be_visible()
        assert not faults, faults


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
