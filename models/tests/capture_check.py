"""`priqa check` on a real capture: planted faults, a video, and the report.

capture_check.py PRIQA DATA SCRATCH
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from playwright.sync_api import expect
from report_browser import LAPTOP, PHONE, check_fit, chromium, opened
from requirements import at_least, hold

from checking.evaluation import figures

PRIQA, DATA, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
RESTING, MOVING, WANTED = 24, 36, 6


def is_shaken(number: int) -> bool:
    return number % 7 in (3, 4, 5)


def check_video() -> None:
    """The camera rests, and then pans."""
    photo = Image.open(min((DATA / "geometry/fox/images").iterdir())).resize((720, 1280))
    for number in range(RESTING + MOVING):
        top = 20 * max(number - RESTING, 0)
        frame = photo.crop((40, top, 680, top + 480))
        frame.filter(ImageFilter.GaussianBlur(2.5 * is_shaken(number))).save(
            SCRATCH / f"{number:03}.png", compress_level=1
        )
    video, report = SCRATCH / "pan.mp4", SCRATCH / "report.html"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", SCRATCH / "%03d.png", "-crf", "18", "-pix_fmt", "yuv420p", video], check=True
    )
    job = [PRIQA, "check", video, "--frames", str(WANTED), "--export", SCRATCH / "set", "--report", report]
    rows = [json.loads(line) for line in subprocess.check_output([*job, "--format", "jsonl", "-q"]).splitlines()]
    kept = [row["frame"] for row in rows if row["keep"]]
    print("kept of the video:", kept)
    assert len(kept) == WANTED and not any(map(is_shaken, kept)) and kept[1] > RESTING
    assert np.diff(np.maximum(kept, RESTING)).max() <= 12
    assert [("blurred" in row["faults"]) for row in rows] == [is_shaken(row["frame"]) for row in rows]
    assert sorted(file.name for file in SCRATCH.glob("set/images/*")) == [f"{number:06}.png" for number in kept]
    with chromium() as browser:
        for width in (LAPTOP, PHONE):
            with opened(browser, report, width) as page:
                expect(page.locator("#frames h2")).to_contain_text(f"Keep {WANTED} of {len(rows)} frames")
                expect(page.locator("#frames li img")).to_have_count(2 * sum(map(is_shaken, range(len(rows)))))
                check_fit(page, "#frames .picture")
                page.locator("#frames li button").first.click()
                expect(page.locator("#viewed")).to_contain_text("blurred")


def main() -> None:
    check_video()
    found = figures(PRIQA, DATA, 4, [DATA / "splats/fox"])
    found["lead over the Laplacian"] = found["blurred named"] - found["blurred named by the Laplacian"]
    named = {f"{fault} named": at_least(0.9) for fault in ["blurred", "exposure", "wrong_pose", "intruder"]}
    hold(found, named | {"untouched photos without a name": at_least(0.95), "lead over the Laplacian": at_least(0)})


if __name__ == "__main__":
    main()
