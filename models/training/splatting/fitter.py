"""Runs `crates/splat-fitter`, which is built for this CPU on first use."""

import functools
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from common.arguments import MODELS

from . import ply


@dataclass
class View:
    """An RGB8 photo, its pinhole camera, the known points that it shows, and how much each pixel counts."""

    photo: np.ndarray
    intrinsics: np.ndarray
    # World to camera, 3x4, in units of the scene's median depth.
    pose: np.ndarray
    points: np.ndarray
    weights: np.ndarray | float = 1.0

    def camera(self) -> list[float]:
        (fx, _, cx), (_, fy, cy), _ = self.intrinsics
        return [*self.photo.shape[1::-1], fx, fy, cx, cy, *self.pose[:, :3].flat, *self.pose[:, 3]]

    def planes(self) -> np.ndarray:
        return np.stack([*np.moveaxis(self.photo, 2, 0) / 255, np.broadcast_to(self.weights, self.photo.shape[:2])])

    def coloured_points(self) -> np.ndarray:
        seen = (self.points @ self.pose[:, :3].T + self.pose[:, 3]) @ self.intrinsics.T
        x, y = np.clip(seen[:, :2] / seen[:, 2:], 0, np.subtract(self.photo.shape[1::-1], 1)).astype(int).T
        return np.hstack([self.points, self.photo[y, x] / 255])

    def frame(self, name: str) -> dict[str, object]:
        """Its entry in a `transforms.json`."""
        matrix = np.linalg.inv(np.vstack([self.pose, [0, 0, 0, 1]])) @ np.diag([1, -1, -1, 1])
        lens = dict(zip(["w", "h", "fl_x", "fl_y", "cx", "cy"], self.camera(), strict=False))
        return {"file_path": name, "transform_matrix": matrix.tolist(), **lens}


class Fit(NamedTuple):
    # RGB8, by stop and view.
    renders: np.ndarray
    # After the last stop, as `ply.COLUMNS`.
    splats: np.ndarray


def in_ply_order(splats: np.ndarray) -> np.ndarray:
    """The fitter's colour is a mean, and what each axis of the view's direction adds."""
    centre, scales, rotation, opacity, colour, by_axis, _ = np.split(splats, [3, 6, 10, 11, 14, 23], 1)
    harmonics = (by_axis.reshape(-1, 3, 3)[..., [1, 2, 0]] * [-1, 1, -1] / ply.FIRST_ORDER).reshape(-1, 9)
    return np.hstack([centre, 0 * centre, (colour - 0.5) / ply.MEAN, harmonics, opacity, scales, rotation])


@functools.cache
def program(cache: Path) -> Path:
    settings = {"CARGO_TARGET_DIR": str(cache.absolute() / "fitter"), "RUSTFLAGS": "-Ctarget-cpu=native"}
    build = ["cargo", "build", "--quiet", "--release", "--package", "priqa-splat-fitter", "--examples"]
    subprocess.run(build, cwd=MODELS, env=os.environ | settings, check=True)
    return cache / "fitter/release/examples/priqa-splat-fitter"


def fit(cache: Path, views: Sequence[View], shown: Sequence[View], budget: int, stops: Sequence[int], seed: int) -> Fit:
    """Fits up to `budget` splats to `views`, and renders `shown` after each of `stops` steps."""
    points = np.vstack([view.coloured_points() for view in views])
    points = points[np.unique(points[:, :3], axis=0, return_index=True)[1]]
    parts = [[seed, budget, len(stops), *stops, len(points)], points, [len(shown)], [view.camera() for view in shown]]
    parts += [[len(views)], *(part for view in views for part in (view.camera(), view.planes()))]
    request = b"".join(np.asarray(part, np.float32).tobytes() for part in parts)
    # glibc would give each step's planes back to the system, and fault them in again.
    heap = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
    answer = subprocess.check_output([program(cache)], input=request, env=heap)
    shape = (len(stops), len(shown), 3, *shown[0].photo.shape[:2])
    planes, splats = np.split(np.frombuffer(answer, np.float32), [np.prod(shape)])
    renders = (255 * np.moveaxis(planes.reshape(shape), 2, -1) + 0.5).clip(0, 255).astype(np.uint8)
    return Fit(renders, in_ply_order(splats.reshape(-1, 24)))
