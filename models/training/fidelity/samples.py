"""Turns settings into the network's inputs and targets, and keeps them on disk."""

import functools
import pickle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from common.engine import engine
from common.storage import load_image, store
from common.workers import for_each
from priqa._training import Embedded

from .changes import changed
from .network import CUE_SIDE
from .settings import Query, Setting, seeded, settings
from .ssim import shrink, ssim
from .staging import Stage, features, photo

# A cell belongs in a region if its SSIM is this far below the image's median, or below the second anyhow.
FAULT_DEPTH, RUINED = 0.3, 0.45
# A planted fault counts where it changes the surroundings by this many grey levels.
VISIBLE = 1.0
KINDS = {"polished": "gamed", "dulled": "gamed", "grained": "gamed", "floaters": "local"}


class Sample(NamedTuple):
    """Maps are f16, with channels last. Those of the fine grid hold every other cell."""

    query: Query
    # The change's own name, such as `sharpen`.
    effect: str
    pixel_cues: np.ndarray
    context: np.ndarray
    exposure_cues: np.ndarray
    pose_cues: np.ndarray
    verdicts: np.ndarray
    # SSIM, whether a region belongs there, and the opacity of planted faults.
    targets: np.ndarray
    true_fidelity: float
    # Model-labelled, by the engine's own features at 224 pixels.
    true_score: float
    pixels: int


class Rivals(NamedTuple):
    setting: Setting
    samples: list[Sample]

    def unchanged(self, sample: Sample) -> Sample:
        return next(other for other in self.samples if other.query == Query(sample.query.image))

    def kind(self, sample: Sample) -> str:
        """Its change, or else `photo` or `render`."""
        if sample.query.change != "none":
            return KINDS.get(sample.query.change, sample.query.change)
        return "photo" if sample.query.image == self.setting.truth else "render"

    def family(self) -> str:
        if self.setting.group != "splats":
            return "fixed" if self.setting.group == "fixed" else "published"
        return "several" if len(self.setting.references) > 1 else "lone"


def targets(query: np.ndarray, before: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> np.ndarray:
    kept = np.ones((CUE_SIDE, CUE_SIDE), np.float32) if query is truth else shrink(ssim(query, truth), CUE_SIDE)
    difference = cv2.GaussianBlur(shrink(cv2.absdiff(query, before).mean(2, np.float32), CUE_SIDE), (0, 0), 2)
    around, planted = cv2.GaussianBlur(kept, (0, 0), 1.5), shrink(mask, CUE_SIDE) * (difference > VISIBLE)
    return np.dstack([kept, (around < max(RUINED, np.median(kept) - FAULT_DEPTH)) | (planted > 0.4), planted])


def other_photo(rng: Generator, setting: Setting, pattern: str, folder: Path, like: np.ndarray) -> np.ndarray:
    files = sorted(set(folder.glob(pattern)) - {setting.truth})
    return cv2.resize(load_image(files[rng.integers(len(files))]), like.shape[1::-1], interpolation=cv2.INTER_AREA)


def compute(setting: Setting, data: Path, cache: Path) -> list[Sample]:
    rng, samples = seeded(setting.name), []
    stage = Stage(rng, setting, cache)
    truth, true_features = stage.truth, features(stage.truth, cache)
    for query in setting.queries:
        before = truth if query.image == setting.truth else stage.sized(photo(query.image), False)
        image, mask, effect = before, np.zeros(before.shape[:2], np.float32), query.change
        if query.change == "stranger":
            image = other_photo(rng, setting, "train/photos/*/*", data, truth)
        elif query.change == "misposed" and rng.random() < 0.15:
            image, effect = other_photo(rng, setting, "*", setting.truth.parent, truth), "elsewhere"
        elif query.change != "none":
            image, mask, effect = changed(rng, before, query.change, stage.least_move)
        fitted = (
            truth if truth.shape == image.shape else cv2.resize(truth, image.shape[1::-1], None, 0, 0, cv2.INTER_AREA)
        )
        wanted, own_features = targets(image, before, fitted, mask), features(image, cache)

        image = stage.saved(image)
        embedded = Embedded.from_features(image, own_features, stage.camera)
        inputs = {
            name: value[0] for name, value in embedded.refinement_inputs(engine(), image, stage.references).items()
        }
        maps = [
            inputs["pixel_cues"].transpose(1, 2, 0)[::2, ::2],
            inputs["context"].transpose(1, 2, 0),
            wanted[::2, ::2],
        ]
        fine, context, cells = (np.ascontiguousarray(values, np.float16) for values in maps)
        vectors = inputs["exposure_cues"], inputs["pose_cues"], inputs["verdicts"]
        score = float((own_features * true_features).sum(1).clip(0, 1).mean())
        samples.append(
            Sample(query, effect, fine, context, *vectors, cells, float(wanted[..., 0].mean()), score, mask.size)
        )
    return samples


def store_samples(data: Path, cache: Path, setting: Setting) -> None:
    store(cache / "samples" / setting.name, lambda: compute(setting, data, cache))


def all_rivals(data: Path, cache: Path) -> list[Rivals]:
    planned = settings(data, cache)
    missing = [setting for setting in planned if not (cache / "samples" / setting.name).exists()]
    for_each("samples", functools.partial(store_samples, data, cache), missing)
    return [Rivals(setting, pickle.loads((cache / "samples" / setting.name).read_bytes())) for setting in planned]
