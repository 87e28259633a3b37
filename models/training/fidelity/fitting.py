"""The batches and the losses."""

import collections
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from common.optimiser import minimise

from .inputs import CUE_SIDE
from .network import Refinement, fidelity
from .samples import Sample

# A batch holds this many couples of samples. The two of a couple share their true photo, where there are two.
COUPLES = 8
# The share of couples that start from a render, by group, or from a photo. Dense renders are few, and matter most.
SHARES = {"dense": 0.15, "splatted": 0.04, "sparse": 0.17, "generative": 0.14, "clean": 0.5}
LEARNING_RATE, WEIGHT_DECAY = 5e-3, 0.05
WEIGHTS = {"cells": 1.0, "mean": 0.4, "correlation": 0.15, "difference": 0.4, "worsened": 1.0, "planted": 0.04}


class Example(NamedTuple):
    """A sample, with its quality map and best match as [side, side, 2]."""

    sample: Sample
    upper: np.ndarray


class Batch(NamedTuple):
    fine: Tensor
    pooled: Tensor
    rows: Tensor
    columns: Tensor
    target: Tensor
    planted: Tensor
    is_render: Tensor
    # For each couple: whether they share their true photo, and whether the second is the first, blurred or hazed.
    related: Tensor
    worsened: Tensor


def jittered(rng: Generator, upper: np.ndarray) -> np.ndarray:
    """Another network's quality map, as it might be: the network must not hang on the present one's habits."""
    quality, best = upper[..., 0], upper[..., 1]
    loss = 1 - quality + rng.uniform(0, 0.5) * (quality - best)
    return np.dstack([1 - loss * np.exp(rng.normal(0, 0.2)) + rng.normal(0, 0.01), best])


class Batches:
    def __init__(self, examples: list[Example], rng: Generator) -> None:
        self.rng = rng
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
        group = str(self.rng.choice(list(SHARES), p=list(SHARES.values())))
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
            torch.from_numpy(places[0]),
            torch.from_numpy(places[1]),
            target.flatten(1),
            planted.flatten(1),
            torch.tensor([example.sample.recipe.pair.group != "clean" for example in examples]),
            torch.tensor([a.pair.truth == b.pair.truth for a, b in recipes]),
            torch.tensor([a.pair == b.pair and b.kind in ("blurred", "hazy") for a, b in recipes]),
        )


def losses(logits: Tensor, batch: Batch) -> dict[str, Tensor]:
    """`logits` is [samples, cells]."""
    predicted, target = fidelity(logits), batch.target

    def root(values: Tensor) -> Tensor:
        """The root of the loss of SSIM, on which a faint fault in a sound photo counts too."""
        return (1.004 - values).sqrt()

    means, true_means = predicted.mean(1), target.mean(1)
    centred, true_centred = predicted - means[:, None], target - true_means[:, None]
    spreads = (centred.square().mean(1) + 1e-5) * (true_centred.square().mean(1) + 1e-5)
    correlation = (centred * true_centred).mean(1) / spreads.sqrt()
    gap, true_gap = means[::2] - means[1::2], true_means[::2] - true_means[1::2]

    # A cell within a planted fault should lie below a sound cell of the same image.
    faulty, sound = (batch.planted > 0.4) & (target < 0.995), (batch.planted == 0) & (target > 0.99)
    inner, outer = (logits.gather(1, torch.multinomial(kind + 1e-9, 256, True)) for kind in (faulty, sound))
    ranked = faulty.any(1) & sound.any(1)
    return {
        "cells": functional.smooth_l1_loss(root(predicted), root(target), beta=0.15),
        "mean": functional.smooth_l1_loss(means, true_means, beta=0.05),
        "correlation": ((1 - correlation) * batch.is_render).mean(),
        "difference": (functional.smooth_l1_loss(gap, true_gap, beta=0.02, reduction="none") * batch.related).mean(),
        "worsened": (functional.relu(0.02 - gap) * batch.worsened).mean(),
        "planted": (functional.softplus(2 * (outer - inner) + 1).mean(1) * ranked).mean(),
    }


def fit(examples: list[Example], steps: int, seed: int) -> Refinement:
    torch.manual_seed(seed)
    batches = Batches(examples, np.random.default_rng(seed))
    cues = torch.cat([batches.next().pooled.flatten(0, 2) for _ in range(20)])
    mean, deviation = cues.mean(0), cues.std(0)
    network = Refinement(examples[0].sample.pixel_cues.shape[-1]).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def step() -> dict[str, Tensor]:
        batch = batches.next()
        fine, pooled = (
            x.sub_(mean[: x.shape[3]]).div_(deviation[: x.shape[3]]).permute(0, 3, 1, 2)
            for x in (batch.fine, batch.pooled)
        )
        return losses(network(fine, pooled, batch.rows, batch.columns).flatten(1), batch)

    minimise(network, step, WEIGHTS, steps, LEARNING_RATE, WEIGHT_DECAY)
    network.fold_standardisation(mean, deviation)
    return network
