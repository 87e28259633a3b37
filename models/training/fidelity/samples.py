"""Turns pairs into the network's inputs and targets, and keeps them on disk.

A planted sample takes its alignment and quality map from the pair without the fault. That spares a run of the
backbone, and teaches the network that a good quality map does not rule a fault out.
"""

import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator
from PIL import Image

from . import pairs, planting
from .engine import CUE_SIDE, Engine
from .pairs import Pair
from .ssim import shrink, ssim

T = TypeVar("T")

LARGE = 1008
# Planted samples for training, from the truths of large renders, from the scenes, and from the other truths.
PLANTED = (260, 900, 240)
PLANTED_KINDS = {"local": 0.56, "whole": 0.22, "both": 0.08, "none": 0.14}
COPIES, WORSENED_SHARE = 90, 0.5
CHECKED_KINDS = ("blurred_patch", "floaters", "hazy_patch")


class Recipe(NamedTuple):
    """`kind` is `plain` for the pair as it is, and otherwise what `planting.plant` takes."""

    pair: Pair
    kind: str
    serial: int = 0


class Sample(NamedTuple):
    """Arrays are f16, with channels last. Those of the fine grid hold every other cell if the sample is for training."""

    recipe: Recipe
    pixel_cues: np.ndarray
    pooled_cues: np.ndarray
    target: np.ndarray
    planted: np.ndarray
    # SSIM against the warped reference needs no training.
    baseline: np.ndarray


def cached(path: Path, compute: Callable[[], T]) -> T:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(compute()))
        path.with_suffix(".part").rename(path)
    return pickle.loads(path.read_bytes())


def key(*parts: object) -> str:
    """A name that does not depend on where the data lies."""
    text = "-".join("_".join(part.parts[-3:]) if isinstance(part, Path) else str(part) for part in parts)
    return text.replace(".", "_")


def load(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def is_large(pair: Pair) -> bool:
    return pair.truth.name.startswith("large_")


def recipes(data: Path) -> list[Recipe]:
    rng = np.random.default_rng(0)
    renders, truths, neighbours = pairs.renders(data), pairs.truths(data), pairs.neighbours(data)
    found = [Recipe(pair, "plain") for pair in renders + truths]
    found += [Recipe(pair, ("blurred", "hazy")[rng.integers(2)]) for pair in renders if rng.random() < WORSENED_SHARE]

    large = [pair for pair in truths if is_large(pair)]
    large += [pair._replace(query=pair.reference, truth=pair.reference, reference=pair.truth) for pair in large]
    sources = (large, neighbours, [pair for pair in truths if not is_large(pair)])
    drawn = []
    for source, count in zip(sources, PLANTED, strict=True):
        allowed = [pair for pair in source if pair.split != "check"]
        drawn += [allowed[index % len(allowed)] for index in rng.permutation(max(count, len(allowed)))[:count]]
    drawn += [drawn[index]._replace(reference=drawn[index].query) for index in rng.permutation(len(drawn))[:COPIES]]
    kinds = rng.choice(list(PLANTED_KINDS), len(drawn), p=list(PLANTED_KINDS.values()))
    found += [Recipe(pair, str(kind), serial) for serial, (pair, kind) in enumerate(zip(drawn, kinds, strict=True))]

    unseen = [pair for pair in large if pair.split != "train" and not pair.scene.startswith("replica")]
    unseen += [pair for pair in neighbours if pair.split != "train"][::8]
    return found + [Recipe(pair, kind) for pair in unseen for kind in CHECKED_KINDS]


def varied(rng: Generator, photo: np.ndarray, reference: np.ndarray, same: bool) -> tuple[np.ndarray, np.ndarray]:
    """A photo and its reference at another size, and the reference from another camera. None of it is a fault."""
    draw, side = rng.random(), max(photo.shape)
    if 400 < side < 700 and draw < 0.3:
        # Most photos at hand are small. Enlarged, they pass for soft ones once they have a sensor's noise.
        grain = rng.uniform(0, 2.5)
        photo, reference = (planting.resized(image, LARGE / side) for image in (photo, reference))
        photo, reference = (
            planting.to_bytes(image + grain * rng.standard_normal((*image.shape[:2], 1), np.float32))
            for image in (photo, reference)
        )
    elif 400 < side < 700 and draw < 0.5:
        scale = rng.uniform(0.4, 0.85)
        photo, reference = (planting.resized(image, scale) for image in (photo, reference))
    if same and rng.random() < 0.6:
        return photo, photo
    if rng.random() < 0.4:
        reference = planting.exposed(rng, reference)
    if rng.random() < 0.15:
        reference = planting.resized(reference, planting.log_uniform(rng, 0.5, 1.5))
    return photo, planting.compressed(rng, reference)


class Samples:
    def __init__(self, engine: Engine, cache: Path) -> None:
        self.engine, self.cache = engine, cache

    def upper_row(self, pair: Pair) -> dict[str, np.ndarray]:
        """It is kept under the name of the completion network, so a new one costs no pixel cues."""
        path = self.cache / self.engine.name / key(pair.query, pair.reference)
        return cached(path, lambda: self.engine.upper_row(pair.query, pair.reference))

    def sample(self, recipe: Recipe) -> Sample:
        name = key(recipe.pair.query, recipe.pair.reference, recipe.kind, recipe.serial)
        return Sample(recipe, *cached(self.cache / "samples" / name, lambda: self.compute(recipe, name)))

    def compute(self, recipe: Recipe, name: str) -> list[np.ndarray]:
        (pair, kind, _), rng = recipe, np.random.default_rng(zlib.crc32(name.encode()))
        query, reference = load(pair.query), load(pair.reference)
        if pair.group != "clean":
            truth = np.asarray(Image.open(pair.truth).convert("RGB").resize(query.shape[1::-1]))
        elif kind in PLANTED_KINDS:
            query, reference = varied(rng, query, reference, pair.query == pair.reference)
        if pair.group == "clean":
            truth = query
        mask = np.zeros((CUE_SIDE, CUE_SIDE), np.float32)
        if kind not in ("plain", "none"):
            faulty, mask = planting.plant(rng, query.astype(np.float32), kind)
            query = planting.to_bytes(faulty)
        target = np.ones_like(mask) if query is truth else ssim(query, truth)
        if kind in PLANTED_KINDS and query is not reference:
            query = planting.compressed(rng, query)

        cues, pooled = self.engine.pixel_cues(query, reference, self.upper_row(pair)["alignment_grid"])
        whole = kind in CHECKED_KINDS or (kind == "plain" and pair.split != "train")
        step = 1 if whole else 2
        fine = [cues.transpose(1, 2, 0), shrink(target, CUE_SIDE), shrink(mask, CUE_SIDE), warped_ssim(cues)]
        cues, target, mask, baseline = (values[::step, ::step] for values in fine)
        return [np.ascontiguousarray(values, np.float16) for values in (cues, pooled.transpose(1, 2, 0), target, mask, baseline)]


def warped_ssim(cues: np.ndarray) -> np.ndarray:
    """SSIM of luma against the warped reference, and its mean where the reference shows nothing."""
    inside, structure, luminance = cues[10], cues[11], cues[25]
    measured = structure * (1 - (luminance / np.maximum(inside, 1e-3)) ** 2)
    return (measured + (1 - inside) * measured.sum() / max(inside.sum(), 1)).clip(0, 1)
