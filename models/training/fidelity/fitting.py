"""The losses of the two branches, and their fitting."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from common.figures import LEAST_GAP
from common.optimiser import minimise

from .batches import COUPLES, Batch, Batches, Example
from .network import Refinement

LEARNING_RATE = 5e-3

DETECTOR_SHARES = {"dense": 0.05, "sparse": 0.04, "generative": 0.03, "clean": 0.88}
DETECTOR_WEIGHTS = {"cells": 1.0, "faults": 0.2, "planted": 0.1, "excess": 0.5}
DETECTOR_DECAY = 0.05

# With photos among them, it learns to take any sharp image for a photo, and orders renders worse.
ESTIMATOR_SHARES = {"dense": 0.3, "splatted": 0.08, "sparse": 0.34, "generative": 0.28}
ESTIMATOR_WEIGHTS = {"cells": 1.0, "mean": 1.0, "correlation": 1.0, "difference": 0.6, "order": 0.3}
ESTIMATOR_DECAY, ESTIMATOR_STEPS = 1.0, 1300
# Each couple's cues are shifted by this many standard deviations, so that the estimator cannot know a scene by them.
SHIFT = 0.15


def root(fidelity: Tensor) -> Tensor:
    """The root of the loss of SSIM, on which a faint fault in a sound photo counts too."""
    return (1.004 - fidelity).sqrt()


def detector_losses(logits: Tensor, batch: Batch) -> dict[str, Tensor]:
    """`logits` is [samples, cells]. In a render, the detector may claim half of a loss at most."""
    predicted, target, is_render = torch.sigmoid(logits), batch.target, batch.is_render[:, None]
    errors = functional.smooth_l1_loss(root(predicted), root(target), beta=0.3, reduction="none")
    # A cell within a planted fault should lie below a sound cell of the same image.
    faulty, sound = (batch.planted > 0.4) & (target < 0.998), (batch.planted == 0) & (target > 0.99)
    inner, outer = (logits.gather(1, torch.multinomial(kind + 1e-9, 256, True)) for kind in (faulty, sound))
    return {
        "cells": (errors * ~is_render).mean(),
        # An image's faults count alike, however small. By their area, floaters would hardly count.
        "faults": ((errors * batch.planted).sum(1) / (batch.planted.sum(1) + 1)).mean(),
        "planted": (functional.softplus(2 * (inner - outer) + 1).mean(1) * (faulty.any(1) & sound.any(1))).mean(),
        "excess": (functional.relu(0.5 + target / 2 - predicted) * is_render).mean(),
    }


def estimator_losses(predicted: Tensor, batch: Batch) -> dict[str, Tensor]:
    """`predicted` is the fidelity, as [samples, cells]."""
    target = batch.target
    means, true_means = predicted.mean(1), target.mean(1)
    centred, true_centred = predicted - means[:, None], target - true_means[:, None]
    spreads = (centred.square().mean(1) + 1e-5) * (true_centred.square().mean(1) + 1e-5)
    correlation = (centred * true_centred).mean(1) / spreads.sqrt()
    gap, true_gap = means[::2] - means[1::2], true_means[::2] - true_means[1::2]
    side = (true_gap / LEAST_GAP).clamp(-1, 1) * batch.related
    return {
        "cells": functional.smooth_l1_loss(root(predicted), root(target), beta=0.15),
        "mean": functional.smooth_l1_loss(means, true_means, beta=0.05),
        "correlation": ((1 - correlation) * batch.is_render).mean(),
        "difference": (functional.smooth_l1_loss(gap, true_gap, beta=0.02, reduction="none") * batch.related).mean(),
        "order": (side.abs() * functional.softplus(-gap * side.sign(), beta=40)).mean(),
    }


class Fitting:
    def __init__(self, examples: list[Example], seed: int) -> None:
        torch.manual_seed(seed)
        self.examples, self.rng = examples, np.random.default_rng(seed)
        batches = Batches(examples, ESTIMATOR_SHARES, self.rng)
        cues = torch.cat([batches.next().pooled.flatten(0, 2) for _ in range(20)])
        self.mean, self.deviation = cues.mean(0), cues.std(0)
        self.network = Refinement(examples[0].sample.pixel_cues.shape[-1])
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def standardised(self, batch: Batch, shift: float) -> list[Tensor]:
        offsets = shift * torch.randn(COUPLES, 1, 1, len(self.mean)).repeat_interleave(2, 0)
        centre, scale = self.mean + offsets * self.deviation, 1 / self.deviation
        both = (batch.fine, batch.pooled)
        return [((x - centre[..., : x.shape[3]]) * scale[: x.shape[3]]).permute(0, 3, 1, 2) for x in both]

    def fit_detector(self, steps: int) -> None:
        batches, detector = Batches(self.examples, DETECTOR_SHARES, self.rng), self.network.detector

        def step() -> dict[str, Tensor]:
            batch = batches.next()
            return detector_losses(detector(*self.standardised(batch, 0), batch.cells).flatten(1), batch)

        minimise(detector, step, DETECTOR_WEIGHTS, steps, LEARNING_RATE, DETECTOR_DECAY)
        detector.fold_standardisation(self.mean, self.deviation)

    def fit_estimator(self) -> None:
        batches, estimator = Batches(self.examples, ESTIMATOR_SHARES, self.rng), self.network.estimator

        def step() -> dict[str, Tensor]:
            batch = batches.next()
            logits = estimator(*self.standardised(batch, SHIFT), batch.cells)
            return estimator_losses(torch.sigmoid(logits).flatten(1), batch)

        minimise(estimator, step, ESTIMATOR_WEIGHTS, ESTIMATOR_STEPS, LEARNING_RATE, ESTIMATOR_DECAY)
        estimator.fold_standardisation(self.mean, self.deviation)


def fit(examples: list[Example], detector_steps: int, seed: int) -> Refinement:
    fitting = Fitting(examples, seed)
    fitting.fit_detector(detector_steps)
    fitting.fit_estimator()
    return fitting.network
