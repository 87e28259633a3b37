"""Plants blur, floaters and haze in photos of about 1000 pixels, and judges them against another view.

fidelity.py PRIQA DATA SCRATCH

No weight was fitted to the photos: the fox with near references, and Tanks and Temples with far ones.
"""

import collections
import csv
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from requirements import at_least, hold
from scipy.stats import mannwhitneyu

PRIQA, DATA, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
SIDE = 1008
REQUIREMENTS = {
    "near blur: AUROC": at_least(0.95),
    "near floaters: AUROC": at_least(0.95),
    "near haze: AUROC": at_least(0.95),
    "far blur: AUROC": at_least(0.95),
    "far floaters: AUROC": at_least(0.95, guard=0.85),
    "far haze: AUROC": at_least(0.95, guard=0.73),
    "near blur: in a small region": at_least(0.8),
    "near floaters: in a small region": at_least(0.8),
    "near haze: in a small region": at_least(0.8, guard=0.7),
    "far blur: in a small region": at_least(0.8, guard=0.75),
    "far floaters: in a small region": at_least(0.8, guard=0.45),
    "near sound: without a region": at_least(0.85, guard=0.5),
    "far sound: without a region": at_least(0.85, guard=0.75),
    "near sound beats soft": at_least(1),
    "far sound beats soft": at_least(1),
    "near further beats soft": at_least(0.8),
}


def load(path: Path) -> np.ndarray:
    image = cv2.imread(str(path))
    scale = SIDE / max(image.shape)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def views() -> dict[str, list[list[Path]]]:
    """Each photo, its reference, and a view from further away if there is one."""
    fox = sorted((DATA / "geometry/fox").rglob("*.jpg"))
    with open(DATA / "real/triples.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["scene"].startswith("tnt") and "large" in row["truth"]]
    others = sorted({(DATA / "real" / row["truth"], DATA / "real" / row["reference"]) for row in rows})
    near = [[fox[at], fox[at + 1], fox[at - 2]] for at in range(2, len(fox) - 1, 2)]
    return {"near": near, "far": list(map(list, others))}


def plant(photo: np.ndarray, kind: str, rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """The photo with faults of one kind, and the opacity of each."""
    height, width = photo.shape[:2]
    y, x = np.ogrid[:height, :width]
    query, opacities = photo.astype(np.float32), []
    for _ in range(5 if kind == "floaters" else 1):
        across, down = x - rng.uniform(0.2, 0.8) * width, y - rng.uniform(0.2, 0.8) * height
        if kind == "blur":
            opacity, fault = np.maximum(abs(across), abs(down)) < 90, cv2.GaussianBlur(query, (0, 0), 2.5)
        elif kind == "haze":
            opacity, fault = np.exp(-((np.hypot(across, down) / 120) ** 4)), 0.6 * query + 0.4 * 220
        else:
            opacity = np.exp(-((np.hypot(across, down) / rng.uniform(10, 25)) ** 4))
            fault = 0.2 * query + 0.8 * rng.uniform(30, 230, 3)
        query = query + opacity[..., None] * (fault - query)
        opacities.append(opacity)
    return (query + 0.5).astype(np.uint8), opacities


def is_boxed(opacity: np.ndarray, regions: list[dict]) -> bool:
    y, x = (where.mean() for where in np.nonzero(opacity > 0.5))
    small = (box for box in regions if box["width"] * box["height"] < opacity.size / 8)
    return any(0 <= x - box["x"] < box["width"] and 0 <= y - box["y"] < box["height"] for box in small)


def measure(photos: list[list[Path]]) -> dict[str, list[float]]:
    rng, cases = np.random.default_rng(0), []
    for number, files in enumerate(photos):
        photo, reference, *further = map(load, files)
        cv2.imwrite(str(SCRATCH / f"{number}.bmp"), reference)
        queries = {kind: plant(photo, kind, rng) for kind in ("blur", "floaters", "haze")}
        queries |= {"sound": (photo, []), "soft": (cv2.GaussianBlur(photo, (0, 0), 1.2), [])}
        queries |= {"further": (further[0], [])} if further else {}
        for kind, (query, opacities) in queries.items():
            cv2.imwrite(str(SCRATCH / f"{number}_{kind}.bmp"), query)
            cases.append((number, kind, opacities))
    lines = ["query,reference", *(f"{number}_{kind}.bmp,{number}.bmp" for number, kind, _ in cases)]
    (SCRATCH / "pairs.csv").write_text("\n".join(lines))
    job = [PRIQA, "score", "--pairs", SCRATCH / "pairs.csv", "-o", SCRATCH / "out", "--format", "jsonl", "--quiet"]
    rows = map(json.loads, subprocess.check_output(job).splitlines())

    values, fidelities = collections.defaultdict(list), {}
    for (number, kind, opacities), row in zip(cases, rows, strict=True):
        fidelities[number, kind] = row["fidelity"]
        if opacities:
            opacity = np.max(opacities, 0)
            found = cv2.imread(str(SCRATCH / f"out/fidelity_map/{number}_{kind}.png"), cv2.IMREAD_GRAYSCALE)
            sound, faulty = found[opacity < 0.05][::31], found[opacity > 0.5][::7]
            values[f"{kind}: AUROC"].append(mannwhitneyu(sound, faulty).statistic / sound.size / faulty.size)
            values[f"{kind}: in a small region"] += [is_boxed(each, row["regions"]) for each in opacities]
        elif kind == "sound":
            values["sound: without a region"].append(not row["regions"])
        elif kind == "soft":
            values["sound beats soft"].append(fidelities[number, "sound"] > row["fidelity"])
        else:
            values["further beats soft"].append(row["fidelity"] > fidelities[number, "soft"])
    return values


def main() -> None:
    values = {f"{group} {name}": own for group, photos in views().items() for name, own in measure(photos).items()}
    hold({name: np.mean(own) for name, own in values.items()}, REQUIREMENTS)


if __name__ == "__main__":
    main()
