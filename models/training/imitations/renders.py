"""Imitations of whole families of view synthesis, composed from single faults."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from . import faults
from .fields import blend, blobs, blur, coordinates, displace, margin, noise, pseudo_depth, region, threshold


@dataclass
class Subject:
    """The photo to imitate, another view of its scene, and a photo of something else."""

    truth: np.ndarray
    neighbour: np.ndarray
    stranger: np.ndarray


def dense(rng: Generator, subject: Subject) -> np.ndarray:
    """A splat model or radiance field with many views: nearly right, with a few bad spots."""
    level = rng.beta(1.2, 2.5)
    image = faults.flatten_texture(rng, subject.truth, 0.5 * level)
    image = blend(subject.truth, image, rng.uniform(0.4, 1))
    if rng.random() < 0.6:
        image = blend(image, faults.splat(rng, image, 0.3 * level), rng.uniform(0.1, 0.3 + level))
    if rng.random() < 0.5:
        image = faults.wrong_depth(rng, image, 0.15 * level)
    for _ in range(rng.integers(0, 3)):
        fault = (faults.splat, faults.splat, faults.soften, faults.streak)[rng.integers(4)]
        mask = region(rng, image, rng.uniform(0.03, 0.15 + 0.4 * level))
        image = blend(image, fault(rng, image, rng.uniform(0.1, 0.4 + 0.6 * level)), mask)
    if rng.random() < 0.35:
        image = faults.floaters(rng, image, level * rng.random())
    return faults.tint(rng, image, 0.4 * rng.random())


def sparse(rng: Generator, subject: Subject) -> np.ndarray:
    """A model with a few views: wrong depth, ghosts, blur and holes."""
    level = rng.beta(1.3, 2)
    image = subject.truth
    if rng.random() < 0.25:
        image = faults.reproject(rng, image, subject.neighbour)
    if rng.random() < 0.6:
        image = faults.drift(rng, image, level * rng.random())
    options = [faults.ghost, faults.wrong_depth, faults.streak, faults.soften]
    options += [faults.flatten_texture, faults.splat]
    for index in rng.choice(6, rng.integers(1, 4), False, [0.24, 0.2, 0.16, 0.2, 0.12, 0.08]):
        damaged = options[index](rng, image, level * rng.uniform(0.4, 1.1))
        whole = rng.random() < 0.6
        image = damaged if whole else blend(image, damaged, region(rng, image, rng.uniform(0.2, 0.7)))
    if rng.random() < 0.45:
        image = faults.hole(rng, image, rng.uniform(0.1, 0.5) + level / 2)
    if rng.random() < 0.15:
        image = faults.floaters(rng, image, level)
    return faults.tint(rng, faults.soften(rng, image, 0.35 * level), rng.random())


def generative(rng: Generator, subject: Subject) -> np.ndarray:
    """A generator: sharp and plausible, with invented detail and a drifting pose."""
    level = rng.beta(2, 2.5)
    image = faults.drift(rng, subject.truth, rng.uniform(0.2, 1.4))
    if rng.random() < 0.55:
        donor = (subject.truth, subject.neighbour, subject.stranger)[rng.integers(3)]
        image = faults.invent(rng, image, donor, level * rng.random())
    image = faults.wobble(rng, image, level * rng.uniform(0.3, 1.1))
    if rng.random() < 0.65:
        donor = subject.neighbour if rng.random() < 0.7 else subject.stranger
        mask = rng.uniform(0.3, 1) if rng.random() < 0.5 else region(rng, image, rng.uniform(0.2, 0.8))
        image = blend(image, faults.quilt(rng, image, donor, level * rng.uniform(0.3, 1.3)), mask)
    if rng.random() < 0.7:
        image = faults.flatten_texture(rng, image, 0.6 * level * rng.random())
    if rng.random() < 0.5:
        image = blend(image, blur(image, len(image) / 200), -rng.uniform(0, 0.8))
    return faults.tint(rng, image, rng.random())


def on_black(rng: Generator, subject: Subject) -> np.ndarray:
    """An object model: the faults stay on the object, whose outline is also wrong."""
    level = rng.beta(1.5, 1.8)
    side = len(subject.truth)
    image = displace(subject.truth, noise(rng, side, rng.uniform(4, 9), 2) * side * 0.025 * level)
    image = faults.wobble(rng, faults.drift(rng, image, 0.5 * rng.random()), level * rng.random())
    outline = blur((image.max(-1) > 8).astype(np.float32), side * rng.uniform(0.003, 0.008))
    if rng.random() < 0.6:
        donor = subject.neighbour if rng.random() < 0.5 else subject.stranger
        image = blend(image, faults.quilt(rng, image, donor, level + 0.2), rng.uniform(0.5, 1))
    if rng.random() < 0.3:
        image = faults.invent(rng, image, subject.stranger, level)
    if rng.random() < 0.7:
        image = faults.flatten_texture(rng, image, 1.5 * level * rng.random())
    image = faults.tint(rng, image, 2 * level) * outline[..., None]
    if rng.random() < 0.2:
        image = image * (1 - blobs(rng, image, 0.2 * level))
    if rng.random() < 0.45:
        fault = (faults.soften, faults.streak, faults.ghost)[rng.integers(3)]
        image = faults.soften(rng, fault(rng, image, level), level)
    return image


def reimagine(rng: Generator, scene: np.ndarray, stranger: np.ndarray) -> np.ndarray:
    """The scene as a good generator remembers it: the same layout, with other details."""
    level = rng.beta(1.5, 2)
    image = faults.reshape_things(rng, scene, stranger, int(rng.integers(1, 3 + int(10 * level))))
    image = faults.wobble(rng, image, 0.4 * level * rng.random())
    if rng.random() < 0.4:
        rebuilt = faults.quilt(rng, image, scene, level * rng.random())
        image = blend(image, rebuilt, region(rng, image, rng.uniform(0.2, 0.9)))
    if rng.random() < 0.35:
        image = faults.invent(rng, image, scene, level * rng.random())
    if rng.random() < 0.5:
        image = faults.flatten_texture(rng, image, 0.3 * rng.random())
    # Other fine texture: the same detail, taken from a few pixels away.
    detail = image - blur(image, rng.uniform(1, 3))
    faint = np.exp(-blur((detail**2).mean(-1), 4).clip(0) / rng.uniform(20, 200))[..., None]
    image = image + faint * (displace(detail, 3 * noise(rng, len(image), 12, 2)) - detail)
    return faults.tint(rng, image, 0.5 * rng.random())


def redraw(rng: Generator, view: np.ndarray, stranger: np.ndarray) -> np.ndarray:
    """A convincing generated view: as sharp as a photo, with other details, from a slightly wrong pose."""
    image = reimagine(rng, view, stranger) if rng.random() < 0.45 else faults.tint(rng, view, 0.5 * rng.random())
    image = faults.wobble(rng, image, 0.25 * rng.random())
    if rng.random() < 0.4:
        image = blend(image, faults.quilt(rng, image, view, 0.5 * rng.random()), rng.uniform(0.3, 0.9))
    if rng.random() < 0.3:
        unseen = margin(rng, image, rng.uniform(0.05, 0.3))
        image = blend(image, faults.reshape_things(rng, image, stranger, 25), unseen)
    image = faults.drift(rng, image, rng.uniform(0.15, 1))
    return blend(image, blur(image, len(image) / 256), -rng.uniform(0, 0.6))


def redraw_object(rng: Generator, view: np.ndarray, stranger: np.ndarray) -> np.ndarray:
    """A generated object: its own shape, paint and place, on clean black."""
    side, level = len(view), rng.beta(1.5, 1.8)
    bend = noise(rng, side, rng.uniform(3, 8), 2) * side * 0.035 * level
    bend += rng.normal(0, 0.025 * level * side, 2) + (coordinates(side) - side / 2) * rng.normal(0, 0.1 * level)
    bent = displace(view, bend)
    image = faults.wobble(rng, reimagine(rng, bent, stranger), 0.5 * level)
    if rng.random() < 0.5:
        image = faults.flatten_texture(rng, image, level * rng.random())
    outline = blur((bent.max(-1) > 12).astype(np.float32), side * 0.004)
    return faults.tint(rng, image, 2 * level) * outline[..., None]


def extrapolate(rng: Generator, subject: Subject, unseen: np.ndarray) -> np.ndarray:
    """A model that fails most where `unseen`, a field of unit variance, is high."""
    side = len(subject.truth)
    level = rng.beta(1.3, 1.8)
    image = subject.truth
    if rng.random() < 0.3:
        image = faults.wobble(rng, faults.drift(rng, image, 0.5 * rng.random()), 0.3 * level)
    mild = (faults.flatten_texture, faults.splat, faults.ghost, faults.wrong_depth)[rng.integers(4)]
    image = blend(image, mild(rng, image, 0.35 * level), rng.uniform(0.3, 1))
    options = [faults.splat, faults.splat, faults.soften, faults.streak, faults.ghost]
    options += [faults.flatten_texture, faults.wobble]
    for _ in range(rng.integers(1, 4)):
        field = unseen + 0.5 * noise(rng, side, rng.uniform(3, 10)) + 0.3 * pseudo_depth(rng, image)
        mask = threshold(field, rng.uniform(0.04, 0.15 + 0.4 * level), rng.uniform(0.3, 2))
        strength, choice = rng.uniform(0.15, 0.5) + 0.5 * level, rng.random()
        if choice < 0.65:
            damaged = options[rng.integers(len(options))](rng, image, strength)
        elif choice < 0.8:
            damaged = faults.floaters(rng, faults.floaters(rng, image, strength), strength)
        elif choice < 0.9:
            damaged = faults.quilt(rng, image, subject.neighbour, strength)
        else:
            damaged = displace(image, noise(rng, side, 4, 2) * side * 0.08 * strength)
        image = blend(image, damaged, mask)
    return faults.tint(rng, image, 0.4 * rng.random())


def misplaced(rng: Generator, subject: Subject) -> np.ndarray:
    image = faults.swap_parts(rng, subject.truth)
    return faults.swap_parts(rng, image) if rng.random() < 0.25 else image


def shuffled(rng: Generator, subject: Subject) -> np.ndarray:
    return faults.shuffle_tiles(rng, subject.truth)


def patched(rng: Generator, subject: Subject) -> np.ndarray:
    image = faults.spoil_patch(rng, subject.truth, subject.stranger)
    return faults.spoil_patch(rng, image, subject.stranger) if rng.random() < 0.2 else image


def mirrored(rng: Generator, subject: Subject) -> np.ndarray:
    """An image with a wrong axis convention: this view or the other one, mirrored or upside down."""
    axes = [(1,), (0,), (0, 1)][rng.choice(3, p=[0.75, 0.17, 0.08])]
    return np.flip(subject.truth if rng.random() < 0.6 else subject.neighbour, axes).copy()


def recorded(rng: Generator, subject: Subject) -> np.ndarray:
    """The same view a moment later: other light, and the sensor's noise."""
    exposed = subject.truth * np.exp(rng.normal(-0.1, 0.25)) * rng.normal(1, 0.06, 3)
    return (exposed + rng.normal(0, rng.uniform(0.5, 6), exposed.shape)).astype(np.float32)


def ruined(rng: Generator, subject: Subject) -> np.ndarray:
    image = faults.ruin(rng, subject.truth, subject.stranger)
    if rng.random() < 0.3:
        return blend(subject.truth, image, region(rng, image, rng.uniform(0.05, 0.5)))
    return image


FAMILIES: dict[str, Callable[[Generator, Subject], np.ndarray]] = {
    family.__name__: family
    for family in (dense, sparse, generative, on_black, misplaced, shuffled, patched, mirrored, recorded, ruined)
}
