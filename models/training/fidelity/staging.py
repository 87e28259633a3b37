"""Prepares a setting's photos and cameras as a user might have them. None of what varies here is a fault."""

import functools
import json
import zlib
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from common.engine import embed
from common.storage import cached, load_image
from priqa import Camera
from priqa._training import Embedded

from . import planting
from .settings import Setting

LARGE = 1008
# A pose is wrong from this share of the longer side on, or from this many times the cameras' own error.
LEAST_MOVE, BEYOND_ERROR = 0.008, 5

photo = functools.lru_cache(maxsize=64)(load_image)


def features(image: np.ndarray, cache: Path) -> np.ndarray:
    name = f"{zlib.crc32(image.tobytes()):08x}{zlib.adler32(image.tobytes()):08x}"
    return cached(cache / "features" / name, lambda: embed(image).features().astype(np.float16)).astype(np.float32)


def camera(rng: Generator, frame: dict, error: float) -> Camera:
    """Turned so that its picture moves by about `error` of the longer side."""
    matrix, turn = np.array(frame["transform_matrix"]), error * max(frame["w"], frame["h"]) / frame["fl_x"]
    matrix[:3, :3] = matrix[:3, :3] @ cv2.Rodrigues(rng.normal(0, turn / 2**0.5, 3))[0]
    lens = [frame[name] for name in ("fl_x", "fl_y", "cx", "cy")]
    return Camera("PINHOLE", frame["w"], frame["h"], lens, transform_matrix=matrix)


class Stage:
    def __init__(self, rng: Generator, setting: Setting, cache: Path) -> None:
        self.rng, self.is_varied, self.scale, self.grain = rng, setting.is_varied, 1.0, 0.0
        draw, has_renders = rng.random(), any(query.image != setting.truth for query in setting.queries)
        if self.is_varied and draw < (0.2 if has_renders else 0.6):
            # Most photos at hand are small. Enlarged, they pass for soft ones once they have a sensor's noise.
            self.scale, self.grain = LARGE / max(photo(setting.truth).shape), rng.uniform(0, 2)
        elif self.is_varied and draw > 0.8:
            self.scale = rng.uniform(0.45, 0.85)

        error = planting.log_uniform(rng, 0.0005, 0.01) if self.is_varied and rng.random() < 0.5 else 0
        self.least_move = max(LEAST_MOVE, BEYOND_ERROR * error)
        errors = dict.fromkeys([setting.truth, *setting.references], error)
        if self.is_varied and len(setting.references) > 1 and rng.random() < 0.25:
            errors[setting.references[0]] = planting.log_uniform(rng, 0.01, 0.1)
        frames = json.loads(setting.cameras.read_text())["frames"] if setting.cameras else []
        cameras = {file: camera(rng, frames[int(file.stem)], own) for file, own in errors.items() if frames}
        self.camera, self.truth = cameras.get(setting.truth), self.sized(photo(setting.truth), True)

        is_exposed = self.is_varied and rng.random() < 0.3
        self.references = []
        for file in setting.references:
            image = self.sized(photo(file), True)
            image = self.saved(planting.exposed(rng, image) if is_exposed else image)
            self.references.append(Embedded.from_features(image, features(photo(file), cache), cameras.get(file)))

    def sized(self, image: np.ndarray, is_photo: bool) -> np.ndarray:
        image = image if self.scale == 1 else planting.resized(image, self.scale)
        if not (is_photo and self.grain):
            return image
        return planting.to_bytes(image + self.grain * self.rng.standard_normal((*image.shape[:2], 1), np.float32))

    def saved(self, image: np.ndarray) -> np.ndarray:
        return planting.compressed(self.rng, image) if self.is_varied else image
