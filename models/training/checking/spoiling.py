"""Plants faults in a capture's photos and cameras."""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

FAULTS = ["blurred", "exposure", "wrong_pose", "intruder"]
CELL_SIDE = 32


@dataclass
class Strengths:
    """The range of each fault."""

    # Of a streak, as a share of the longer side.
    blur: tuple[float, float]
    # The logarithm of a gain on the stored values.
    gain: tuple[float, float]
    degrees: tuple[float, float]
    # An intruder's share of the picture.
    area: tuple[float, float]


TRAINED = Strengths(blur=(0.007, 0.035), gain=(0.16, 0.7), degrees=(1.2, 6), area=(0.035, 0.25))
TESTED = Strengths(blur=(0.007, 0.025), gain=(0.22, 0.6), degrees=(2, 2), area=(0.05, 0.12))


@dataclass
class Label:
    faults: set[str] = field(default_factory=set)
    # The share of each cell that an intruder covers.
    cells: np.ndarray = field(default_factory=lambda: np.zeros((CELL_SIDE, CELL_SIDE), np.float32))


def log_uniform(rng: Generator, span: tuple[float, float]) -> float:
    return float(np.exp(rng.uniform(*np.log(span))))


def blurred(rng: Generator, photo: np.ndarray, length: float) -> np.ndarray:
    """A shaken camera's streak, or sometimes a missed focus."""
    if rng.random() < 0.2:
        return cv2.GaussianBlur(photo, (0, 0), length / 4.5)
    along, angle, side = np.linspace(-0.5, 0.5, 200), rng.uniform(0, np.pi), int(length) + 3 | 1
    bend = rng.choice([0, rng.uniform(-0.8, 0.8)]) * (along**2 - 1 / 12)
    path = length * (along + 1j * bend) * np.exp(1j * angle)
    kernel = np.histogram2d(path.imag, path.real, side, [[-side / 2, side / 2]] * 2)[0] / len(path)
    gamma = rng.choice([1, 2.2])
    return cv2.filter2D(photo**gamma, -1, kernel).clip(0) ** (1 / gamma)


def exposed(rng: Generator, photo: np.ndarray, gain: float) -> np.ndarray:
    """Another exposure, tone curve or white balance."""
    kind, gain = rng.random(), gain * rng.choice([-1, 1])
    if kind < 0.2:
        return photo * np.exp(0.6 * gain * np.array([1, rng.uniform(-0.5, 0.5), -1])).astype(np.float32)
    return photo ** np.exp(-1.3 * gain) if kind < 0.3 else photo * np.exp(gain)


def outline(rng: Generator, shape: tuple[int, ...], area: float) -> np.ndarray:
    """A box, an ellipse or a figure, from 0 to 1, that lies wholly inside the picture."""
    kind, (height, width) = rng.integers(3), shape[:2]
    ratio, size = log_uniform(rng, (0.6, 3)), area * height * width / [1, np.pi / 4, 0.7][kind]
    rows, columns = min(height, int((size * ratio) ** 0.5)), min(width, int((size / ratio) ** 0.5))
    y, x = np.mgrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    waves = sum(0.07 * np.sin(k * np.arctan2(y, x) + rng.uniform(0, 7)) for k in (2, 3, 5, 7))
    mask, top, left = np.zeros((height, width), np.float32), *rng.integers([height - rows + 1, width - columns + 1])
    mask[top : top + rows, left : left + columns] = np.hypot(x, y) < [2, 1, 0.95 + waves][kind]
    return cv2.GaussianBlur(mask, (0, 0), log_uniform(rng, (0.3, 4)))


def intruded(rng: Generator, photo: np.ndarray, mask: np.ndarray, strangers: Sequence[Path]) -> np.ndarray:
    """A part of another photo, or sometimes plain cloth."""
    other: np.ndarray = (
        np.asarray(Image.open(strangers[int(rng.integers(len(strangers)))]).convert("RGB"), np.float32) / 255
    )
    other = cv2.resize(other, photo.shape[1::-1], interpolation=cv2.INTER_AREA)
    other = np.roll(other, rng.integers(-100, 100, 2), (0, 1))
    if rng.random() < 0.2:
        other = rng.uniform(0.05, 0.9) * rng.uniform(0.3, 1, 3) + rng.uniform(0, 0.2) * (other - other.mean())
    elif rng.random() < 0.3:
        other = other * (photo.mean((0, 1)) + 0.02) / (other.mean((0, 1)) + 0.02)
    return (photo + mask[..., None] * (other - photo)).astype(np.float32)


def turned(rng: Generator, matrix: list[list[float]], degrees: float) -> list[list[float]]:
    axis = np.eye(3)[rng.integers(3)] if rng.random() < 0.5 else rng.normal(size=3)
    pose = np.array(matrix)
    pose[:3, :3] = (
        pose[:3, :3] @ cv2.Rodrigues(np.radians(degrees) * rng.choice([-1, 1]) * axis / np.linalg.norm(axis))[0]
    )
    return pose.tolist()


def spoil(
    rng: Generator,
    photos: Mapping[str, np.ndarray],
    cameras: dict,
    plan: Sequence[set[str]],
    folder: Path,
    strangers: Sequence[Path],
    strengths: Strengths = TESTED,
) -> list[Label]:
    """Writes `photos/NAME.jpg` and `transforms.json`, with the faults that `plan` gives each photo."""
    (folder / "photos").mkdir(parents=True)
    cameras, labels = copy.deepcopy(cameras), [Label(faults) for faults in plan]
    frames, quality = {Path(frame["file_path"]).stem: frame for frame in cameras["frames"]}, int(rng.integers(85, 98))
    for (name, pixels), label in zip(photos.items(), labels, strict=True):
        photo = pixels.astype(np.float32) / 255
        if "intruder" in label.faults:
            mask = outline(rng, photo.shape, log_uniform(rng, strengths.area))
            photo = intruded(rng, photo, mask, strangers).clip(0, 1)
            label.cells = cv2.resize(mask, (CELL_SIDE, CELL_SIDE), interpolation=cv2.INTER_AREA)
        if "blurred" in label.faults:
            photo = blurred(rng, photo, max(photo.shape) * log_uniform(rng, strengths.blur))
            photo = (photo + rng.choice([0, 0.006]) * rng.normal(size=photo.shape)).clip(0, 1)
        if "exposure" in label.faults:
            photo = exposed(rng, photo, log_uniform(rng, strengths.gain))
        if "wrong_pose" in label.faults:
            degrees = log_uniform(rng, strengths.degrees)
            frames[name]["transform_matrix"] = turned(rng, frames[name]["transform_matrix"], degrees)
        frames[name]["file_path"] = f"photos/{name}.jpg"
        image = Image.fromarray((255 * photo + 0.5).clip(0, 255).astype(np.uint8))
        image.save(folder / frames[name]["file_path"], quality=quality)
    (folder / "transforms.json").write_text(json.dumps(cameras | {"frames": [frames[name] for name in photos]}))
    return labels


def one_in_three(rng: Generator, count: int, first: int) -> list[set[str]]:
    """A plan with each fault in turn, and one run of three blurred frames in every fourth."""
    plan = [{FAULTS[(index // 3 + first) % 4]} if index % 3 == first % 3 else set() for index in range(count)]
    if first % 4 == 0:
        start = rng.integers(count - 2)
        plan[start : start + 3] = [{"blurred"}] * 3
    return plan
