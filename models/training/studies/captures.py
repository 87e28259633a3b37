"""Posed captures with held-out views, as the folders that a user would have."""

import json
import shutil
from pathlib import Path

import numpy as np

from common.storage import cached
from splatting import fitter
from splatting.fits import save
from splatting.fitter import View
from splatting.poses import posed_views

# Rules were chosen on the first, and figures are reported on the second.
CHOSEN_ON = ["scenes/vrnerf_apartment", "scenes/fillerbuster_ramen", "captures/monstree", "captures/hololens_0"]
REPORTED_ON = [
    f"captures/{name}" for name in ["lingbot_courthouse_0", "lingbot_oxford_0", "strecha_castle", "strecha_herz"]
]
PIXELS_PER_SPLAT = 8


def split(data: Path, cache: Path, capture: str) -> tuple[list[View], list[View]]:
    """The views to train on, and every fourth to test on."""
    views = cached(cache / capture / "views.pickle", lambda: posed_views(data / "train" / capture))
    is_test = [index % 4 == 2 and index + 1 < len(views) for index in range(len(views))]
    return [own for own, test in zip(views, is_test, strict=True) if not test], views[2:-1:4]


def write_scene(folder: Path, photos: list[View], tests: list[View]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    named = {f"photos/{index:03}.png": view for index, view in enumerate(photos)}
    named |= {f"truth/t{index:03}.png": view for index, view in enumerate(tests)}
    for name, view in named.items():
        save(folder / name, view.photo)
    (folder / "transforms.json").write_text(json.dumps({"frames": [view.frame(name) for name, view in named.items()]}))


def fit(cache: Path, photos: list[View], tests: list[View], steps: int, seed: int = 0) -> tuple[np.ndarray, float]:
    """The splats, and their PSNR on `tests`."""
    made = fitter.fit(cache, photos, tests, photos[0].photo[..., 0].size // PIXELS_PER_SPLAT, [steps], seed)
    errors = np.square(made.renders[0] - np.array([view.photo for view in tests], float)).mean((1, 2, 3))
    return made.splats, float(np.mean(10 * np.log10(255**2 / errors)))
