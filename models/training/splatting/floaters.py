"""Plants floaters in a splat, and measures what `priqa inspect` does about them."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from . import ply

FLOATERS, FIRST_PLACES = 12, 20


def plant(rng: np.random.Generator, splats: np.ndarray, frames: list[np.ndarray]) -> list[np.ndarray]:
    """Clouds of one to 80 Gaussians, each between a camera and the scene. `frames` are camera-to-world, with z back."""
    clouds = []
    for _ in range(FLOATERS):
        frame = frames[rng.integers(len(frames))]
        local = (splats[:, :3] - frame[:3, 3]) @ frame[:3, :3]
        target = splats[rng.choice(np.flatnonzero(np.abs(local[:, :2]).max(1) < -0.3 * local[:, 2])), :3]
        offset = rng.uniform(0.3, 0.75) * (target - frame[:3, 3])
        size, count = rng.uniform(0.008, 0.035) * np.linalg.norm(offset), rng.choice([1, 5, 25, 80])
        colour = splats[rng.integers(len(splats)), 6:9] if rng.random() < 0.5 else rng.uniform(-1.7, 1.7, 3)
        cloud = np.zeros((count, len(ply.COLUMNS)))
        cloud[:, :3] = frame[:3, 3] + offset + size * (count > 1) * rng.normal(size=(count, 3))
        cloud[:, 6:9] = colour + 0.2 * rng.normal(size=(count, 3))
        cloud[:, 18] = rng.uniform(-1.5, 4) + 0.3 * rng.normal(size=count)
        cloud[:, 19:22] = np.log(size / count**0.2) + 0.3 * rng.normal(size=(count, 3))
        cloud[:, 22:] = rng.normal(size=(count, 4))
        clouds.append(cloud)
    return clouds


def held_out_psnr(priqa: Path, splat: Path, scene: Path) -> float:
    """A scene's folder has `photos/`, `truth/` and `transforms.json`."""
    cameras = json.loads((scene / "transforms.json").read_text())
    truths = {file.stem: file for file in (scene / "truth").iterdir()}
    cameras["frames"] = [frame for frame in cameras["frames"] if Path(frame["file_path"]).stem in truths]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cameras.json").write_text(json.dumps(cameras))
        subprocess.run([priqa, "render", splat, "--cameras", f"{folder}/cameras.json", "-o", folder, "-q"], check=True)
        pairs = [[Image.open(file), Image.open(f"{folder}/{stem}.png")] for stem, file in truths.items()]
        errors = [np.mean(np.square(np.subtract(*np.array(pair, float)))) for pair in pairs]
    return float(np.mean(10 * np.log10(255**2 / np.array(errors))))


def inspect(priqa: Path, splats: list[Path], scene: Path, *options: str | Path) -> list[dict]:
    job = [priqa, "inspect", *splats, "-r", scene / "photos", "--cameras", scene / "transforms.json", *options]
    return [json.loads(line) for line in subprocess.check_output([*job, "--format", "jsonl", "-q"]).splitlines()]


def cleaned(priqa: Path, splats: np.ndarray, scene: Path) -> tuple[float, float, list[dict]]:
    """The held-out PSNR before and after `--clean`, and the places."""
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before.ply"), Path(folder, "after.ply")
        ply.write(before, splats)
        places = inspect(priqa, [before], scene, "--clean", after, "--views", "4")[0]["places"]
        return held_out_psnr(priqa, before, scene), held_out_psnr(priqa, after, scene), places


def figures(priqa: Path, splats: np.ndarray, scene: Path, seed: int) -> dict[str, float]:
    frames = [
        np.array(own["transform_matrix"]) for own in json.loads((scene / "transforms.json").read_text())["frames"]
    ]
    clouds = plant(np.random.default_rng(seed), splats, frames)
    sound, untouched, _ = cleaned(priqa, splats, scene)
    spoilt, mended, places = cleaned(priqa, np.vstack([splats, *clouds]), scene)

    def is_found(cloud: np.ndarray) -> bool:
        gaps = [np.linalg.norm(cloud[:, :3].mean(0) - own["position"]) / own["radius"] for own in places[:FIRST_PLACES]]
        return any(gap < 1.5 and own["cause"] == "floater" for gap, own in zip(gaps, places, strict=False))

    return {
        "dB gained on an untouched fit": untouched - sound,
        "dB that the floaters cost": sound - spoilt,
        "share of that recovered": (mended - spoilt) / (sound - spoilt),
        "floaters among the first places": float(np.mean([is_found(cloud) for cloud in clouds])),
    }
