"""Trains the refinement network. Run it from models/training, with the `priqa` package built from this checkout:

python -m fidelity DATA CACHE ../refinement.onnx
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from .engine import Engine
from .evaluation import report
from .export import export
from .fitting import Example, fit
from .samples import CHECKED_KINDS, Samples, recipes


def examples_of(data: Path, cache: Path) -> list[Example]:
    samples, examples = Samples(Engine(), cache), []
    for recipe in recipes(data):
        upper = samples.upper_row(recipe.pair)
        examples.append(Example(samples.sample(recipe), np.dstack([upper["quality_map"], upper["best_match"]])))
    return examples


def split(examples: list[Example], fitted_splits: set[str]) -> tuple[list[Example], list[Example]]:
    """Those to fit to, and those to judge by."""
    fitted: list[Example] = []
    judged: list[Example] = []
    for example in examples:
        pair, kind, _ = example.sample.recipe
        if pair.split not in fitted_splits:
            judged.append(example)
        elif kind not in CHECKED_KINDS:
            fitted.append(example)
    return fitted, judged


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fidelity", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds real/ and train/")
    parser.add_argument("cache", type=Path, help="about 2 GB; empty it after a change to the cues or the faults")
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hold-out", action="store_true", help="leave more scenes out, to compare designs on them")
    arguments = parser.parse_args()
    # More threads would change the order of sums, and so the weights.
    torch.set_num_threads(1)
    cv2.setNumThreads(1)

    examples = examples_of(arguments.data, arguments.cache)
    fitted, judged = split(examples, {"train"} if arguments.hold_out else {"train", "held_out"})
    network = fit(fitted, arguments.steps, arguments.seed)
    export(network, arguments.output)
    report(network, judged)


if __name__ == "__main__":
    main()
