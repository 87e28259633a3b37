"""How well predicted maps agree with their targets."""

import collections
import itertools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

# Two queries whose true scores are nearer than this have no right order.
LEAST_GAP = 0.01


class Judged(NamedTuple):
    group: str
    # Renders of one viewpoint are rivals.
    viewpoint: Hashable
    predicted: np.ndarray
    target: np.ndarray


def agreement(maps: list[Judged]) -> dict[str, float]:
    """`maps` holds renders, and real photos in the group `clean`."""
    values: dict[str, list[float]] = collections.defaultdict(list)
    rivals = collections.defaultdict(list)
    for group, viewpoint, predicted, target in maps:
        if group == "clean":
            values["clean"].append(predicted.mean())
            continue
        values[f"plcc_{group}"].append(np.nan_to_num(np.corrcoef(predicted.ravel(), target.ravel())[0, 1]))
        values[f"bias_{group}"].append(predicted.mean() - target.mean())
        values["score_mae"].append(abs(predicted.mean() - target.mean()))
        rivals[viewpoint].append((predicted.mean(), target.mean()))
    couples = (couple for scores in rivals.values() for couple in itertools.combinations(scores, 2))
    values["pick"] = [(a[0] - b[0]) * (a[1] - b[1]) > 0 for a, b in couples if abs(a[1] - b[1]) > LEAST_GAP]
    values["score_srcc"] = [spearmanr(list(itertools.chain(*rivals.values())))[0]]
    values["map_plcc"] = [float(np.mean(group)) for name, group in values.items() if name.startswith("plcc")]
    return {name: float(np.mean(values[name])) for name in sorted(values)}


def print_table(columns: dict[str, dict[str, float]]) -> None:
    print(" " * 28, *(f"{title:>10}" for title in columns))
    for name in next(iter(columns.values())):
        print(f"{name:28}", *(f"{column[name]:10.3f}" for column in columns.values()), flush=True)
