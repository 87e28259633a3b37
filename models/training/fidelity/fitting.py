"""The losses, and the fitting of the refinement network and of the pose's verdict."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from common.figures import LEAST_GAP
from common.optimiser import minimise

from .batches import COUPLES, Batch, Batches
from .network import PoseVerdict, Refinement
from .samples import Rivals

LEARNING_RATE, WEIGHT_DECAY = 6e-3, 0.1
WEIGHTS = {
    "cells": 1.0,
    "mean": 1.0,
    "correlation": 0.7,
    "difference": 1.0,
    "order": 1.5,
    "gaming": 6.0,
    "planted": 0.15,
}
WEIGHTS |= {"faults": 0.1, "small_faults": 0.12, "false_faults": 0.02, "gate": 0.05, "uncertainty": 0.1}
# Each couple's cues are shifted by this many standard deviations, so that the network cannot know a scene by them.
SHIFT = 0.06
# A render that is taken for a photo costs this many times as much as the reverse.
FALSE_PHOTO = 3.0
# A photo that keeps more SSIM than this is only retouched.
RETOUCHED = 0.8
# The share of errors that the uncertainty should cover.
COVERED = 0.8
# Against one reference, inexact cameras look just like a wrong pose. So missing one then counts only this much.
LONE_MISS_WEIGHT = 0.35


def root(fidelity: Tensor) -> Tensor:
    """The root of the loss of SSIM, on which a faint fault in a sound photo counts too."""
    return (1.02 - fidelity).sqrt()


def fidelity_losses(predicted: Tensor, batch: Batch) -> dict[str, Tensor]:
    """`predicted` is the fidelity with the gate as it should be."""
    # A mildly retouched photo looks like a superb render. Learning its SSIM would teach that retouching pays.
    is_retouched = ~batch.is_render & ~batch.is_untouched & (batch.ssim.mean(1) > RETOUCHED)
    target = torch.where(is_retouched[:, None], torch.minimum(predicted.detach(), batch.ssim), batch.ssim)
    means, true_means = predicted.mean(1), target.mean(1)
    centred, true_centred = predicted - means[:, None], target - true_means[:, None]
    spreads = (centred.square().mean(1) + 1e-5) * (true_centred.square().mean(1) + 1e-5)
    correlation = (centred * true_centred).mean(1) / spreads.sqrt()
    gap, true_gap = means[::2] - means[1::2], true_means[::2] - true_means[1::2]
    side = (true_gap / LEAST_GAP).clamp(-1, 1)
    # A change that costs anything must never pay. Taking one that helps for harm is the lesser evil.
    paid = functional.relu(gap - true_gap.clamp(-LEAST_GAP, 0) / 2) * batch.is_changed * (true_gap < 0)
    # A cell within a planted fault should lie below a sound cell of the same photo.
    faulty, sound = (batch.planted > 0.4) & (target < 0.998), (batch.planted == 0) & (target > 0.99)
    logits, has_both = -torch.log(1.002 - predicted), faulty.any(1) & sound.any(1) & ~batch.is_render
    inner, outer = (logits.gather(1, torch.multinomial(kind + 1e-9, 128, True)) for kind in (faulty, sound))
    return {
        "cells": functional.smooth_l1_loss(root(predicted), root(target), beta=0.15),
        "mean": functional.smooth_l1_loss(means, true_means, beta=0.03),
        "correlation": ((1 - correlation) * batch.is_render).mean(),
        "difference": functional.smooth_l1_loss(gap, true_gap, beta=0.02),
        "order": (side.abs() * functional.softplus(-gap * side.sign(), beta=150)).mean(),
        "gaming": paid.mean(),
        "planted": (functional.softplus(2 * (inner - outer) + 1).mean(1) * has_both).mean(),
    }


def fault_losses(logits: Tensor, batch: Batch) -> dict[str, Tensor]:
    errors = functional.binary_cross_entropy_with_logits(logits, batch.faults, reduction="none")
    planted = batch.planted > 0.4
    return {
        "faults": errors.mean(),
        # An image's faults count alike, however small. By their area, floaters would hardly count.
        "small_faults": ((errors * planted).sum(1) / (planted.sum(1) + 1)).mean(),
        # One false spot gives a photo a region.
        "false_faults": (errors.topk(4).values.mean(1) * batch.is_photo).mean(),
    }


def pinball(uncertainty: Tensor, errors: Tensor) -> Tensor:
    return torch.maximum(COVERED * (errors - uncertainty), (1 - COVERED) * (uncertainty - errors)).mean()


def fit(fitted: list[Rivals], steps: int, seed: int) -> Refinement:
    torch.manual_seed(seed)
    batches, network = Batches(fitted, np.random.default_rng(seed)), Refinement()
    deviation, mean = torch.std_mean(torch.cat([batches.next().context.flatten(0, 2) for _ in range(30)]), 0)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def step() -> dict[str, Tensor]:
        batch = batches.next()
        offsets = SHIFT * torch.randn(COUPLES, 1, 1, len(mean)).repeat_interleave(2, 0) - mean / deviation
        fine, context = (
            torch.addcmul(offsets[..., : cues.shape[3]], cues, 1 / deviation[: cues.shape[3]]).permute(0, 3, 1, 2)
            for cues in (batch.fine, batch.context)
        )
        found, untouched = network(fine, context, batch.exposure, batch.cells), batch.is_untouched.float()
        errors = (found.fidelity().detach().flatten(1) - batch.ssim).mean(1).abs()
        costs = 1 + (FALSE_PHOTO - 1) * batch.is_render
        return {
            **fidelity_losses(found.fidelity(untouched[:, None]).flatten(1), batch),
            **fault_losses(found.faults.flatten(1), batch),
            "gate": functional.binary_cross_entropy_with_logits(found.is_photo[:, 0], untouched, costs),
            "uncertainty": pinball(found.uncertainty[:, 0], torch.maximum(errors, batch.score_error)),
        }

    minimise(network, step, WEIGHTS, steps, LEARNING_RATE, WEIGHT_DECAY)
    network.fold_standardisation(mean, deviation)
    return network


def fit_pose(fitted: list[Rivals], seed: int) -> nn.Module:
    torch.manual_seed(seed)
    checked = [sample for rivals in fitted for sample in rivals.samples if sample.verdicts[1] > sample.verdicts[2]]
    checked = [sample for sample in checked if sample.query.change != "stranger"]
    cues, network = torch.from_numpy(np.stack([sample.pose_cues for sample in checked])), PoseVerdict()
    wrong = torch.tensor([sample.query.change == "misposed" for sample in checked])
    has_pairs = cues[:, 0] > 0
    weights = torch.where(wrong & ~has_pairs, LONE_MISS_WEIGHT, 1)

    def step() -> dict[str, Tensor]:
        # Against pairs, all errors may grow alike. The noise stands for other flows.
        varied = cues + 0.1 * torch.randn_like(cues)
        varied[:, 1:7] += has_pairs[:, None] * torch.rand(len(cues), 1) ** 3
        logits = network(varied)[:, 0]
        return {"verdict": functional.binary_cross_entropy_with_logits(logits, wrong.float(), weights)}

    minimise(network, step, {"verdict": 1}, 2000, 0.03, 0.01)
    return network
