"""Runs of views with known cameras, to which splats can be fitted."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from common.storage import cached, load_image

from .poses import reconstruct
from .splats import View

# Scenes that COLMAP can reconstruct and that are not flat.
POSED_SCENES = ["fillerbuster_ramen", "lund_street", "mobilebrick", "vrnerf_apartment", "vrnerf_riverview"]
# The most views of a run.
RUN = 7


def real_capture(rng: Generator, scene: Path, cache: Path) -> list[View]:
    """Consecutive views at their photos' own size, in units of the scene's median depth."""
    model = cached(cache / "poses" / scene.name, lambda: reconstruct(scene))
    length = min(RUN, len(model["names"]))
    run = rng.integers(len(model["names"]) - length + 1) + np.arange(length)
    middle = model["poses"][run[length // 2]]
    unit = np.median(model["points"][model["seen"][run[length // 2]]] @ middle[2, :3] + middle[2, 3])
    views = []
    for index in run:
        photo = load_image(scene / model["names"][index]).astype(np.float32) / 255
        points = model["points"][model["seen"][index]] / unit
        views.append(View(photo, model["intrinsics"][index], model["poses"][index] / [1, 1, 1, unit], points))
    return views
