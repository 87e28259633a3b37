"""`priqa render` and `priqa inspect` on real fits, in every format that splat-transform writes.

splat_files.py PRIQA FOX SCRATCH
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from report_browser import LAPTOP, PHONE, check_fit, chromium, opened
from requirements import at_least, hold

from splatting import floaters, ply

PRIQA, FOX, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
SMALL, SPARSE = FOX / "splats/small_600.ply", FOX / "splats/sparse_700.ply"


def least_psnr(splat: Path, expected: Path) -> float:
    folder = SCRATCH / f"{splat.name}.renders"
    subprocess.run([PRIQA, "render", splat, "--cameras", FOX / "transforms.json", "-o", folder, "-q"], check=True)
    pairs = [[Image.open(file), Image.open(folder / f"{file.stem}.png")] for file in expected.glob("0*")]
    return 10 * np.log10(255**2 / max(np.mean(np.square(np.subtract(*np.array(pair, float)))) for pair in pairs))


def converted(name: str, *options: str) -> Path:
    subprocess.run(
        ["splat-transform", "-q", "-g", "cpu", "--max-workers", "0", *options, SMALL, SCRATCH / name], check=True
    )
    return SCRATCH / name


def check_report(report: Path) -> None:
    with chromium() as browser:
        for width in (LAPTOP, PHONE):
            with opened(browser, report, width) as page:
                expect(page.locator("#verdict")).to_contain_text("small_600.ply is best")
                expect(page.locator("#places svg")).to_have_count(2)
                check_fit(page, "#places svg, #places .picture")
                page.locator("#places li button").first.click()
                expect(page.locator("#viewed")).to_contain_text("small_600/views/")


def main() -> None:
    renders = FOX / "renders"
    packed = [SMALL.with_suffix(kind) for kind in (".compressed.ply", ".spz", ".sog")]
    packed += [converted("3.spz", "--spz-version", "3"), converted("3.sog", "--sh-palette-size", "1024", "-i", "2")]
    # Niantic's own tools write y up and z back.
    packed.append(SCRATCH / "turned.spz")
    subprocess.run(["splat-transform", "-q", SMALL, "-r", "180,0,0", packed[-1]], check=True)
    figures = {
        "PSNR from PLY": min(least_psnr(splat, renders / splat.stem) for splat in (SMALL, SPARSE)),
        "PSNR from packed files": min(least_psnr(splat, renders / "small_600") for splat in packed),
    }
    lines = floaters.inspect(PRIQA, [SMALL, SPARSE], FOX, "--views", "8", "--report", SCRATCH / "report.html")
    assert floaters.held_out_psnr(PRIQA, SMALL, FOX) > floaters.held_out_psnr(PRIQA, SPARSE, FOX) + 1
    assert lines[0]["rank"] == 1 and lines[0]["lead_interval"][0] > 0, lines
    check_report(SCRATCH / "report.html")
    hold(
        figures | floaters.figures(PRIQA, ply.read(SMALL), FOX, 0),
        {
            "PSNR from PLY": at_least(40),
            "PSNR from packed files": at_least(30),
            "dB gained on an untouched fit": at_least(-0.05),
            "dB that the floaters cost": at_least(0.5),
            "share of that recovered": at_least(0.8),
            "floaters among the first places": at_least(0.66),
        },
    )


if __name__ == "__main__":
    main()
