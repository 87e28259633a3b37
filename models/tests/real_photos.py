"""Counts the real photos that get a region although nothing is wrong with them. No weight was fitted to these.

real_photos.py PRIQA REAL SCRATCH
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

PRIQA, REAL, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
MOST_WITH_REGION = 0.25


def main() -> None:
    with open(REAL / "triples.csv", newline="") as file:
        pairs = {
            (REAL / row["truth"], REAL / row["reference"]) for row in csv.DictReader(file) if row["use"] == "check"
        }
    with open(SCRATCH / "photos.csv", "w", newline="") as file:
        csv.writer(file).writerows([("query", "reference"), *sorted(pairs)])
    output = subprocess.check_output([PRIQA, "score", "--pairs", SCRATCH / "photos.csv", "--format", "jsonl", "-q"])
    rows = [json.loads(line) for line in output.splitlines()]
    boxed = sum(bool(row["regions"]) for row in rows)
    print(f"real photos with a region: {boxed} of {len(rows)}")
    sys.exit(boxed > MOST_WITH_REGION * len(rows))


if __name__ == "__main__":
    main()
