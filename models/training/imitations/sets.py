"""Generates sets of clean views and imitated renders of them. A set depends only on its kind and its number."""

import zlib
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from common.image_set import Example, ImageSet
from common.pairs import split_of

from . import views
from .fields import blur, displace, jpeg, noise, resize, to_bytes
from .renders import FAMILIES, Subject, extrapolate, redraw, redraw_object, reimagine
from .views import VIEWS

VERSIONS = 3
RENDERS_PER_VIEW = 3
SCENE_FAMILIES = {"dense": 0.24, "sparse": 0.36, "generative": 0.3, "misplaced": 0.07, "ruined": 0.03}
EDIT_FAMILIES = {"patched": 0.4, "misplaced": 0.2, "shuffled": 0.08, "mirrored": 0.15, "dense": 0.17}
FAMILY_SHARES = {"scene": SCENE_FAMILIES, "photo": SCENE_FAMILIES, "object": {"on_black": 1.0}, "edited": EDIT_FAMILIES}

SETS = {"scene": 50, "photo": 25, "object": 50, "versions": 35, "extrapolated": 30, "redrawn": 70, "edited": 40}

# From an RGB8 image to its unit features, [patches, 384].
Features = Callable[[np.ndarray], np.ndarray]


def in_runs(source: Path, images: list[np.ndarray], pairs: list[tuple[int, int]], families: list[str]) -> ImageSet:
    """A set from (query, truth) pairs, where each truth is in a run of `VIEWS` images that are its references."""
    examples = []
    for (query, truth), family in zip(pairs, families, strict=True):
        run = range(truth - truth % VIEWS, truth - truth % VIEWS + VIEWS)
        examples.append(Example(query, truth, family, [view for view in run if view != truth]))
    return ImageSet(split_of(source.name), list(map(to_bytes, images)), examples)


def pick_scene(rng: Generator, train: Path) -> Path:
    scenes = sorted(train.glob("scenes/*"))
    weights = np.array([min(len(list(scene.iterdir())), 14.0) for scene in scenes])
    weights *= [0.4 if scene.name in views.AERIAL_SCENES else 1 for scene in scenes]
    return scenes[rng.choice(len(scenes), p=weights / weights.sum())]


def clean_views(rng: Generator, kind: str, train: Path) -> tuple[Path, list[np.ndarray]]:
    photos = sorted(train.glob("photos/*/*"))
    side = 448 if kind != "object" and rng.random() < 0.35 else 256
    if kind == "scene":
        scene = pick_scene(rng, train)
        return scene, views.real_views(rng, scene, side)
    if kind == "edited" and rng.random() < 0.7:
        scene = pick_scene(rng, train)
        return scene, (views.far_views if rng.random() < 0.5 else views.real_views)(rng, scene, side)
    if kind != "object":
        photo = photos[rng.integers(len(photos))]
        return photo, views.simulated_views(rng, photo, side)
    if rng.random() < 0.25:
        scene = train / "scenes" / rng.choice(views.OBJECT_SCENES)
        return scene, [views.cut_out(view) for view in views.real_views(rng, scene, side)]
    photo = views.most_object_like([photos[i] for i in rng.integers(len(photos), size=4)])
    return photo, views.object_views(rng, photo, side)


def pick_stranger(rng: Generator, train: Path, side: int) -> np.ndarray:
    photos = sorted(train.glob("photos/*/*"))
    return resize(views.load(photos[rng.integers(len(photos))]), side)


def rendered_set(rng: Generator, kind: str, train: Path) -> ImageSet:
    """Clean views, then imitated renders of each."""
    source, clean = clean_views(rng, kind, train)
    images = views.photograph(rng, clean)
    truths, families = list(range(VIEWS)), ["clean"] * VIEWS
    stranger = pick_stranger(rng, train, len(images[0]))
    shares = FAMILY_SHARES[kind]
    for view in range(VIEWS):
        subject = Subject(images[view], images[(view + 1) % VIEWS], stranger)
        for family in rng.choice(list(shares), RENDERS_PER_VIEW, p=list(shares.values())):
            images.append(jpeg(FAMILIES[family](rng, subject), int(rng.integers(80, 98))))
            truths.append(view)
            families.append(str(family))
    return in_runs(source, images, list(enumerate(truths)), families)


