"""Smear one patch of a photo, and see whether the worst region of `priqa score` is centred on it."""

import argparse
import csv
import json
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from requirements import at_least, at_most, hold

REQUIREMENTS = {
    "worst box on the patch, against the same pose": at_least(0.9),
    "worst box on the patch, against the next view": at_least(0.9),
    "clean photos with a region": at_most(0.15, guard=0.2),
}
# A patch of sky looks the same smeared. This is the least mean change, in grey levels, that counts as a fault.
VISIBLE = 8


def smeared(photo: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """The photo with a box of a fifth to a third of each side blurred or dragged, and that box."""
    height, width = photo.shape[:2]
    reach = rng.uniform(0.015, 0.03) * max(height, width)
    across, down = [(reach, reach), (2 * reach, 1), (1, 2 * reach)][rng.integers(3)]
    smear = cv2.GaussianBlur(photo, (0, 0), sigmaX=across, sigmaY=down)
    for _ in range(50):
        w, h = (int(side * rng.uniform(0.2, 0.33)) for side in (width, height))
        x, y = int(rng.integers(width - w)), int(rng.integers(height - h))
        if cv2.absdiff(smear, photo)[y : y + h, x : x + w].mean() >= VISIBLE:
            break
    result = photo.copy()
    result[y : y + h, x : x + w] = smear[y : y + h, x : x + w]
    return result, [x, y, w, h]


def is_centred(regions: list[dict], box: list[int]) -> bool:
    x, y, w, h = box
    return any(x <= r["x"] + r["width"] / 2 <= x + w and y <= r["y"] + r["height"] / 2 <= y + h for r in regions[:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("priqa")
    parser.add_argument("scenes", type=Path, help="a folder with one folder of views for each scene")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--views", type=int, default=3, help="of each scene")
    parser.add_argument("--keep", type=Path, help="a folder for the images, the maps and the rows")
    options = parser.parse_args()
    rng, cases = np.random.default_rng(options.seed), []

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for scene in sorted(options.scenes.resolve().iterdir()):
            views = sorted(scene.iterdir())
            for index in rng.choice(len(views) - 1, options.views, replace=False):
                photo, query = cv2.imread(str(views[index])), folder / f"{scene.name}_{index}.bmp"
                assert photo is not None, views[index]
                image, box = smeared(photo, rng)
                cv2.imwrite(str(query), image)
                cases += [("same pose", query, views[index], box), ("next view", query, views[index + 1], box)]
                cases.append(("clean", views[index], views[index + 1], box))
        with open(folder / "pairs.csv", "w", newline="") as file:
            csv.writer(file).writerows([("kind", "query", "reference", "box"), *cases])
        command = [options.priqa, "score", "--pairs", folder / "pairs.csv", "--format", "jsonl", "--quiet"]
        output = subprocess.check_output(command + (["-o", folder / "out", "--npy"] if options.keep else []))
    rows = [(kind, box, json.loads(line)) for (kind, _, _, box), line in zip(cases, output.splitlines(), strict=True)]

    figures = {}
    for wanted in ["same pose", "next view"]:
        hits = [is_centred(row["regions"], box) for kind, box, row in rows if kind == wanted and row["status"] == "ok"]
        figures[f"worst box on the patch, against the {wanted}"] = np.mean(hits)
    clean = [row for kind, _, row in rows if kind == "clean" and row["status"] == "ok"]
    hold(figures | {"clean photos with a region": np.mean([bool(row["regions"]) for row in clean])}, REQUIREMENTS)


if __name__ == "__main__":
    main()
