"""Fits splats to three real views plus candidates, chosen and masked in several ways, and prints PSNR and SSIM on other
real views. It resumes from CACHE.

python -m benefit PRIQA DATA CACHE
"""

import functools
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from common.storage import cached, load_image
from common.workers import for_each
from splatting import fitter
from splatting.fitter import View

from .scenes import GENERATED, REAL, SCENES, TEST, prepare

PRIQA, DATA, CACHE = (Path(argument).absolute() for argument in sys.argv[1:])
NONE, RANDOM, TRUE = "No candidates", "One at random", "The true photos"
EXPORTS = ["--masks plain", "--keep 100", "--keep 75", "--keep-above 0.8", "--soft"]
# Each draw has another start, and for RANDOM other candidates.
DRAWS = 2
STEPS, PIXELS_PER_SPLAT = 400, 5


def halved(view: View, photo: np.ndarray, weights: np.ndarray | None = None) -> View:
    """Fits run at half the size that priqa sees."""

    def shrink(image: np.ndarray) -> np.ndarray:
        even = image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2]
        return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    intrinsics = np.diag([0.5, 0.5, 1]) @ view.intrinsics
    return replace(
        view, photo=shrink(photo), intrinsics=intrinsics, weights=1.0 if weights is None else shrink(weights) / 255
    )


def exported(scene: str, options: str, views: list[View]) -> list[View]:
    """The winners with their masks. A viewpoint may have none."""
    folder = CACHE / scene / options.replace(" ", "").lstrip("-")
    if not (folder / "transforms.json").exists():
        job = [str(PRIQA), "score", "views", "-r", "photos", "--cameras", "transforms.json", "--export", folder.name]
        subprocess.run([*job, *options.split(), "--threads", "1"], cwd=folder.parent, check=True, capture_output=True)
    return [
        halved(views[index], load_image(file), np.asarray(Image.open(folder / "masks" / file.name)))
        for index in GENERATED
        for file in folder.glob(f"images/view{index}_*")
    ]


def generated(rng: Generator, scene: str, condition: str, views: list[View]) -> list[View]:
    if condition in EXPORTS:
        return exported(scene, condition, views)
    if condition == RANDOM:
        files = [sorted((CACHE / scene / f"views/view{index}").iterdir()) for index in GENERATED]
        return [
            halved(views[i], load_image(own[rng.integers(len(own))])) for i, own in zip(GENERATED, files, strict=True)
        ]
    return [halved(views[index], views[index].photo) for index in GENERATED if condition == TRUE]


def fit(scene: str, condition: str, draw: int) -> np.ndarray:
    views, rng = prepare(DATA, CACHE, scene), np.random.default_rng(draw)
    real, tests = ([halved(views[index], views[index].photo) for index in kind] for kind in (REAL, TEST))
    fitted, budget = real + generated(rng, scene, condition, views), real[0].photo[..., 0].size // PIXELS_PER_SPLAT
    renders = fitter.fit(CACHE, fitted, tests, budget, [STEPS], draw).renders[0]
    pairs = [(view.photo, render) for view, render in zip(tests, renders, strict=True)]
    window = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    psnr = [peak_signal_noise_ratio(*pair, data_range=255) for pair in pairs]
    return np.mean([psnr, [structural_similarity(*pair, data_range=255, **window) for pair in pairs]], 1)


def result(scene: str, condition: str) -> np.ndarray:
    """PSNR and SSIM."""
    name = CACHE / scene / "results" / "".join(filter(str.isalnum, condition))
    return np.mean(
        [cached(name / str(draw), functools.partial(fit, scene, condition, draw)) for draw in range(DRAWS)], 0
    )


def run(job: tuple[str, str]) -> None:
    result(*job)


def main() -> None:
    conditions = [NONE, RANDOM, TRUE, *EXPORTS]
    fitter.program(CACHE)
    for_each("scenes", functools.partial(prepare, DATA, CACHE), list(SCENES))
    for_each("fits", run, [(scene, condition) for condition in conditions for scene in SCENES])
    results = {condition: np.array([result(scene, condition) for scene in SCENES]) for condition in conditions}
    random, true = results[RANDOM].mean(0), results[TRUE].mean(0)
    print(
        "| Candidates |", " | ".join(SCENES), "| PSNR | SSIM | Share of the way |\n" + "|---" * (len(SCENES) + 4) + "|"
    )
    for condition in [NONE, RANDOM, *EXPORTS, TRUE]:
        (psnr, ssim), each = results[condition].mean(0), " | ".join(f"{own:.2f}" for own in results[condition][:, 0])
        shares = ", ".join(f"{share:.0%}" for share in ([psnr, ssim] - random) / (true - random))
        print(f"| {condition} | {each} | {psnr:.2f} | {ssim:.3f} | {shares} |")
