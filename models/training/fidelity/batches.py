"""Draws batches of samples. A batch holds couples, whose two samples are rivals."""

import collections
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from .network import CUE_SIDE, Cells
from .samples import Rivals, Sample

COUPLES = 8
# How often a couple starts from each kind of query, by the family of its setting.
SHARES = {
    "several": {"render": 15, "gamed": 22, "local": 10, "whole": 1.5, "misposed": 1.5, "shifted": 3, "stranger": 0.5},
    "lone": {"render": 5, "gamed": 5, "local": 12, "whole": 2, "misposed": 0.3},
    "published": {"render": 11, "gamed": 5, "local": 12, "whole": 1.5, "mirrored": 0.7},
    "fixed": {"render": 0.5, "local": 1.5, "whole": 0.5},
}


class Batch(NamedTuple):
    fine: Tensor
    context: Tensor
    exposure: Tensor
    cells: Cells
    # Each is [samples, cells].
    ssim: Tensor
    faults: Tensor
    planted: Tensor
    score_error: Tensor
    is_render: Tensor
    is_photo: Tensor
    is_untouched: Tensor
    # For each couple, whether the first is the second after a change.
    is_changed: Tensor


def score_error(sample: Sample) -> float:
    return abs(float(sample.context[..., -2].mean(dtype=np.float32)) - sample.true_score)


def is_untouched(rivals: Rivals, sample: Sample) -> bool:
    """Whether it is the true photo, but for local faults and its exposure."""
    is_harmless = (
        sample.effect in ("none", "local", "floaters", "shifted", "brightness", "cast") or sample.true_fidelity > 0.99
    )
    return sample.query.image == rivals.setting.truth and is_harmless


class Batches:
    def __init__(self, fitted: list[Rivals], rng: Generator) -> None:
        self.rng, self.by_kind = rng, collections.defaultdict(list)
        for rivals in fitted:
            for sample in rivals.samples:
                self.by_kind[rivals.family(), rivals.kind(sample)].append((rivals, sample))
        self.kinds = [(family, kind) for family, own in SHARES.items() for kind in own]
        shares = np.array([SHARES[family][kind] for family, kind in self.kinds])
        self.shares = shares / shares.sum()

    def couple(self) -> list[tuple[Rivals, Sample]]:
        drawn = self.by_kind[self.kinds[self.rng.choice(len(self.kinds), p=self.shares)]]
        rivals, first = drawn[self.rng.integers(len(drawn))]
        if first.query.change != "none":
            return [(rivals, first), (rivals, rivals.unchanged(first))]
        others = [other for other in rivals.samples if other is not first and rivals.kind(other) == "render"]
        second = others[self.rng.integers(len(others))] if others else rivals.samples[0]
        return [(rivals, first), (rivals, second)]

    def next(self) -> Batch:
        rng, drawn = self.rng, [entry for _ in range(COUPLES) for entry in self.couple()]
        samples = [sample for _, sample in drawn]
        # One of each two stored rows and columns. The batch is mirrored and transposed as a whole.
        row, column = rng.integers(2, size=2)
        places = [2 * np.arange(first, CUE_SIDE // 2, 2) for first in (row, column)]

        def stacked(arrays: list[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.stack(arrays)).float()

        fine = stacked([sample.pixel_cues[row::2, column::2] for sample in samples])
        targets = stacked([sample.targets[row::2, column::2] for sample in samples])
        context = stacked([sample.context for sample in samples])
        for axis in (0, 1):
            if rng.random() < 0.5:
                context, places[axis] = context.flip(axis + 1), CUE_SIDE - 1 - places[axis]
        if rng.random() < 0.5:
            fine, context, targets = (values.transpose(1, 2).contiguous() for values in (fine, context, targets))
            places.reverse()
        ssim, faults, planted = targets.flatten(1, 2).unbind(2)
        return Batch(
            fine,
            context,
            stacked([sample.exposure_cues for sample in samples]),
            (torch.from_numpy(places[0]), torch.from_numpy(places[1])),
            ssim,
            faults,
            planted,
            torch.tensor([score_error(sample) for sample in samples]),
            torch.tensor([sample.query.image != rivals.setting.truth for rivals, sample in drawn]),
            torch.tensor([rivals.kind(sample) == "photo" for rivals, sample in drawn]),
            torch.tensor([is_untouched(rivals, sample) for rivals, sample in drawn]),
            torch.tensor([sample.query.change != "none" for sample in samples[::2]]),
        )
