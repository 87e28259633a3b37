"""Labels the generated sets on all cores, and caches each set in a file."""

import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from backbone import Backbone, squash
from sets import generate, planned_sets
from storage import save_atomically, set_path
from threadpoolctl import threadpool_limits

# Labels at 448 cost six times as much, so only one set in this many has them. That set
# is labelled in f32 and the others in int8, which also shows the network both precisions.
FINE_LABEL_PERIOD = 10


def use_one_thread() -> None:
    """Keeps the order of sums, and so the result, the same from run to run."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    threadpool_limits(1)


@functools.cache
def backbones(cache: Path) -> tuple[Backbone, Backbone, Backbone]:
    return Backbone(224, cache, int8=True), Backbone(224, cache, int8=False), Backbone(448, cache, int8=False)


def cosine_maps(features: np.ndarray, examples: list[tuple[int, int]]) -> np.ndarray:
    queries, truths = features.astype(np.float32)[np.array(examples).T]
    return np.clip((queries * truths).sum(-1), 0, 1).astype(np.float16)


def label_set(train: Path, cache: Path, planned: tuple[str, int]) -> str:
    kind, index = planned
    quick, exact, fine = backbones(cache)
    thorough = index % FINE_LABEL_PERIOD == 0
    coarse = exact if thorough else quick
    generated = generate(kind, index, train, cache, coarse)
    images, examples = generated.images, generated.examples
    features = np.stack([coarse(image) for image in images])
    arrays = {
        "source": np.array(generated.source.name),
        "pixels": np.stack([squash(image, 224) for image in images]),
        "features": features,
        "examples": np.array(examples),
        "families": np.array(generated.families),
        "coarse": cosine_maps(features, examples),
    }
    if thorough:
        arrays["fine"] = cosine_maps(np.stack([fine(image) for image in images]), examples)
    path = set_path(cache, kind, index)
    save_atomically(path, arrays)
    return path.stem


def label_missing_sets(train: Path, cache: Path) -> None:
    missing = [planned for planned in planned_sets() if not set_path(cache, *planned).exists()]
    if not missing:
        return
    # This writes the graphs once, before the workers need them.
    backbones(cache)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), initializer=use_one_thread) as pool:
        for name in pool.map(functools.partial(label_set, train, cache), missing):
            print(f"labelled {name}", flush=True)
