"""Fits splats to each capture in several ways, and keeps their renders as a user would have them.

A fitted scene's folder has `transforms.json`, `photos/`, `truth/` for the views that were held out, their renders in
`renders/METHOD/`, and renders of two training views in `seen/METHOD/`. A `sparse` method had every third photo.
"""

import functools
import json
import shutil
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from common.pairs import Pair, split_of
from common.workers import for_each

from . import fitter
from .poses import posed_views

LEAST_VIEWS, MOST_HELD_OUT = 9, 5
# For each method: the span of pixels a splat, and a span of steps for each checkpoint.
METHODS = {
    "dense": ((3.5, 8), [(350, 550), (650, 850), (1100, 1500)]),
    "small": ((14, 40), [(500, 800)]),
    "sparse": ((6, 14), [(250, 400), (550, 750)]),
}


def save(path: Path, picture: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path, quality=95, subsampling=0, compress_level=1)


def fit_scene(cache: Path, capture: Path) -> None:
    """A capture that COLMAP cannot pose gets an empty folder."""
    seed, views = zlib.crc32(capture.name.encode()) % 1000, posed_views(capture)
    rng, folder = np.random.default_rng(seed), cache / "fits" / f"{capture.name}.part"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if len(views) >= LEAST_VIEWS:
        held_out = list(range(2, len(views) - 1, max(4, -(-len(views) // MOST_HELD_OUT))))
        trained = [index for index in range(len(views)) if index not in held_out]
        for index, view in enumerate(views):
            save(folder / ("truth" if index in held_out else "photos") / f"{index:03}.jpg", view.photo)
        frames = [view.frame(f"{index:03}.jpg") for index, view in enumerate(views)]
        (folder / "transforms.json").write_text(json.dumps({"frames": frames}))
        shown = [*held_out, trained[3], trained[6]]
        for method, (pixels, spans) in METHODS.items():
            photos = [views[index] for index in trained[:: 3 if method == "sparse" else 1]]
            budget, stops = (
                views[0].photo[..., 0].size / rng.uniform(*pixels),
                [int(rng.integers(*span)) for span in spans],
            )
            renders = fitter.fit(cache, photos, [views[index] for index in shown], int(budget), stops, seed).renders
            for stop, pictures in zip(stops, renders, strict=True):
                for index, picture in zip(shown, pictures, strict=True):
                    kind = "renders" if index in held_out else "seen"
                    save(folder / kind / f"{method}_{stop}" / f"{index:03}.png", picture)
    folder.rename(folder.with_suffix(""))


def scenes(data: Path, cache: Path) -> list[Path]:
    """The fitted scenes' folders, for the captures in `train/scenes` and `train/captures`."""
    captures = sorted([*data.glob("train/scenes/*"), *data.glob("train/captures/*")])
    captures = [capture for capture in captures if len(list(capture.iterdir())) >= LEAST_VIEWS]
    fitter.program(cache)
    missing = [capture for capture in captures if not (cache / "fits" / capture.name).exists()]
    for_each("splat fits", functools.partial(fit_scene, cache), missing)
    return [file.parent for capture in captures for file in cache.glob(f"fits/{capture.name}/transforms.json")]


def renders(data: Path, cache: Path) -> list[Pair]:
    """The first view that each scene held out, against the photo before it."""
    found = []
    for scene in scenes(data, cache):
        truth, reference = scene / "truth/002.jpg", scene / "photos/001.jpg"
        queries = sorted(scene.glob("renders/*/002.png"))
        found += [Pair(scene.name, "splatted", split_of(scene.name), query, truth, reference) for query in queries]
    return found
