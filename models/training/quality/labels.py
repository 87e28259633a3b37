"""Labels a set of images, pairs its queries with references, and has the engine compute their inputs."""

import functools

import numpy as np

from common.engine import embed
from common.image_set import Example, ImageSet
from priqa._training import Embedded

from . import backbone
from .inputs import DEPTH, PLANES, SHAPES, SIDE

# Two clean views whose 16 best matches average less than this show too little of each other.
LEAST_OVERLAP = 0.84
# One damaged query in this many is also paired with its own truth, as a fixed camera's frames are.
FIXED_CAMERA_PERIOD = 7

Arrays = dict[str, np.ndarray]


def cosines(query: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.clip((query * truth).sum(-1), 0, 1)


def choose_references(number: int, example: Example, features: list[np.ndarray]) -> list[int]:
    def overlaps(view: int) -> bool:
        best = (features[example.truth] @ features[view].T).max(1)
        return np.sort(best)[-16:].mean() > LEAST_OVERLAP

    references = [] if example.listed is None else [example.listed]
    references += filter(overlaps, example.views)
    if example.query != example.truth and (number % FIXED_CAMERA_PERIOD == 3 or example.family == "recorded"):
        references.append(example.truth)
    return references


def fine_labels(images: ImageSet, wanted: bool) -> list[np.ndarray]:
    """For each example, the cosines of query and truth at 448x448, or NaN where they are not known."""
    features = functools.cache(lambda index: backbone.features(images.images[index], 448))

    def label(example: Example) -> np.ndarray:
        if example.query == example.truth or not wanted:
            return np.full(4 * SIDE * SIDE, 1 if example.query == example.truth else np.nan)
        return cosines(features(example.query), features(example.truth))

    return list(map(label, images.examples))


def engine_inputs(embedded: list[Embedded], pairs: list[tuple[int, int]]) -> Arrays:
    """`query_*` have a row for each image, and the others one for each pair of query and reference."""
    inputs = [embedded[query].inputs(embedded[reference], SHAPES) for query, reference in pairs]
    textures = np.zeros((len(embedded), *SHAPES["query_texture"][1:]))
    textures[[query for query, _ in pairs]] = [named["query_texture"][0] for named in inputs]
    arrays = {
        "query_features": np.reshape([image.features() for image in embedded], (-1, SIDE, SIDE, DEPTH)),
        "query_texture": textures,
        "planes": np.stack([np.concatenate([named[name][0] for name in PLANES]) for named in inputs]),
        **{name: np.stack([named[name][0] for named in inputs]) for name in ("matched_features", "matched_texture")},
    }
    return {name: array.astype(np.float16) for name, array in arrays.items()}


def label(images: ImageSet, with_fine: bool, with_twins: bool) -> list[Arrays]:
    """The set as the int8 engine sees it and then, `with_twins`, as the f32 engine does. It is empty without pairs."""
    exact = [backbone.features(image, 224) for image in images.images]
    chosen = [
        (example, reference, fine)
        for number, (example, fine) in enumerate(zip(images.examples, fine_labels(images, with_fine), strict=True))
        for reference in choose_references(number, example, exact)
    ]
    if not chosen:
        return []
    coarse = [cosines(exact[example.query], exact[example.truth]) for example, _, _ in chosen]
    labels = {
        "images": np.array([(example.query, reference, example.truth) for example, reference, _ in chosen]),
        "coarse": np.array(coarse, np.float16).reshape(-1, 1, SIDE, SIDE),
        "fine": np.array([fine for _, _, fine in chosen], np.float16).reshape(-1, 1, 2 * SIDE, 2 * SIDE),
        "family": np.array([example.family for example, _, _ in chosen]),
        "listed": np.array([with_fine and reference == example.listed for example, reference, _ in chosen]),
        "split": np.full(len(chosen), images.split),
    }
    pairs = [(example.query, reference) for example, reference, _ in chosen]
    versions = [list(map(embed, images.images))]
    if with_twins:
        versions.append(list(map(Embedded.from_features, images.images, exact)))
    return [labels | engine_inputs(embedded, pairs) for embedded in versions]
