"""The engine whose inputs the networks learn from: the `priqa` package, built from this checkout."""

import functools
from pathlib import Path

import numpy as np

import priqa
from priqa._training import Embedded

from .storage import cached, key, load_image


@functools.cache
def engine() -> priqa.Engine:
    return priqa.Engine(threads=1, precision="int8", fast=True)


def embed(image: np.ndarray) -> Embedded:
    return Embedded(engine(), image)


def cached_features(file: Path, cache: Path) -> np.ndarray:
    return cached(cache / "features" / key(file), lambda: embed(load_image(file)).features())
