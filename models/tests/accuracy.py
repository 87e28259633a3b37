"""Fails if the judges' figures, or those of the statuses, the regions and the uncertainty, fall below the card's.

Usage: accuracy.py QUALITY.json FIDELITY.json RESULTS.jsonl RENDERS
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

# The card's figures, less what rounding on another CPU may cost.
QUALITY = {"map_plcc": 0.675, "score_srcc": 0.86, "pick": 0.9, "clean": 0.935, "overlapping": 0.95}
QUALITY |= {"plcc_dense": 0.53, "plcc_generative": 0.675, "plcc_object": 0.77, "plcc_sparse": 0.715}
QUALITY |= {"photos_without_region": 23}
FIDELITY = {"map_plcc": 0.63, "plcc_dense": 0.33, "score_srcc": 0.71, "pick": 0.87}
QUALITY |= {"within_uncertainty": 0.75}
CEILINGS = {"score_mae": 0.052, "mean_uncertainty": 0.12}


def faults_of(title: str, figures: dict[str, float], floors: dict[str, float]) -> list[str]:
    print(title, figures)
    return [f"{title}: {name} is under {floor}" for name, floor in floors.items() if not figures[name] >= floor]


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
    quality, fidelity = (json.loads(Path(file).read_text()) for file in sys.argv[1:3])
    rows = [json.loads(line) for line in Path(sys.argv[3]).read_text().splitlines()]
    quality["overlapping"] = sum(row["status"] == "ok" for row in rows) / len(rows)
    quality["photos_without_region"] = sum(not row["regions"] for row in rows if "/truth/" in row["query"])
    quality |= calibration(rows, Path(sys.argv[4]))
    faults = faults_of("quality", quality, QUALITY) + faults_of("fidelity", fidelity, FIDELITY)
    faults += [f"{name} is over {ceiling}" for name, ceiling in CEILINGS.items() if not quality[name] <= ceiling]
    if faults:
        sys.exit("; ".join(faults))


if __name__ == "__main__":
    main()
