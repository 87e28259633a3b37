"""How often `priqa check` names planted faults, beside the variance of the Laplacian.

python -m checking.evaluation PRIQA DATA VERSIONS SCENE...
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from .spoiling import FAULTS, one_in_three, spoil


def check(priqa: Path, folder: Path, *options: str | Path) -> list[dict]:
    job = [
        priqa,
        "check",
        folder / "photos",
        "--cameras",
        folder / "transforms.json",
        "--format",
        "jsonl",
        "-q",
        *options,
    ]
    return [json.loads(line) for line in subprocess.check_output(job).splitlines()]


def laplacian_scores(folder: Path) -> np.ndarray:
    """Each photo's variance of the Laplacian, over the capture's median."""
    greys = (np.asarray(Image.open(file).convert("L")) for file in sorted(folder.glob("photos/*")))
    variances = np.array([cv2.Laplacian(grey, cv2.CV_32F).var() for grey in greys])
    return variances / np.median(variances)


def figures(priqa: Path, data: Path, versions: int, scenes: list[Path]) -> dict[str, float]:
    """A scene has `transforms.json`, and its images in `photos/` and `truth/`."""
    strangers, planted, named, baseline = sorted(data.glob("train/photos/*/*"))[::5], [], [], []
    for scene, version in ((scene, version) for scene in scenes for version in range(versions)):
        files = sorted([*scene.glob("photos/*"), *scene.glob("truth/*")], key=lambda file: file.name)
        photos, rng = (
            {file.stem: np.asarray(Image.open(file).convert("RGB")) for file in files},
            np.random.default_rng(version),
        )
        cameras, plan = json.loads((scene / "transforms.json").read_text()), one_in_three(rng, len(files), version)
        with tempfile.TemporaryDirectory() as folder:
            spoil(rng, photos, cameras, plan, Path(folder), strangers)
            named += [[fault in row["faults"] for fault in FAULTS] for row in check(priqa, Path(folder))]
            baseline += list(laplacian_scores(Path(folder)))
        planted += [[fault in own for fault in FAULTS] for own in plan]
    truth, said, laplacian = np.array(planted), np.array(named), np.array(baseline)
    # The baseline gets the best threshold that raises no more false alarms.
    threshold = np.sort(laplacian[~truth[:, 0]])[said[~truth[:, 0], 0].sum()]
    return {f"{fault} named": float(said[truth[:, at], at].mean()) for at, fault in enumerate(FAULTS)} | {
        "untouched photos without a name": float(1 - said[~truth.any(1)].any(1).mean()),
        "blurred named by the Laplacian": float((laplacian[truth[:, 0]] < threshold).mean()),
        "frames": len(truth),
    }


if __name__ == "__main__":
    found = figures(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), [Path(own) for own in sys.argv[4:]])
    print(*(f"{name}: {value:.3f}" for name, value in found.items()), sep="\n")
