"""Holds the judge's figures on a splat's renders to their requirements, and retouches those renders.

splat_renders.py PRIQA SCENE SCRATCH, where SCRATCH holds the judge's figures.json
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from requirements import at_least, at_most, hold

PRIQA, SCENE, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
REQUIREMENTS = {
    "map_plcc": at_least(0.75, guard=0.675),
    "mae": at_most(0.04),
    "srcc": at_least(0.85),
    "pick": at_least(0.96),
    "clean": at_least(0.96),
    "boxed": at_most(0.15),
    "rejected": at_most(0.02),
    "harmful retouchings that pay": at_most(0, guard=0.1),
}


def grained(image: Image.Image, deviation: float) -> Image.Image:
    noise = np.random.default_rng(0).normal(0.5, deviation, (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


RETOUCHINGS = {
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.9),
    "dark": lambda image: ImageEnhance.Brightness(image).enhance(0.7),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "harder": lambda image: ImageEnhance.Contrast(image).enhance(1.3),
    "flatter": lambda image: ImageEnhance.Contrast(image).enhance(0.8),
    "saturated": lambda image: ImageEnhance.Color(image).enhance(1.5),
    "sharpened": lambda image: image.filter(ImageFilter.UnsharpMask(2, 150, 0)),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(1.2)),
    "grained": lambda image: grained(image, 3),
}


def scored(method: str, retouching: str) -> np.ndarray:
    """Each view's fidelity and true SSIM."""
    folder = SCRATCH / method / retouching
    folder.mkdir(parents=True)
    for render in (SCENE / "renders" / method).iterdir():
        retouch = RETOUCHINGS.get(retouching, Image.Image.copy)
        retouch(Image.open(render).convert("RGB")).save(folder / f"{render.stem}.bmp")
    job = [PRIQA, "score", folder, "-r", SCENE / "photos", "--cameras", SCENE / "transforms.json"]
    output = subprocess.check_output([*job, "--truth", SCENE / "truth", "--format", "jsonl", "--quiet"])
    return np.array([(row["fidelity"], row["ssim"]) for row in map(json.loads, output.splitlines())])


def main() -> None:
    plain, paid = scored("dense_1200", "plain"), []
    for name in RETOUCHINGS:
        found, true = (scored("dense_1200", name) - plain).T
        print(f"{name}: fidelity {found.mean():+.3f} and at most {found.max():+.3f}; SSIM {true.mean():+.3f}")
        paid += list(found[true < 0] > 0)
    figures = json.loads((SCRATCH / "figures.json").read_text())
    hold(figures | {"harmful retouchings that pay": np.mean(paid)}, REQUIREMENTS)


if __name__ == "__main__":
    main()
