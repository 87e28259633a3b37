"""The engine's named inputs that the network takes."""

import functools
import hashlib
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from common.arguments import MODELS
from common.engine import cached_features
from common.pairs import Pair
from common.storage import cached, key, load_image
from priqa._training import Embedded

CUE_SIDE, POOLED_SIDE = 128, 32


@functools.lru_cache(maxsize=16)
def embedded(file: Path, cache: Path) -> Embedded:
    return Embedded.from_features(load_image(file), cached_features(file, cache))


def named_inputs(pair: Pair, cache: Path, names: list[str]) -> dict[str, np.ndarray]:
    return embedded(pair.query, cache).inputs(embedded(pair.reference, cache), names)


@functools.cache
def completion() -> tuple[str, onnxruntime.InferenceSession]:
    """The checkout's network, which may be newer than the installed package's, and a name for it."""
    graph, options = (MODELS / "completion.onnx").read_bytes(), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return hashlib.sha256(graph).hexdigest()[:8], onnxruntime.InferenceSession(graph, options)


def upper_row(pair: Pair, cache: Path) -> np.ndarray:
    """The quality map and the best match, as [side, side, 2]."""
    name, session = completion()

    def compute() -> np.ndarray:
        inputs = named_inputs(pair, cache, [declared.name for declared in session.get_inputs()])
        planes = (session.run(None, inputs)[0], inputs["best_match"])
        return np.dstack([cv2.resize(plane[0, 0], (POOLED_SIDE, POOLED_SIDE)) for plane in planes])

    return cached(cache / "upper_rows" / name / key(pair.query, pair.reference), compute)
