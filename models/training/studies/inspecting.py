"""What `priqa inspect` does for real fits: cleaning, verdicts and next photos. It resumes from CACHE.

python -m studies.inspecting PRIQA DATA CACHE [CAPTURE...]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from common.storage import cached
from common.workers import for_each
from splatting import fitter, floaters, ply
from splatting.fitter import View

from .captures import REPORTED_ON, fit, split, write_scene

PRIQA, DATA, CACHE = (Path(argument).absolute() for argument in sys.argv[1:4])
# The steps of each fit, and which photos it has.
FITS = {"dense": (800, 1), "early": (300, 1), "sparse": (400, 4)}
ADDED, DRAWS = 2, 3


def fitted(capture: str, kind: str) -> tuple[np.ndarray, Path]:
    (photos, tests), (steps, stride), folder = split(DATA, CACHE, capture), FITS[kind], CACHE / capture / kind

    def make() -> np.ndarray:
        write_scene(folder, photos[::stride], tests)
        splats = fit(CACHE, photos[::stride], tests, steps)[0]
        ply.write(folder / "fit.ply", splats)
        return splats

    return cached(folder / "splats.pickle", make), folder


def prepare(capture: str) -> None:
    for kind in FITS:
        fitted(capture, kind)


def gain_from_next_photos(capture: str) -> float:
    """In dB, over as many photos at random."""
    (photos, tests), (steps, stride), scene = split(DATA, CACHE, capture), FITS["sparse"], fitted(capture, "sparse")[1]
    rest, chosen = [index for index in range(len(photos)) if index % stride], []
    with tempfile.TemporaryDirectory() as folder:
        floaters.inspect(PRIQA, [scene / "fit.ply"], scene, "-o", folder, "--threads", "1")
        proposed = json.loads(Path(folder, "fit/next.json").read_text())["frames"][:ADDED]

    def gap(view: View, frame: dict) -> float:
        return float(np.linalg.norm((np.array(view.frame("")["transform_matrix"]) - frame["transform_matrix"])[:, 2:]))

    for frame in proposed:
        chosen.append(min((gap(photos[index], frame), index) for index in rest if index not in chosen)[1])

    def psnr(added: list[int]) -> float:
        name, views = (
            CACHE / capture / "refits" / str(sorted(added)),
            [*photos[::stride], *(photos[at] for at in added)],
        )
        return cached(name, lambda: fit(CACHE, views, tests, steps)[1])

    draws = [np.random.default_rng(draw).choice(rest, ADDED, replace=False).tolist() for draw in range(DRAWS)]
    return psnr(chosen) - float(np.mean([psnr(draw) for draw in draws]))


def measure(capture: str) -> dict[str, float]:
    splats, scene = fitted(capture, "dense")
    before, after, _ = floaters.cleaned(PRIQA, *fitted(capture, "sparse"))
    files = [fitted(capture, kind)[1] / "fit.ply" for kind in FITS]
    merits = [line["merit"] for line in floaters.inspect(PRIQA, files, scene)]
    psnrs = [floaters.held_out_psnr(PRIQA, file, scene) for file in files]
    agreeing = np.subtract.outer(merits, merits) * np.subtract.outer(psnrs, psnrs) > 0
    return floaters.figures(PRIQA, splats, scene, 0) | {
        "dB gained on a fit from few photos": after - before,
        "pairs of fits in the order of their PSNR": agreeing.sum() / (len(FITS) * (len(FITS) - 1)),
        "dB that the next photos gain over random ones": gain_from_next_photos(capture),
    }


def report(capture: str) -> None:
    (CACHE / capture / "figures.json").write_text(json.dumps(measure(capture)))


def main() -> None:
    captures = sys.argv[4:] or REPORTED_ON
    fitter.program(CACHE)
    for_each("fits", prepare, captures)
    for_each("inspections", report, captures)
    results = [json.loads((CACHE / capture / "figures.json").read_text()) for capture in captures]
    for name in results[0]:
        each = [result[name] for result in results]
        print(f"{name}: {np.mean(each):.2f} ({', '.join(f'{own:.2f}' for own in each)})")


if __name__ == "__main__":
    main()
