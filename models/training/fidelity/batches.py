"""Draws batches of samples."""

import collections
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from .inputs import CUE_SIDE
from .network import Cells
from .samples import Sample

# A batch holds this many couples of samples. The two of a couple share their true photo, where there are two.
COUPLES = 8


class Example(NamedTuple):
    """A sample, with its quality map and best match as [side, side, 2]."""

    sample: Sample
    upper: np.ndarray


class Batch(NamedTuple):
    fine: Tensor
    pooled: Tensor
    cells: Cells
    target: Tensor
    planted: Tensor
    is_render: Tensor
    # For each couple, whether they share their true photo.
    related: Tensor


def jittered(rng: Generator, upper: np.ndarray) -> np.ndarray:
    """Another network's quality map, as it might be: the network must not hang on the present one's habits."""
    quality, best = upper[..., 0], upper[..., 1]
    loss = 1 - quality + rng.uniform(0, 0.5) * (quality - best)
    return np.dstack([1 - loss * np.exp(rng.normal(0, 0.2)) + rng.normal(0, 0.01), best])


class Batches:
    """`shares` says how often a couple starts from a render of each group, or from a photo (`clean`)."""

    def __init__(self, examples: list[Example], shares: dict[str, float], rng: Generator) -> None:
        self.shares, self.rng = shares, rng
        self.by_group, self.by_view = collections.defaultdict(list), collections.defaultdict(list)
        for example in examples:
            pair, kind, _ = example.sample.recipe
            if pair.group == "clean" or kind == "plain":
                self.by_group[pair.group].append(example)
            if pair.group != "clean" or kind == "plain":
                self.by_view[pair.truth].append(example)

    def any_of(self, examples: list[Example]) -> Example:
        return examples[self.rng.integers(len(examples))]

    def couple(self) -> tuple[Example, Example]:
        group = str(self.rng.choice(list(self.shares), p=list(self.shares.values())))
        first = self.any_of(self.by_group[group])
        siblings = [other for other in self.by_view[first.sample.recipe.pair.truth] if other is not first]
        return first, self.any_of(siblings if siblings and group != "clean" else self.by_group[group])

    def next(self) -> Batch:
        rng, couples = self.rng, [self.couple() for _ in range(COUPLES)]
        # One of each two stored rows and columns. The batch is mirrored and transposed as a whole.
        rows, columns = (np.arange(0, CUE_SIDE // 2, 2) + rng.integers(2, size=CUE_SIDE // 4) for _ in range(2))
        examples = [example for couple in couples for example in couple]

        def cells(values: np.ndarray) -> np.ndarray:
            step = 2 * len(values) // CUE_SIDE
            return values[step * rows[:, None], step * columns]

        fine, target, planted = (
            torch.from_numpy(np.stack([cells(getattr(example.sample, name)) for example in examples])).float()
            for name in ("pixel_cues", "target", "planted")
        )
        pooled = torch.from_numpy(np.stack([example.sample.pooled_cues for example in examples])).float()
        upper = torch.from_numpy(np.stack([jittered(rng, example.upper) for example in examples])).float()
        pooled, places = torch.cat([pooled, upper], 3), [2 * rows, 2 * columns]
        for axis in (0, 1):
            if rng.random() < 0.5:
                pooled, places[axis] = pooled.flip(axis + 1), CUE_SIDE - 1 - places[axis]
        if rng.random() < 0.5:
            fine, pooled, target, planted = (x.transpose(1, 2).contiguous() for x in (fine, pooled, target, planted))
            places.reverse()

        recipes = [(first.sample.recipe, second.sample.recipe) for first, second in couples]
        return Batch(
            fine,
            pooled,
            (torch.from_numpy(places[0]), torch.from_numpy(places[1])),
            target.flatten(1),
            planted.flatten(1),
            torch.tensor([example.sample.recipe.pair.group != "clean" for example in examples]),
            torch.tensor([a.pair.truth == b.pair.truth for a, b in recipes]),
        )
