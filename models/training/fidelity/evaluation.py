"""Figures on scenes that were not fitted to, beside the untrained baseline's."""

import collections
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from scipy.stats import rankdata

from common.figures import Judged, agreement, print_table

from .batches import score_error
from .network import CUE_SIDE, Refinement
from .samples import Rivals, Sample

# As in `src/stages/regions/spots.rs`. A stored cell stands for four.
LEAST_MASS, FULL_PIXELS, MOST_SMALLNESS = 8 / 4, 600_000, 4
# The channels that say what is in view, and that hold the best SSIM with any reference.
SEEN, BEST_SSIM = 10, 16


class Found(NamedTuple):
    """On the cells that a sample holds."""

    fidelity: np.ndarray
    faults: np.ndarray
    uncertainty: float


Judge = Callable[[Sample], Found]


@torch.no_grad()
def predict(network: Refinement, sample: Sample) -> Found:
    fine, context = (torch.from_numpy(x).float()[None].permute(0, 3, 1, 2) for x in (sample.pixel_cues, sample.context))
    cells = torch.arange(0, CUE_SIDE, 2)
    found = network(fine, context, torch.from_numpy(sample.exposure_cues)[None], (cells, cells))
    return Found(found.fidelity()[0, 0].numpy(), found.faults[0, 0].numpy(), found.uncertainty.item())


def untrained(sample: Sample) -> Found:
    """The best SSIM with any warped reference, and its mean where they show nothing."""
    seen, measured = (sample.pixel_cues[..., channel].astype(np.float32) for channel in (SEEN, BEST_SSIM))
    fidelity = (measured + (1 - seen) * measured.sum() / max(seen.sum(), 1)).clip(0, 1)
    return Found(fidelity, 10 * (0.45 - fidelity), 0.1)


def spots(logits: np.ndarray, pixels: int) -> np.ndarray:
    """Whether each cell lies in a region."""
    labels, _ = ndimage.label(logits > 0, np.ones((3, 3)))
    return (
        np.bincount(labels.ravel(), logits.clip(0).ravel())
        >= LEAST_MASS * np.clip(FULL_PIXELS / pixels, 1, MOST_SMALLNESS)
    )[labels]


def auroc(faulty: np.ndarray, sound: np.ndarray) -> float:
    """The chance that a faulty cell lies below a sound one."""
    ranks = rankdata(np.concatenate([sound, faulty]))[: len(sound)]
    return float((ranks.mean() - (len(sound) + 1) / 2) / len(faulty))


def figures(judged: list[Rivals], judge: Judge) -> dict[str, float]:
    values: dict[str, list[float]] = collections.defaultdict(list)
    maps = []
    for rivals in judged:
        found = {id(sample): judge(sample) for sample in rivals.samples}
        for sample in rivals.samples:
            (fidelity, faults, uncertainty), kind = found[id(sample)], rivals.kind(sample)
            (ssim, _, planted), before = np.moveaxis(sample.targets, 2, 0).astype(np.float32), rivals.unchanged(sample)
            if kind == "photo":
                maps.append(Judged("clean", rivals.setting.name, fidelity, ssim))
                values["photos_boxed"].append(bool(spots(faults, sample.pixels).any()))
            elif kind == "render":
                maps.append(Judged(rivals.setting.group, rivals.setting.name, fidelity, ssim))
                values["uncertainty"].append(uncertainty)
                values["fidelity_covered"].append(abs(fidelity.mean() - ssim.mean()) < uncertainty)
                values["score_covered"].append(score_error(sample) < uncertainty)
            elif kind == "gamed" and sample.true_fidelity < before.true_fidelity - 0.005:
                has_paid = fidelity.mean() > found[id(before)].fidelity.mean()
                values["gaming_pays"].append(has_paid)
                values[f"gaming_pays_{sample.effect}"].append(has_paid)
            elif kind in ("local", "shifted") and sample.query.image == rivals.setting.truth and planted.max() > 0.5:
                values[f"{kind}_auroc"].append(auroc(fidelity[planted > 0.5], fidelity[planted == 0]))
                values[f"{kind}_boxed"].append(spots(faults, sample.pixels)[planted > 0.5].mean() > 0.2)
    return agreement(maps) | {name: float(np.nanmean(values[name])) for name in sorted(values)}


@torch.no_grad()
def pose_figures(judged: list[Rivals], pose: torch.nn.Module) -> dict[str, float]:
    """The shares of posed queries that are called wrong, and that have a scene logit below each bound."""
    values: dict[str, list[float]] = collections.defaultdict(list)
    for rivals in (rivals for rivals in judged if rivals.setting.cameras):
        for sample in rivals.samples:
            (logit, is_checked, is_mirrored), kind = sample.verdicts, rivals.kind(sample)
            if kind in ("photo", "render", "misposed"):
                is_wrong = is_mirrored or (is_checked and pose(torch.from_numpy(sample.pose_cues)[None]) > 0)
                values[f"wrong_pose_{rivals.family()}_{kind}"].append(bool(is_wrong))
            for bound in range(-6, 1) if kind in ("render", "stranger") else []:
                values[f"logit_{kind}_below_{bound}"].append(logit < bound)
    return {name: float(np.mean(values[name])) for name in sorted(values)}


def report(network: Refinement, pose: torch.nn.Module, judged: list[Rivals]) -> None:
    for family in ("several", "lone", "published"):
        own = [rivals for rivals in judged if rivals.family() == family]
        print(f"\n{family}")
        print_table(
            {"network": figures(own, lambda sample: predict(network, sample)), "untrained": figures(own, untrained)}
        )
    print_table({"share": pose_figures(judged, pose)})
