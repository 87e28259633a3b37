"""Counts the real photos that get a region although nothing is wrong with them. No weight was fitted to these.

real_photos.py PRIQA REAL SCRATCH
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

from requirements import at_most, hold

PRIQA, REAL, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])


def main() -> None:
    with open(REAL / "triples.csv", newline="") as file:
        pairs = {
            (REAL / row["truth"], REAL / row["reference"]) for row in csv.DictReader(file) if row["use"] == "check"
        }
    with open(SCRATCH / "photos.csv", "w", newline="") as file:
        csv.writer(file).writerows([("query", "reference"), *sorted(pairs)])
    output = subprocess.check_output([PRIQA, "score", "--pairs", SCRATCH / "photos.csv", "--format", "jsonl", "-q"])
    rows = [json.loads(line) for line in output.splitlines()]
    boxed = sum(bool(row["regions"]) for row in rows) / len(rows)
    hold({"real photos with a region": boxed}, {"real photos with a region": at_most(0.15, guard=0.32)})


if __name__ == "__main__":
    main()
