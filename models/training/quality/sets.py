"""Decides which sets of images there are, and labels those that the cache lacks."""

import collections
import functools
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from common import pairs
from common.image_set import ImageSet
from common.pairs import Pair
from common.storage import store
from common.workers import for_each
from imitations import sets as imitations
from splatting import fits

from . import backbone, real
from .labels import label

# How many varied copies a scene has. Scenes with dense renders are few, and matter most.
COPIES, DENSE_COPIES = 2, 5
# Labels at 448 cost six times as much, so only one set of imitations in this many has them.
FINE_PERIOD = 12
# One set in this many is stored at both precisions, as are all real ones.
TWIN_PERIOD = 3


class Planned(NamedTuple):
    kind: str
    number: int
    # The renders of the scene that it is made from, unless it is imitated.
    renders: list[Pair]

    def name(self) -> str:
        return "-".join([self.kind, *(pair.query.parts[-3] for pair in self.renders[:1]), str(self.number)])


def plan(renders: list[Pair]) -> list[Planned]:
    scenes = collections.defaultdict(list)
    for pair in renders:
        scenes[pair.query.parents[1]].append(pair)
    planned = [Planned("real", 0, own) for own in scenes.values()]
    for own in (own for own in scenes.values() if own[0].split != "check"):
        copies = DENSE_COPIES if own[0].group == "dense" else COPIES
        planned += [Planned("planted", 0, own), *(Planned("varied", number, own) for number in range(copies))]
    return planned + [Planned(kind, number, []) for kind, count in imitations.SETS.items() for number in range(count)]


def generate(planned: Planned, train: Path) -> ImageSet:
    rng = np.random.default_rng(zlib.crc32(planned.name().encode()))
    if planned.kind == "real":
        return real.real_set(rng, planned.renders)
    if planned.kind == "varied":
        return real.varied_set(rng, planned.renders)
    if planned.kind == "planted":
        return real.planted_set(rng, planned.renders, sorted(train.glob("photos/*/*")))
    return imitations.generate(planned.kind, planned.number, train, lambda image: backbone.features(image, 224))


def label_set(data: Path, cache: Path, planned: Planned) -> None:
    is_real = planned.kind == "real"
    with_fine = is_real or (not planned.renders and planned.number % FINE_PERIOD == 0)
    with_twins = is_real or zlib.crc32(planned.name().encode()) % TWIN_PERIOD == 0
    store(cache / "sets" / planned.name(), lambda: label(generate(planned, data / "train"), with_fine, with_twins))


def labelled_sets(data: Path, cache: Path) -> list[Path]:
    planned = plan(pairs.renders(data / "real") + fits.renders(data, cache))
    missing = [one for one in planned if not (cache / "sets" / one.name()).exists()]
    for_each("labels", functools.partial(label_set, data, cache), missing)
    return [cache / "sets" / one.name() for one in planned]
