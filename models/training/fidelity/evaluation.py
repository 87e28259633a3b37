"""Figures on the scenes that were not fitted to, beside the untrained baseline's."""

import collections
import itertools

import numpy as np
import torch
from scipy.stats import rankdata, spearmanr

from .fitting import Example
from .network import Refinement, fidelity
from .samples import CHECKED_KINDS, Sample, is_large
from .ssim import shrink


@torch.no_grad()
def predict(network: Refinement, example: Example) -> np.ndarray:
    """The map on the cells that the sample holds."""
    sample = example.sample
    inputs = (sample.pixel_cues, np.dstack([sample.pooled_cues, example.upper]))
    fine, pooled = (torch.from_numpy(values).float()[None].permute(0, 3, 1, 2) for values in inputs)
    cells = torch.arange(0, 128, 128 // fine.shape[2])
    return fidelity(network(fine, pooled, cells, cells))[0, 0].numpy()


def auroc(faulty: np.ndarray, sound: np.ndarray) -> float:
    """The chance that a faulty cell lies below a sound one."""
    ranks = rankdata(np.concatenate([sound, faulty]))[: len(sound)]
    return float((ranks.mean() - (len(sound) + 1) / 2) / len(faulty))


def figures(results: list[tuple[Sample, np.ndarray]]) -> dict[str, float]:
    values: dict[str, list[float]] = collections.defaultdict(list)
    plain = {sample.recipe.pair.query: found.mean() for sample, found in results if sample.recipe.kind == "plain"}
    scores, by_view = [], collections.defaultdict(list)
    for sample, found in results:
        (pair, kind, _), target = sample.recipe, sample.target.astype(np.float32)
        if kind == "plain" and pair.group == "clean":
            values["clean"].append(found.mean())
        elif kind == "plain":
            correlation = np.corrcoef(shrink(found, 64).ravel(), shrink(target, 64).ravel())[0, 1]
            values[f"plcc_{pair.group}"].append(np.nan_to_num(correlation))
            values["score_mae"].append(abs(found.mean() - target.mean()))
            scores.append((found.mean(), target.mean()))
            by_view[pair.truth].append(scores[-1])
            if pair.group == "dense":
                values["photo_beats_dense"].append(plain[pair.truth] > found.mean())
        elif kind in ("blurred", "hazy"):
            values[f"{kind}_is_lower"].append(found.mean() < plain[pair.query])
        elif kind in CHECKED_KINDS:
            area = auroc(found[sample.planted > 0.5], found[sample.planted == 0])
            values[f"auroc_{kind}{'_large' if is_large(pair) else ''}"].append(area)
    couples = (couple for view in by_view.values() for couple in itertools.combinations(view, 2))
    values["pick"] = [(a[0] - b[0]) * (a[1] - b[1]) > 0 for a, b in couples if abs(a[1] - b[1]) > 0.01]
    values["score_srcc"] = [spearmanr(scores)[0]]
    values["map_plcc"] = [float(np.mean(group)) for name, group in values.items() if name.startswith("plcc")]
    return {name: float(np.mean(values[name])) for name in sorted(values)}


def report(network: Refinement, examples: list[Example]) -> None:
    trained = figures([(example.sample, predict(network, example)) for example in examples])
    baseline = figures([(example.sample, example.sample.baseline.astype(np.float32)) for example in examples])
    print(f"{'':28}network  baseline")
    for name, value in trained.items():
        print(f"{name:28}{value:7.3f}{baseline[name]:10.3f}")
