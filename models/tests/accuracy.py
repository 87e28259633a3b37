"""Fails if the judges' figures, or the shares of right statuses and of photos without a region, fall below the card's.

Usage: accuracy.py QUALITY.json FIDELITY.json RESULTS.jsonl
"""

import json
import sys
from pathlib import Path

# The card's figures, less what rounding on another CPU may cost.
QUALITY = {"map_plcc": 0.675, "score_srcc": 0.86, "pick": 0.9, "clean": 0.935, "overlapping": 0.95}
QUALITY |= {"plcc_dense": 0.53, "plcc_generative": 0.675, "plcc_object": 0.77, "plcc_sparse": 0.715}
QUALITY |= {"photos_without_region": 23}
FIDELITY = {"map_plcc": 0.63, "plcc_dense": 0.33, "score_srcc": 0.71, "pick": 0.87}
MOST_QUALITY_ERROR = 0.052


def faults_of(title: str, figures: dict[str, float], floors: dict[str, float]) -> list[str]:
    print(title, figures)
    return [f"{title}: {name} is under {floor}" for name, floor in floors.items() if not figures[name] >= floor]


def main() -> None:
    quality, fidelity = (json.loads(Path(file).read_text()) for file in sys.argv[1:3])
    rows = [json.loads(line) for line in Path(sys.argv[3]).read_text().splitlines()]
    quality["overlapping"] = sum(row["status"] == "ok" for row in rows) / len(rows)
    quality["photos_without_region"] = sum(not row["regions"] for row in rows if "/truth/" in row["query"])
    faults = faults_of("quality", quality, QUALITY) + faults_of("fidelity", fidelity, FIDELITY)
    if not quality["score_mae"] <= MOST_QUALITY_ERROR:
        faults.append(f"quality: score_mae is over {MOST_QUALITY_ERROR}")
    if faults:
        sys.exit("; ".join(faults))


if __name__ == "__main__":
    main()