def versions_set(rng: Generator, train: Path) -> ImageSet:
    """Views of several versions of one scene, where each version is in turn the true one.

    A query's looks then say nothing about its quality; only the reference can tell.
    """
    photos, on_black = sorted(train.glob("photos/*/*")), rng.random() < 0.2
    if on_black:
        source = views.most_object_like([photos[i] for i in rng.integers(len(photos), size=4)])
        scene = resize(views.load(source), 384)
    elif rng.random() < 0.35:
        source = pick_scene(rng, train)
        scene = views.real_views(rng, source, 384)[0]
    else:
        source = photos[rng.integers(len(photos))]
        scene = resize(views.load(source), 384)
    scene = views.cut_out(scene) if on_black else scene
    stranger = pick_stranger(rng, train, 384)
    versions = [scene] + [reimagine(rng, scene, stranger) for _ in range(VERSIONS - 1)]
    if on_black:
        outline = (scene.max(-1) > 4).astype(np.float32)
        outlines = [displace(outline, 4 * noise(rng, 384, 7, 2)) for _ in versions[1:]]
        versions[1:] = [v * blur(o, 1.5)[..., None] for v, o in zip(versions[1:], outlines, strict=True)]
    border = cv2.BORDER_CONSTANT if on_black else cv2.BORDER_REFLECT
    images = views.photograph(rng, views.views_of_versions(rng, versions, border, 256))
    examples = [(q, t) for q in range(len(images)) for t in range(q % VIEWS, len(images), VIEWS)]
    families = ["clean" if query == truth else "reimagined" for query, truth in examples]
    return in_runs(source, images, examples, families)


def redrawn_set(rng: Generator, train: Path) -> ImageSet:
    """Clean views and convincing imitations of them, where each is also the truth for the other.

    Unlike versions, these have real parallax, which would otherwise pass for proof of a real photo.
    """
    choice = rng.random()
    if choice < 0.55:
        source = train / "scenes" / rng.choice(views.SLOW_SCENES)
        clean = views.near_views(rng, source, 256)
    else:
        source, clean = clean_views(rng, "photo" if choice < 0.75 else "object", train)
    images = views.photograph(rng, clean)
    stranger = pick_stranger(rng, train, len(images[0]))
    imitate, family = (redraw, "redrawn") if choice < 0.75 else (redraw_object, "redrawn_object")
    images += [jpeg(imitate(rng, view, stranger), int(rng.integers(80, 98))) for view in images * (VERSIONS - 1)]
    imitations = [(index, index % VIEWS) for index in range(VIEWS, len(images))]
    examples = [(view, view) for view in range(VIEWS)] + imitations + [pair[::-1] for pair in imitations]
    families = ["clean" if query == truth else family for query, truth in examples]
    return in_runs(source, images, examples, families)


def extrapolated_set(rng: Generator, train: Path, features_of: Features) -> ImageSet:
    """Clean views, then renders that are worst where the other views show least."""
    side = 384 if rng.random() < 0.65 else 256
    if rng.random() < 0.55:
        source = pick_scene(rng, train)
        clean = views.real_views(rng, source, side)
    else:
        photos = sorted(train.glob("photos/*/*"))
        source = photos[rng.integers(len(photos))]
        clean = views.simulated_views(rng, source, side)
    images = views.photograph(rng, clean)
    features = [features_of(to_bytes(image)).astype(np.float32) for image in images]
    truths = list(range(VIEWS)) + [view for view in range(VIEWS) for _ in range(RENDERS_PER_VIEW)]
    for view in truths[VIEWS:]:
        others = [other for other in range(VIEWS) if other != view]
        best = np.mean([(features[view] @ features[other].T).max(1) for other in others], 0)
        seen = resize(blur(best.reshape(16, 16), 1.3), side)[..., None]
        subject = Subject(images[view], images[others[0]], images[others[1]])
        render = extrapolate(rng, subject, (seen.mean() - seen) / (seen.std() + 1e-6))
        images.append(jpeg(render, int(rng.integers(80, 98))))
    families = ["clean"] * VIEWS + ["extrapolated"] * (len(truths) - VIEWS)
    return in_runs(source, images, list(enumerate(truths)), families)


def generate(kind: str, index: int, train: Path, features_of: Features) -> ImageSet:
    rng = np.random.default_rng([zlib.crc32(kind.encode()), index])
    if kind == "extrapolated":
        return extrapolated_set(rng, train, features_of)
    if kind == "redrawn":
        return redrawn_set(rng, train)
    return versions_set(rng, train) if kind == "versions" else rendered_set(rng, kind, train)
