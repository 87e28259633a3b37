"""Spoils posed captures in many ways, and has the engine measure each frame's cues."""

import functools
import json
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np

from common.engine_examples import example
from common.pairs import split_of
from common.storage import cached, load_image
from common.workers import for_each
from splatting import fits

from .spoiling import FAULTS, TRAINED, spoil

VERSIONS = 7
# The share of frames that get each fault, in all versions but the first.
SHARES = [0.11, 0.11, 0.11, 0.17]


def photos_of(scene: Path) -> tuple[dict[str, np.ndarray], dict]:
    """Those of a fitted scene in their order, and their cameras."""
    files = sorted([*scene.glob("photos/*"), *scene.glob("truth/*")], key=lambda file: file.name)
    return {file.stem: load_image(file) for file in files}, json.loads((scene / "transforms.json").read_text())


def strangers(data: Path, are_fitted: bool) -> list[Path]:
    """Photos to cut intruders from. One in five is kept for testing."""
    files = sorted(data.glob("train/photos/*/*"))
    return [file for index, file in enumerate(files) if (index % 5 > 0) == are_fitted]


def measured(cues: Path, data: Path, scene: Path, version: int) -> dict[str, np.ndarray]:
    rng, (photos, cameras) = np.random.default_rng([zlib.crc32(scene.name.encode()), version]), photos_of(scene)
    # Some versions have wider baselines.
    if version % 3 == 2 and len(photos) > 13:
        photos = {name: photo for name, photo in photos.items() if rng.random() < 0.6}
    plan = [
        {name for name, share in zip(FAULTS, SHARES, strict=True) if version and rng.random() < share} for _ in photos
    ]
    with tempfile.TemporaryDirectory() as folder:
        others = strangers(data, split_of(scene.name) == "train")
        labels = spoil(rng, photos, cameras, plan, Path(folder), others, TRAINED)
        numbers = np.frombuffer(subprocess.check_output([cues, f"{folder}/photos", folder]), np.float32)
    rows = []
    for label in labels:
        own, numbers = np.split(numbers[1:], [int(numbers[0])])
        rows += [(own, [name in label.faults for name in FAULTS], label.cells)] if len(own) else []
    return {
        name: np.array([row[at] for row in rows], np.float16) for at, name in enumerate(["cues", "faults", "cells"])
    }


def sample(cues: Path, data: Path, cache: Path, job: tuple[Path, int]) -> dict[str, np.ndarray]:
    scene, version = job
    return cached(cache / "checking" / f"{scene.name}-{version}", lambda: measured(cues, data, scene, version))


def samples(data: Path, cache: Path) -> dict[str, dict[str, np.ndarray]]:
    """By split."""
    jobs = [(scene, version) for version in range(VERSIONS) for scene in fits.scenes(data, cache)]
    work = functools.partial(sample, example("capture_cues"), data, cache)
    for_each("captures", work, jobs)
    parts: dict[str, list[dict[str, np.ndarray]]] = {}
    for job in jobs:
        parts.setdefault(split_of(job[0].name), []).extend(own for own in [work(job)] if len(own["cues"]))
    return {
        split: {name: np.concatenate([own[name] for own in each]) for name in each[0]} for split, each in parts.items()
    }
