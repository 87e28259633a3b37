"""Fails if the judge's figures, or the share of real pairs that overlap, fall below the model card's.

Usage: accuracy.py FIGURES.json RESULTS.jsonl
"""

import json
import sys
from pathlib import Path

# The card's figures, less what rounding on another CPU may cost.
FLOORS = {"map_plcc": 0.67, "score_srcc": 0.83, "pick": 0.89, "clean": 0.92, "overlapping": 0.95}
FLOORS |= {"plcc_dense": 0.52, "plcc_generative": 0.665, "plcc_object": 0.77, "plcc_sparse": 0.7}
CEILINGS = {"score_mae": 0.06}


def main() -> None:
    figures = json.loads(Path(sys.argv[1]).read_text())
    rows = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
    figures["overlapping"] = sum(row["status"] == "ok" for row in rows) / len(rows)
    print(figures)
    faults = [f"{name} is under {floor}" for name, floor in FLOORS.items() if not figures[name] >= floor]
    faults += [f"{name} is over {ceiling}" for name, ceiling in CEILINGS.items() if not figures[name] <= ceiling]
    if faults:
        sys.exit("; ".join(faults))


if __name__ == "__main__":
    main()
