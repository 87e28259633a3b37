"""The engine whose inputs the networks learn from: the `priqa` package, built from this checkout."""

import functools

import numpy as np

import priqa
from priqa._training import Embedded


@functools.cache
def engine() -> priqa.Engine:
    return priqa.Engine(threads=1, precision="int8", fast=True)


def embed(image: np.ndarray) -> Embedded:
    return Embedded(engine(), image)
