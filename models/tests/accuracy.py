"""Holds the judges' figures, and those of the statuses, the regions and the uncertainty, to their requirements.

Usage: accuracy.py QUALITY.json FIDELITY.json RESULTS.jsonl RENDERS
"""

import json
import sys
from pathlib import Path

import numpy as np
from requirements import at_least, at_most, hold
from scipy.stats import spearmanr

REQUIREMENTS = {
    "quality map_plcc": at_least(0.75, guard=0.675),
    "quality plcc_dense": at_least(0.75, guard=0.53),
    "quality plcc_sparse": at_least(0.75, guard=0.715),
    "quality plcc_generative": at_least(0.75, guard=0.675),
    "quality plcc_object": at_least(0.75),
    "quality score_srcc": at_least(0.85),
    "quality score_mae": at_most(0.05),
    "quality pick": at_least(0.9),
    "quality clean": at_least(0.96, guard=0.935),
    "fidelity map_plcc": at_least(0.75, guard=0.63),
    "fidelity plcc_dense": at_least(0.75, guard=0.29),
    "fidelity score_srcc": at_least(0.85, guard=0.69),
    "fidelity pick": at_least(0.96, guard=0.78),
    "rows with overlap": at_least(0.95),
    "photos with a region": at_most(0.15, guard=7 / 30),
    "within_uncertainty": at_least(0.75),
    "mean_uncertainty": at_most(0.12),
    "uncertainty_srcc": at_least(0.25, guard=0.22),
}


def calibration(rows: list[dict], renders: Path) -> dict[str, float]:
    """Of the renders, without the photos."""
    targets = np.load(renders / "targets.npz")
    named = [(row, name) for row in rows if (name := str(Path(row["query"]).relative_to(renders))) in targets]
    errors, bounds = np.array([(abs(row["score"] - targets[name].mean()), row["uncertainty"]) for row, name in named]).T
    figures = [np.mean(errors <= bounds), bounds.mean(), spearmanr(bounds, errors).statistic]
    return dict(
        zip(["within_uncertainty", "mean_uncertainty", "uncertainty_srcc"], np.round(figures, 3).tolist(), strict=True)
    )


def main() -> None:
    figures = {}
    for kind, file in zip(["quality", "fidelity"], sys.argv[1:3], strict=True):
        figures |= {f"{kind} {name}": value for name, value in json.loads(Path(file).read_text()).items()}
    rows = [json.loads(line) for line in Path(sys.argv[3]).read_text().splitlines()]
    figures["rows with overlap"] = np.mean([row["status"] == "ok" for row in rows])
    figures["photos with a region"] = np.mean([bool(row["regions"]) for row in rows if "/truth/" in row["query"]])
    hold(figures | calibration(rows, Path(sys.argv[4])), REQUIREMENTS)


if __name__ == "__main__":
    main()
