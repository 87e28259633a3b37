"""Fits the weights of `src/stages/align/scene.rs`, prints them, and reports beside the best matches alone."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from common import pairs
from common.engine import cached_features
from common.storage import load_image
from common.workers import use_one_thread
from fidelity.planting import exposed
from priqa._training import Embedded

# Each query is also paired with the references of this many other scenes.
STRANGERS = 3
# The bias lets through this share of the fitted pairs from different scenes.
ACCEPTED = 0.055
# This share of references gets another exposure, so that colours cannot decide alone.
EXPOSED = 0.3
# The rule without training: the mean of the 16 best matches reaches this.
BASELINE = 0.83


class Couple(NamedTuple):
    split: str
    group: str
    same: bool
    cues: np.ndarray
    strongest: float


def couples(data: Path, cache: Path) -> list[Couple]:
    rng, renders = np.random.default_rng(0), pairs.renders(data / "real")
    listed = renders + pairs.truths(renders)

    def embedded(file: Path, changed: bool) -> Embedded:
        image = load_image(file)
        return Embedded.from_features(exposed(rng, image) if changed else image, cached_features(file, cache))

    splits = {pair.reference: pair.split for pair in listed}
    references = {file: embedded(file, split == "train" and rng.random() < EXPOSED) for file, split in splits.items()}
    found = []
    for pair in listed:
        query = embedded(pair.query, False)
        # Nothing is fitted to the scenes that are for checks, not even as strangers.
        others = [other for other in renders if other.scene != pair.scene and other.split == pair.split]
        for other in [pair, *(others[index] for index in rng.integers(len(others), size=STRANGERS))]:
            inputs = query.inputs(references[other.reference], ["scene_cues", "best_match"])
            strongest = np.sort(inputs["best_match"], None)[-16:].mean()
            found.append(Couple(pair.split, pair.group, other is pair, inputs["scene_cues"], strongest))
    return found


def fit(fitted: list[Couple]) -> tuple[np.ndarray, float]:
    cues, same = np.array([couple.cues for couple in fitted], float), np.array([couple.same for couple in fitted])

    def loss(terms: np.ndarray) -> float:
        logits = cues @ terms[:-1] + terms[-1]
        return np.where(same, STRANGERS * np.logaddexp(0, -logits), np.logaddexp(0, logits)).mean()

    weights = minimize(loss, np.zeros(cues.shape[1] + 1)).x[:-1].round(2)
    return weights, -round(float(np.quantile(cues[~same] @ weights, 1 - ACCEPTED)), 2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m overlap", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds real/")
    parser.add_argument("cache", type=Path, help="a folder for features")
    arguments = parser.parse_args()
    use_one_thread()
    found = couples(arguments.data, arguments.cache)
    weights, bias = fit([couple for couple in found if couple.split == "train"])
    print(f"WEIGHTS {weights.tolist()}, BIAS {bias}")
    print("Of scenes that were not fitted to, the share called no_overlap by the rule, and by the best matches:")
    unseen = [couple for couple in found if couple.split != "train"]
    for group in [*sorted({couple.group for couple in unseen}), "all"]:
        for same in (True, False):
            own = [couple for couple in unseen if couple.same == same and group in (couple.group, "all")]
            rule, baseline = np.mean([[c.cues @ weights + bias <= 0, c.strongest < BASELINE] for c in own], 0)
            print(f"{group:12}{'own scene' if same else 'other scenes':14}{len(own):6}{rule:8.1%}{baseline:8.1%}")


if __name__ == "__main__":
    main()
