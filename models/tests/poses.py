"""Gives each viewpoint of a real capture its true photo and sharp candidates of other poses, and counts who is flagged.

poses.py PRIQA GEOMETRY SCRATCH
"""

import collections
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from requirements import at_least, at_most, hold

PRIQA, GEOMETRY, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
REQUIREMENTS = {
    "true photos flagged": at_most(0),
    "true photos that win": at_least(1),
    "wrong poses flagged": at_least(0.9),
    "shifted parts marked": at_least(0.8, guard=0.6),
}
SIDE = 1280
WRONG = ["neighbour", "mirror", "zoom", "yaw", "pitch"]


class Scene(NamedTuple):
    folder: str
    cameras: str
    # Over the longer side.
    focal_length: float
    references: slice


SCENES = [
    Scene("fox", "transforms.json", 0.716, slice(0, None, 3)),
    Scene("colmap_text_maupertuis", "reconstruction", 0.96, slice(0, None, 3)),
    Scene("colmap_bin_vesta", ".", 10.5, slice(0, None, 3)),
]


def load(path: Path) -> np.ndarray:
    image = cv2.imread(str(path))
    scale = min(1, SIDE / max(image.shape))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def warped(image: np.ndarray, motion: np.ndarray, focal_length: float) -> np.ndarray:
    """`motion` acts on the rays of a pinhole camera."""
    (height, width), focal = image.shape[:2], focal_length * max(image.shape)
    camera = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    matrix = camera @ motion @ np.linalg.inv(camera)
    return cv2.warpPerspective(image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def part_of(image: np.ndarray) -> tuple[slice, slice]:
    return tuple(slice(int(0.35 * side), int(0.65 * side)) for side in image.shape[:2])


def candidates(photo: np.ndarray, neighbour: np.ndarray, reference: np.ndarray, focal: float) -> dict[str, np.ndarray]:
    # Through a long lens, two degrees would leave the picture.
    angle = np.radians(2) / max(1, focal)
    yaw, pitch = (warped(photo, cv2.Rodrigues(angle * np.eye(3)[axis])[0], focal) for axis in (1, 0))
    part = photo.copy()
    part[part_of(photo)] = np.roll(photo, [max(photo.shape) // 60] * 2, (0, 1))[part_of(photo)]
    zoom = warped(reference, np.diag([1.1, 1.1, 1]), focal)
    wrong = dict(zip(WRONG, [neighbour, photo[:, ::-1], zoom, yaw, pitch], strict=True))
    return wrong | {"true": photo, "part": part}


def score(scene: Scene) -> list[dict]:
    files, folder = sorted((GEOMETRY / scene.folder / "images").iterdir()), SCRATCH / scene.folder
    references = files[scene.references]
    others = [file for file in files if file not in references]
    for file in others:
        by_distance = [files[at] for at in np.argsort(abs(np.arange(len(files)) - files.index(file)), stable=True)[1:]]
        nearest = (load(next(other for other in by_distance if other in kind)) for kind in (others, references))
        (folder / "views" / file.stem).mkdir(parents=True)
        for name, image in candidates(load(file), *nearest, scene.focal_length).items():
            cv2.imwrite(str(folder / "views" / file.stem / f"{name}.bmp"), image)
    job = [PRIQA, "score", "views", "--cameras", GEOMETRY / scene.folder / scene.cameras, "-o", "out", "--npy"]
    job += ["--format", "jsonl", "--quiet", *(f"-r{file}" for file in references)]
    output = subprocess.run(job, cwd=folder, check=True, capture_output=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def main() -> None:
    totals = collections.defaultdict(list)
    for scene in SCENES:
        kinds = collections.defaultdict(list)
        for row in score(scene):
            kinds[Path(row["query"]).stem].append(row)
        for kind, rows in kinds.items():
            errors = [row["pose_error"] for row in rows if row["pose_error"] is not None] or [np.nan]
            flagged = [row["wrong_pose"] is True for row in rows]
            totals["wrong" if kind in WRONG else kind] += flagged
            spread = np.percentile(errors, [0, 50, 100]).round(1)
            print(
                f"{scene.folder} {kind}: {sum(flagged)} of {len(rows)} flagged; least, median and most error {spread}"
            )
        for index, true in enumerate(kinds["true"]):
            totals["wins"].append(true["rank"] < min(kinds[kind][index]["rank"] for kind in WRONG))
            maps = SCRATCH / scene.folder / "out/fidelity_map"
            sound, spoilt = (np.load(maps / f"{row['output']}.npy") for row in (true, kinds["part"][index]))
            totals["marked"].append((sound - spoilt)[part_of(sound)].mean() > 0.2)
    shares = (np.mean(totals[name]) for name in ["true", "wins", "wrong", "marked"])
    hold(dict(zip(REQUIREMENTS, shares, strict=True)), REQUIREMENTS)


if __name__ == "__main__":
    main()
