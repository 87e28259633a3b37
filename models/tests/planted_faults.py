"""Scores the evaluation's photos with known faults, each against its reference from another pose.

planted_faults.py PRIQA RENDERS SCRATCH
"""

import csv
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from requirements import at_least, at_most, hold
from scipy.stats import mannwhitneyu

PRIQA, RENDERS, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
REQUIREMENTS = {
    "AUROC for moved parts": at_least(0.93, guard=0.91),
    "highest score of black": at_most(0.5),
    "highest score of white": at_most(0.5),
    "highest score of noise": at_most(0.5),
    "negatives 0.1 below their photo": at_least(0.95),
    "lowest score of a reference against itself": at_least(0.99),
    "other scenes without overlap": at_least(0.95),
}


def score(name: str, queries: Sequence[np.ndarray], references: Sequence[Path]) -> list[dict]:
    folder = SCRATCH / name
    folder.mkdir()
    for index, query in enumerate(queries):
        Image.fromarray(query).save(folder / f"{index}.bmp")
    with open(folder / "pairs.csv", "w", newline="") as file:
        csv.writer(file).writerows([("query", "reference"), *((f"{i}.bmp", r) for i, r in enumerate(references))])
    job = [PRIQA, "score", "--pairs", folder / "pairs.csv", "-o", folder / "out", "--format", "jsonl", "--quiet"]
    return [json.loads(line) for line in subprocess.check_output(job).splitlines()]


def scores(name: str, queries: Sequence[np.ndarray], references: Sequence[Path]) -> np.ndarray:
    return np.array([row["score"] for row in score(name, queries, references)])


def load(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def swap(photo: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The photo with two rectangles of a fifth to a third of each side exchanged, and which pixels moved."""
    sides = np.array(photo.shape[:2])
    size = (sides * rng.uniform(0.2, 0.33, 2)).astype(int)
    corners = np.zeros((2, 2), int)
    while (np.abs(corners[0] - corners[1]) < size).all():
        corners = rng.integers(sides - size, size=(2, 2))
    here, there = (np.s_[y : y + size[0], x : x + size[1]] for y, x in corners)
    query, moved = photo.copy(), np.zeros(photo.shape[:2], bool)
    query[here], query[there] = photo[there], photo[here]
    moved[here] = moved[there] = True
    return query, moved


def main() -> None:
    with open(RENDERS / "triples.csv", newline="") as file:
        triples = list(csv.DictReader(file))
    clean = [row for row in triples if row["group"] == "clean"]
    photos, references = [load(RENDERS / row["query"]) for row in clean], [RENDERS / row["reference"] for row in clean]
    on_black = {row["scene"] for row in triples if row["group"] == "object"}
    textured = [index for index, row in enumerate(clean) if row["scene"] not in on_black]
    rng, figures = np.random.default_rng(0), {}

    # Two rectangles of a black background can change places unseen, so objects are left out.
    queries, masks = zip(*(swap(photos[index], rng) for index in 4 * textured), strict=True)
    score("moved", queries, [references[index] for index in 4 * textured])
    maps = (np.asarray(Image.open(SCRATCH / f"moved/out/quality_map/{index}.png")) for index in range(len(masks)))
    samples = ((found[~moved][::7], found[moved][::7]) for found, moved in zip(maps, masks, strict=True))
    areas = [mannwhitneyu(still, moved).statistic / still.size / moved.size for still, moved in samples]
    figures["AUROC for moved parts"] = np.mean(areas)

    shape = (240, 320, 3)
    blanks = {"black": np.zeros(shape), "white": np.full(shape, 255), "noise": rng.integers(256, size=shape)}
    for name, blank in blanks.items():
        most = scores(name, [blank.astype(np.uint8)] * len(textured), [references[index] for index in textured]).max()
        figures[f"highest score of {name}"] = most

    gaps = scores("photos", photos, references) - scores("negatives", [255 - photo for photo in photos], references)
    figures["negatives 0.1 below their photo"] = np.mean(gaps > 0.1)
    itself = scores("itself", [load(path) for path in references], references)
    figures["lowest score of a reference against itself"] = itself.min()

    strangers = [(a, b) for a in range(len(clean)) for b in rng.choice(len(clean), 8, replace=False)]
    strangers = sorted((b, a) for a, b in strangers if clean[a]["scene"] != clean[b]["scene"])
    rows = score("strangers", [photos[a] for _, a in strangers], [references[b] for b, _ in strangers])
    figures["other scenes without overlap"] = np.mean([row["status"] == "no_overlap" for row in rows])
    hold(figures, REQUIREMENTS)


if __name__ == "__main__":
    main()
