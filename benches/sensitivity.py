"""Prints how the figures answer known changes of a photo, and how wide a fault must be to get a box.

sensitivity.py PRIQA PHOTOS

PHOTOS is a folder with the JPEG frames of one capture. Each is judged against the next.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

SIDE = 1008
WIDTHS = (8, 16, 32, 64, 128)
FIELDS = ("score", "fidelity", "sharpness", "color_shift")
RANDOM = np.random.default_rng(0)
Change = Callable[[np.ndarray], np.ndarray]

# OpenCV's channels are blue, green and red.
CHANGES: dict[str, Change] = {
    "Unchanged": lambda photo: photo,
    "Blurred by 1 pixel": lambda photo: cv2.GaussianBlur(photo, (0, 0), 1),
    "Blurred by 3 pixels": lambda photo: cv2.GaussianBlur(photo, (0, 0), 3),
    "Noise of 8 levels": lambda photo: photo + RANDOM.normal(0, 8, photo.shape),
    "40% darker": lambda photo: 0.6 * photo,
    "20% less blue": lambda photo: photo * [0.8, 1, 1],
    "Red and blue swapped": lambda photo: photo[..., ::-1],
}
# The power of the opacity's fall: `0.5 ** ((distance / radius) ** power)`.
SOFT, HARD = 4, 40
FAULTS: dict[str, tuple[Change, int]] = {
    "A floater, 80% opaque": (lambda photo: 0.2 * photo + 0.8 * RANDOM.uniform(30, 230, 3), SOFT),
    "The same with a hard edge": (lambda photo: 0.2 * photo + 0.8 * RANDOM.uniform(30, 230, 3), HARD),
    "Haze, 40% opaque": (lambda photo: 0.6 * photo + 0.4 * 220, SOFT),
    "Blur of 2.5 pixels": (lambda photo: cv2.GaussianBlur(photo, (0, 0), 2.5), SOFT),
}


def load(file: Path) -> np.ndarray:
    photo = np.asarray(cv2.imread(str(file)))
    scale = SIDE / max(photo.shape)
    return cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def score(queries: list[np.ndarray], references: list[np.ndarray]) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        for number, (query, reference) in enumerate(zip(queries, references, strict=True)):
            cv2.imwrite(f"{folder}/q{number}.bmp", query.clip(0, 255).round().astype(np.uint8))
            cv2.imwrite(f"{folder}/r{number}.bmp", reference)
        pairs = Path(folder, "pairs.csv")
        pairs.write_text("query,reference\n" + "".join(f"q{at}.bmp,r{at}.bmp\n" for at in range(len(queries))))
        output = subprocess.check_output([sys.argv[1], "score", "--pairs", pairs, "--format", "jsonl", "--quiet"])
    return [json.loads(line) for line in output.splitlines()]


def in_disc(photo: np.ndarray, fault: Change, power: int, centre: np.ndarray, width: int) -> np.ndarray:
    y, x = np.ogrid[: photo.shape[0], : photo.shape[1]]
    opacity = 0.5 ** ((2 * np.hypot(y - centre[0], x - centre[1]) / width) ** power)[..., None]
    return (1 - opacity) * photo + opacity * fault(photo)


def count_boxed(rows: list[dict], centres: list[np.ndarray]) -> int:
    return sum(
        any(0 <= x - box["x"] < box["width"] and 0 <= y - box["y"] < box["height"] for box in row["regions"])
        for row, (y, x) in zip(rows, centres, strict=True)
    )


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    frames = [load(file) for file in sorted(Path(sys.argv[2]).glob("*.jpg"))]
    photos, references = frames[:-1], frames[1:]
    print_row(f"The median of {len(photos)}", *FIELDS)
    for name, change in CHANGES.items():
        rows = score([change(photo) for photo in photos], references)
        print_row(name, *(f"{np.median([row[field] for row in rows]):.2f}" for field in FIELDS))

    centres = [RANDOM.uniform(0.2, 0.8, 2) * photo.shape[:2] for photo in photos]
    print(f"\nWithout a fault, {count_boxed(score(photos, references), centres)} of the places lie in a region.")
    print_row(f"In a region, of {len(photos)}", *WIDTHS)
    for name, fault in FAULTS.items():
        sets = ([in_disc(p, *fault, c, width) for p, c in zip(photos, centres, strict=True)] for width in WIDTHS)
        print_row(name, *(count_boxed(score(queries, references), centres) for queries in sets))


if __name__ == "__main__":
    main()
