"""Sets of images from real renders and their true photos."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from common.image_set import Example, ImageSet
from common.pairs import Pair, truths
from common.storage import load_image
from imitations.fields import to_bytes
from imitations.renders import FAMILIES, Subject

from .backbone import squash

# The faults that are planted in true photos, and how many of them in each.
PLANTED_SHARES = {
    "patched": 0.26,
    "misplaced": 0.18,
    "shuffled": 0.05,
    "mirrored": 0.24,
    "ruined": 0.2,
    "recorded": 0.07,
}
PLANTED_PER_TRUTH = 2


def photos_of(pairs: list[Pair]) -> list[Path]:
    return sorted({photo for pair in pairs for photo in (pair.truth, pair.reference)})


def real_set(rng: Generator, pairs: list[Pair]) -> ImageSet:
    """One scene's renders, and its photos as queries without fault. Each gets one more view than is listed."""
    photos = photos_of(pairs)
    files = photos + [pair.query for pair in pairs]
    # Rivals share their further view, so that they can be compared against it too.
    further = {photo: int(rng.integers(len(photos))) for photo in photos}

    def example(pair: Pair) -> Example:
        query, truth, reference = map(files.index, (pair.query, pair.truth, pair.reference))
        return Example(query, truth, f"real_{pair.group}", list({further[pair.truth]} - {truth, reference}), reference)

    return ImageSet(pairs[0].split, list(map(load_image, files)), list(map(example, pairs + truths(pairs))))


def varied_set(rng: Generator, pairs: list[Pair]) -> ImageSet:
    """The same scene under another framing and in other colours, so that the network cannot learn it by heart."""
    original = real_set(rng, pairs)
    widest_zoom = 2.2 if max(original.images[0].shape) > 600 else 1.35
    zoom, mirrored = widest_zoom ** rng.random(), rng.random() < 0.75
    channels = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)
    gamma, gains = np.exp(rng.normal(0, 0.15)), rng.normal(1, 0.06, 3)
    # Views are framed a little apart, and a render exactly as its true photo is.
    corners = (rng.random(2) + rng.normal(0, 0.2, (len(original.images), 2))).clip(0, 1) * (1 - 1 / zoom)
    for example in original.examples:
        corners[example.query] = corners[example.truth]

    def varied(image: np.ndarray, corner: np.ndarray) -> np.ndarray:
        (top, left), (bottom, right) = (np.rint(at * image.shape[:2]).astype(int) for at in (corner, corner + 1 / zoom))
        framed = squash(image[top:bottom, left:right], 224)[:, :: -1 if mirrored else 1, channels]
        return to_bytes(255 * (framed / 255) ** gamma * gains)

    return ImageSet(original.split, list(map(varied, original.images, corners)), original.examples)


def planted_set(rng: Generator, pairs: list[Pair], strangers: list[Path]) -> ImageSet:
    """Faults that published methods do not make, planted in a scene's true photos."""
    photos = photos_of(pairs)
    images, examples = [squash(load_image(photo), 224) for photo in photos], []
    for truth, reference in {photos.index(pair.truth): photos.index(pair.reference) for pair in pairs}.items():
        stranger = squash(load_image(strangers[rng.integers(len(strangers))]), 224)
        subject = Subject(*(image.astype(np.float32) for image in (images[truth], images[reference], stranger)))
        examples.append(Example(truth, truth, "clean", [reference]))
        for family in rng.choice(list(PLANTED_SHARES), PLANTED_PER_TRUTH, False, list(PLANTED_SHARES.values())):
            examples.append(Example(len(images), truth, str(family), [reference]))
            images.append(to_bytes(FAMILIES[family](rng, subject)))
    return ImageSet(pairs[0].split, images, examples)
