"""Turns pairs into the network's inputs and targets, and keeps them on disk.

A planted sample takes its alignment and quality map from the pair without the fault. That spares a run of the
backbone, and teaches the network that a good quality map does not rule a fault out.
"""

import functools
import pickle
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from common import pairs
from common.pairs import Pair
from common.storage import key, load_image, store
from common.workers import for_each
from priqa._training import pixel_inputs
from splatting import fits

from . import planting
from .inputs import CUE_SIDE, named_inputs
from .ssim import shrink, ssim

LARGE = 1008
# Planted samples of each round, from the truths of large renders, from the scenes, and from the other truths.
PLANTED, ROUNDS = (260, 900, 240), 3
PLANTED_KINDS = {"local": 0.56, "whole": 0.22, "both": 0.08, "none": 0.14}
COPIES, WORSENED_SHARE = 90, 0.5
CHECKED_KINDS = ("blurred_patch", "floaters", "hazy_patch")


class Recipe(NamedTuple):
    """`kind` is `plain` for the pair as it is, and otherwise what `planting.plant` takes."""

    pair: Pair
    kind: str
    serial: int = 0

    def name(self) -> str:
        return key(self.pair.query, self.pair.reference, self.kind, self.serial)


class Sample(NamedTuple):
    """Arrays are f16, with channels last. Those of the fine grid hold every other cell if the sample is for training."""

    recipe: Recipe
    pixel_cues: np.ndarray
    pooled_cues: np.ndarray
    target: np.ndarray
    planted: np.ndarray
    # SSIM against the warped reference needs no training.
    baseline: np.ndarray


def is_large(pair: Pair) -> bool:
    return pair.truth.name.startswith("large_")


def draw_planted(rng: Generator, sources: tuple[list[Pair], ...]) -> list[tuple[Pair, str]]:
    drawn = []
    for source, count in zip(sources, PLANTED, strict=True):
        allowed = [pair for pair in source if pair.split != "check"]
        drawn += [allowed[index % len(allowed)] for index in rng.permutation(max(count, len(allowed)))[:count]]
    drawn += [drawn[index]._replace(reference=drawn[index].query) for index in rng.permutation(len(drawn))[:COPIES]]
    kinds = rng.choice(list(PLANTED_KINDS), len(drawn), p=list(PLANTED_KINDS.values()))
    return list(zip(drawn, map(str, kinds), strict=True))


def recipes(data: Path, cache: Path) -> list[Recipe]:
    rng = np.random.default_rng(0)
    renders = pairs.renders(data / "real") + fits.renders(data, cache)
    truths, neighbours = pairs.truths(renders), pairs.neighbours(data)
    found = [Recipe(pair, "plain") for pair in renders + truths]
    found += [Recipe(pair, ("blurred", "hazy")[rng.integers(2)]) for pair in renders if rng.random() < WORSENED_SHARE]

    large = [pair for pair in truths if is_large(pair)]
    large += [pair._replace(query=pair.reference, truth=pair.reference, reference=pair.truth) for pair in large]
    sources = (large, neighbours, [pair for pair in truths if not is_large(pair)])
    planted = [entry for _ in range(ROUNDS) for entry in draw_planted(rng, sources)]
    found += [Recipe(pair, kind, serial) for serial, (pair, kind) in enumerate(planted)]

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


def compute(recipe: Recipe, cache: Path) -> list[np.ndarray]:
    (pair, kind, _), rng = recipe, np.random.default_rng(zlib.crc32(recipe.name().encode()))
    query, reference = load_image(pair.query), load_image(pair.reference)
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

    inputs = pixel_inputs(query, reference, named_inputs(pair, cache, ["alignment_grid"])["alignment_grid"])
    cues, pooled = inputs["pixel_cues"][0], inputs["pooled_cues"][0]
    whole = kind in CHECKED_KINDS or (kind == "plain" and pair.split != "train")
    step = 1 if whole else 2
    fine = [cues.transpose(1, 2, 0), shrink(target, CUE_SIDE), shrink(mask, CUE_SIDE), warped_ssim(cues)]
    cues, target, mask, baseline = (values[::step, ::step] for values in fine)
    return [
        np.ascontiguousarray(values, np.float16) for values in (cues, pooled.transpose(1, 2, 0), target, mask, baseline)
    ]


def warped_ssim(cues: np.ndarray) -> np.ndarray:
    """SSIM of luma against the warped reference, and its mean where the reference shows nothing."""
    inside, structure, luminance = cues[10], cues[11], cues[25]
    measured = structure * (1 - (luminance / np.maximum(inside, 1e-3)) ** 2)
    return (measured + (1 - inside) * measured.sum() / max(inside.sum(), 1)).clip(0, 1)


def store_sample(cache: Path, recipe: Recipe) -> None:
    store(cache / "samples" / recipe.name(), lambda: compute(recipe, cache))


def samples(data: Path, cache: Path) -> list[Sample]:
    planned = recipes(data, cache)
    missing = [recipe for recipe in planned if not (cache / "samples" / recipe.name()).exists()]
    # In the order of their files, most find their embeddings in memory.
    for_each("samples", functools.partial(store_sample, cache), sorted(missing))
    return [Sample(recipe, *pickle.loads((cache / "samples" / recipe.name()).read_bytes())) for recipe in planned]
