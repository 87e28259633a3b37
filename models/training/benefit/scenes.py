"""Eleven consecutive views of a capture: three real ones, four that get candidates, and four to test on."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from common.storage import cached
from splatting.fitter import View
from splatting.poses import posed_views

from .candidates import candidates

# Below the data's folder. Only the fox is outside the networks' training data.
SCENES = {"fox": "geometry/fox/images"} | {
    name: f"train/scenes/{name}" for name in ["fillerbuster_ramen", "lund_door", "vrnerf_apartment", "vrnerf_riverview"]
}
REAL, GENERATED, TEST = [0, 5, 10], [1, 3, 7, 9], [2, 4, 6, 8]
LONG_SIDE = 640


def save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def first_views(source: Path, folder: Path) -> list[View]:
    for file in sorted(source.iterdir())[:14]:
        photo = Image.open(file).convert("RGB")
        photo.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
        save(folder / f"{file.stem}.png", np.asarray(photo))
    return posed_views(folder)[: REAL[-1] + 1]


def prepare(data: Path, cache: Path, name: str) -> list[View]:
    """Leaves `photos/`, `views/` and `transforms.json` in the scene's folder, as a user would have them."""
    folder = cache / name

    def write() -> list[View]:
        views, rng = first_views(data / SCENES[name], folder / "capture"), np.random.default_rng(list(name.encode()))
        for index in REAL:
            save(folder / f"photos/view{index}.png", views[index].photo)
        for index in GENERATED:
            for kind, image in candidates(rng, views[index].photo, views[index].intrinsics).items():
                save(folder / f"views/view{index}/{kind}.png", image)
        frames = [view.frame(f"view{index}.png") for index, view in enumerate(views)]
        (folder / "transforms.json").write_text(json.dumps({"frames": frames}))
        return views

    return cached(folder / "views.pickle", write)
