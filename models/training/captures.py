"""Runs of views with known cameras, to which splats can be fitted."""

from pathlib import Path

import cv2
import numpy as np
from fields import log_uniform, resize
from numpy.random import Generator
from poses import reconstruct
from splats import View
from storage import save_atomically
from views import load

# The scenes that COLMAP can reconstruct and that are not flat.
POSED_SCENES = ["dtu_scan_106", "fillerbuster_ramen", "lund_door", "lund_street", "meganerf_rubble", "micmac_buddha"]
POSED_SCENES += ["micmac_buddha2", "mobilebrick", "rgbd_sample", "vrnerf_apartment", "vrnerf_kitchen"]
POSED_SCENES += ["vrnerf_riverview", "vrnerf_workshop"]
RUN, SIDE = 5, 320


def real_capture(rng: Generator, scene: Path, cache: Path) -> list[View]:
    path = cache / "poses" / f"{scene.name}.npz"
    if not path.exists():
        save_atomically(path, reconstruct(scene))
    model = dict(np.load(path))
    run = rng.integers(len(model["names"]) - RUN + 1) + np.arange(RUN)
    middle = model["poses"][run[RUN // 2]]
    unit = np.median(model["points"][model["seen"][run[RUN // 2]]] @ middle[2, :3] + middle[2, 3])
    views = []
    for index in run:
        photo = load(scene / model["names"][index]) / 255
        scale = SIDE / max(photo.shape)
        photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        intrinsics = model["intrinsics"][index] * [[scale], [scale], [1]]
        points = model["points"][model["seen"][index]] / unit
        views.append(View(photo, intrinsics, model["poses"][index] / [1, 1, 1, unit], points))
    return views


def flat_capture(rng: Generator, photo: Path) -> list[View]:
    """Views of a photo on a wall, whose depth is known only roughly."""
    side, reach, error = 288, rng.uniform(0.3, 1), log_uniform(rng, 0.005, 0.06)
    wall = resize(load(photo), 448) / 255
    intrinsics = np.array([[1.5 * side, 0, side / 2], [0, 1.5 * side, side / 2], [0, 0, 1]])
    from_photo = np.array([[1 / len(wall), 0, -0.5], [0, 1 / len(wall), -0.5], [0, 0, 1]])
    views = []
    for _ in range(RUN):
        turn = cv2.Rodrigues(reach * rng.normal(0, [0.12, 0.2, 0.05]))[0]
        pose = np.column_stack([turn, [0, 0, 1] + reach * rng.normal(0, [0.06, 0.04, 0.08])])
        homography = intrinsics @ pose[:, [0, 1, 3]] @ from_photo
        seen = cv2.warpPerspective(wall, homography, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        points = np.column_stack([rng.uniform(-0.4, 0.4, (100, 2)), error * rng.standard_t(3, 100).clip(-6, 6)])
        views.append(View(seen, intrinsics, pose, points))
    return views
