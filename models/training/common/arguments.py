"""The command line of a training program."""

import argparse
from pathlib import Path

MODELS = Path(__file__).resolve().parents[2]


def parse(package: str, description: str | None, graph: str, steps: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m {package}", description=description)
    parser.add_argument("data", type=Path, help="the folder that holds real/ and train/")
    parser.add_argument("cache", type=Path, help="a folder for renders, labels and cues")
    parser.add_argument("--output", type=Path, default=MODELS / graph)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hold-out", action="store_true", help="report on the held-out scenes, to compare designs")
    arguments = parser.parse_args()
    if not all((arguments.data / part).exists() for part in ("real/triples.csv", "train/scenes", "train/photos")):
        parser.error(f"{arguments.data} lacks real/triples.csv, train/scenes or train/photos")
    return arguments
