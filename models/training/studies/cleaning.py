"""How much of the held-out PSNR that a capture's faults cost comes back with `priqa check`. It resumes from CACHE.

python -m studies.cleaning PRIQA DATA CACHE
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from checking.evaluation import check
from checking.samples import strangers
from checking.spoiling import one_in_three, spoil
from common.storage import cached, load_image
from common.workers import for_each
from splatting import fitter

from .captures import REPORTED_ON, fit, split

PRIQA, DATA, CACHE = (Path(argument).absolute() for argument in sys.argv[1:])
STEPS = 500


def measure(capture: str) -> list[float]:
    """The PSNR of the sound capture, the spoilt one and the checked one."""
    (views, tests), rng = split(DATA, CACHE, capture), np.random.default_rng(0)
    photos = {f"{index:03}": view.photo for index, view in enumerate(views)}
    cameras = {"frames": [view.frame(name) for name, view in zip(photos, views, strict=True)]}
    with tempfile.TemporaryDirectory() as scratch:
        folder, spoilt, checked = Path(scratch), [], []
        spoil(rng, photos, cameras, one_in_three(rng, len(views), 1), folder, strangers(DATA, are_fitted=False))
        rows = check(PRIQA, folder, "--export", folder / "set", "--threads", "1")
        frames = json.loads((folder / "transforms.json").read_text())["frames"]
        for view, frame, row in zip(views, frames, rows, strict=True):
            pose = np.linalg.inv(np.array(frame["transform_matrix"]) @ np.diag([1, -1, -1, 1]))[:3]
            spoilt.append(replace(view, photo=load_image(folder / frame["file_path"]), pose=pose))
            if row["keep"]:
                mask = next(folder.glob(f"set/masks/{Path(frame['file_path']).stem}*"))
                checked.append(replace(spoilt[-1], weights=np.asarray(Image.open(mask)) / 255))
    return [fit(CACHE, own, tests, STEPS)[1] for own in (views, spoilt, checked)]


def result(capture: str) -> list[float]:
    return cached(CACHE / capture / "checked.pickle", lambda: measure(capture))


def main() -> None:
    fitter.program(CACHE)
    for_each("fits", result, REPORTED_ON)
    results = np.array([result(capture) for capture in REPORTED_ON])
    for name, (sound, spoilt, checked) in zip([*REPORTED_ON, "mean"], [*results, results.mean(0)], strict=True):
        print(
            f"{name}: sound {sound:.2f}, spoilt {spoilt:.2f}, checked {checked:.2f}: {(checked - spoilt) / (sound - spoilt):.0%}"
        )


if __name__ == "__main__":
    main()
