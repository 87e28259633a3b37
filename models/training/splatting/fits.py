"""Fits splats to runs of views, and keeps their renders in the form of the real ones."""

import csv
import functools
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from common import pairs
from common.pairs import Pair
from common.workers import for_each

from .captures import POSED_SCENES, real_capture
from .splats import Model

FITS = 15
# Renders are taken after a number of steps from each of these spans.
STOPS = ((40, 70), (110, 150), (230, 290))
PIXELS_PER_SPLAT = (3.5, 7)


def save(path: Path, picture: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((255 * picture + 0.5).clip(0, 255).astype(np.uint8)).save(path, quality=95, subsampling=0)


def folder_of(cache: Path, number: int) -> Path:
    return cache / "fits" / f"fit{number:02}"


def fit(data: Path, cache: Path, number: int) -> None:
    """Leaves one view out of the fit, and renders it and its two neighbours."""
    rng, scene = np.random.default_rng(number), POSED_SCENES[number % len(POSED_SCENES)]
    run = real_capture(rng, data / "train/scenes" / scene, cache)
    unseen = int(rng.integers(1, len(run) - 1))
    count = int(run[0].photo[..., 0].size / rng.uniform(*PIXELS_PER_SPLAT))
    model = Model(rng, run[:unseen] + run[unseen + 1 :], count)

    folder, shown = folder_of(cache, number).with_suffix(".part"), range(unseen - 1, unseen + 2)
    shutil.rmtree(folder, ignore_errors=True)
    for index in shown:
        save(folder / f"truth/{index}.jpg", run[index].photo)
    rows = [("scene", "group", "use", "query", "truth", "reference")]
    for stage, step in enumerate(model.fit([int(rng.integers(*span)) for span in STOPS])):
        for index in shown if stage else [unseen]:
            query, reference = f"query/{index}_{step}.jpg", unseen + (number % 2 * 2 - 1 if index == unseen else 0)
            save(folder / query, model.render(run[index]))
            rows.append((scene, "splatted", "train", query, f"truth/{index}.jpg", f"truth/{reference}.jpg"))
    with open(folder / "triples.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    folder.rename(folder_of(cache, number))


def renders(data: Path, cache: Path) -> list[Pair]:
    missing = [number for number in range(FITS) if not folder_of(cache, number).exists()]
    for_each("splat fits", functools.partial(fit, data, cache), missing)
    return [pair for number in range(FITS) for pair in pairs.renders(folder_of(cache, number))]
