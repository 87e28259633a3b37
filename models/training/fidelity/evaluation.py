"""Figures on the scenes that were not fitted to, beside the untrained baseline's."""

import collections

import numpy as np
import torch
from scipy.stats import rankdata

from common.figures import Judged, agreement, print_table

from .batches import Example
from .network import Refinement
from .samples import CHECKED_KINDS, Sample, is_large
from .ssim import shrink


@torch.no_grad()
def predict(network: Refinement, example: Example) -> np.ndarray:
    """The map on the cells that the sample holds."""
    sample = example.sample
    inputs = (sample.pixel_cues, np.dstack([sample.pooled_cues, example.upper]))
    fine, pooled = (torch.from_numpy(values).float()[None].permute(0, 3, 1, 2) for values in inputs)
    cells = torch.arange(0, 128, 128 // fine.shape[2])
    return network(fine, pooled, (cells, cells))[0, 0].numpy()


def auroc(faulty: np.ndarray, sound: np.ndarray) -> float:
    """The chance that a faulty cell lies below a sound one."""
    ranks = rankdata(np.concatenate([sound, faulty]))[: len(sound)]
    return float((ranks.mean() - (len(sound) + 1) / 2) / len(faulty))


def figures(results: list[tuple[Sample, np.ndarray]]) -> dict[str, float]:
    values: dict[str, list[float]] = collections.defaultdict(list)
    plain = {sample.recipe.pair.query: found.mean() for sample, found in results if sample.recipe.kind == "plain"}
    maps = []
    for sample, found in results:
        pair, kind, _ = sample.recipe
        if kind == "plain" and pair.group != "splatted":
            maps.append(Judged(pair.group, pair.truth, shrink(found, 64), shrink(sample.target.astype(np.float32), 64)))
            if pair.group == "dense":
                values["photo_beats_dense"].append(plain[pair.truth] > found.mean())
        elif kind in ("blurred", "hazy"):
            values[f"{kind}_is_lower"].append(found.mean() < plain[pair.query])
        elif kind in CHECKED_KINDS:
            area = auroc(found[sample.planted > 0.5], found[sample.planted == 0])
            values[f"auroc_{kind}{'_large' if is_large(pair) else ''}"].append(area)
    return agreement(maps) | {name: float(np.nanmean(values[name])) for name in sorted(values)}


def report(network: Refinement, examples: list[Example]) -> None:
    trained = figures([(example.sample, predict(network, example)) for example in examples])
    baseline = figures([(example.sample, example.sample.baseline.astype(np.float32)) for example in examples])
    print_table({"network": trained, "warped SSIM": baseline})
