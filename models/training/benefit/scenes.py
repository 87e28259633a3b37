"""Eleven consecutive views of a capture: three real ones, four that get candidates, and four to test on."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from common.storage import cached, load_image
from splatting.poses import reconstruct
from splatting.splats import View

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


def posed_views(source: Path, folder: Path) -> list[View]:
    """In 8 bits, and in units of the scene's median depth."""
    for file in sorted(source.iterdir())[:14]:
        photo = Image.open(file).convert("RGB")
        photo.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
        save(folder / f"{file.stem}.png", np.asarray(photo))
    model, middle = reconstruct(folder), REAL[1]
    unit = np.median(
        model["points"][model["seen"][middle]] @ model["poses"][middle, 2, :3] + model["poses"][middle, 2, 3]
    )
    return [
        View(
            load_image(folder / model["names"][index]),
            model["intrinsics"][index],
            model["poses"][index] / [1, 1, 1, unit],
            model["points"][model["seen"][index]] / unit,
        )
        for index in range(REAL[-1] + 1)
    ]


def frame(index: int, view: View) -> dict[str, object]:
    (height, width), ((fx, _, cx), (_, fy, cy), _) = view.photo.shape[:2], view.intrinsics
    matrix = np.linalg.inv(np.vstack([view.pose, [0, 0, 0, 1]])) @ np.diag([1, -1, -1, 1])
    lens = {"w": width, "h": height, "fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy}
    return {"file_path": f"view{index}.png", "transform_matrix": matrix.tolist()} | lens


def prepare(data: Path, cache: Path, name: str) -> list[View]:
    """Leaves `photos/`, `views/` and `transforms.json` in the scene's folder, as a user would have them."""
    folder = cache / name

    def write() -> list[View]:
        views, rng = posed_views(data / SCENES[name], folder / "capture"), np.random.default_rng(list(name.encode()))
        for index in REAL:
            save(folder / f"photos/view{index}.png", views[index].photo)
        for index in GENERATED:
            for kind, image in candidates(rng, views[index].photo, views[index].intrinsics).items():
                save(folder / f"views/view{index}/{kind}.png", image)
        (folder / "transforms.json").write_text(json.dumps({"frames": [frame(*pair) for pair in enumerate(views)]}))
        return views

    return cached(folder / "views.pickle", write)
