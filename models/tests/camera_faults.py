"""Simulate faults and harmless changes on one photo of each scene, and count the alarms of `priqa stream`."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

LEAST_CAUGHT = 0.95
LEAST_NAMED = 0.9
MOST_FALSE = 0.02
# The longer side of the frames, and the reference's size relative to them, taken in turn.
SIZES = [(640, 1.0), (480, 1.0), (320, 2.0), (640, 0.6), (480, 1.33)]


@dataclass
class Shot:
    """What a simulation has to work with. `rng` starts the same for every frame of a clip."""

    image: np.ndarray
    other_view: np.ndarray
    other_scene: np.ndarray
    rng: np.random.Generator
    progress: float

    def __post_init__(self) -> None:
        self.height, self.width = self.image.shape[:2]
        self.side = max(self.height, self.width)
        self.y, self.x = np.mgrid[0 : 1 : self.height * 1j, 0 : 1 : self.width * 1j].astype(np.float32)

    def blend(self, other: np.ndarray, share: np.ndarray) -> np.ndarray:
        return self.image + share[..., None] * (other - self.image)

    def warp(self, degrees: float, share: float) -> np.ndarray:
        matrix = cv2.getRotationMatrix2D((self.width / 2, self.height / 2), degrees, 1)
        direction = self.rng.uniform(0, 2 * np.pi)
        matrix[:, 2] += share * self.side * np.array([np.cos(direction), np.sin(direction)])
        return cv2.warpAffine(self.image, matrix, (self.width, self.height), borderMode=cv2.BORDER_REFLECT)

    def noise(self, deviation: float) -> np.ndarray:
        rng = np.random.default_rng([self.rng.integers(1 << 30), int(1000 * self.progress)])
        return deviation * rng.standard_normal(self.image.shape, dtype=np.float32)


def cover(s: Shot) -> np.ndarray:
    """A hand or a cloth: any colour, unevenly lit."""
    return s.rng.uniform(20, 200) * s.rng.uniform(0.7, 1.2, 3) * (1 + s.rng.uniform(-0.4, 0.4) * s.x)[..., None]


def half_covered(s: Shot) -> np.ndarray:
    along = [s.x, s.y, 1 - s.x, 1 - s.y][s.rng.integers(4)]
    return s.blend(cover(s), np.clip((s.rng.uniform(0.5, 0.7) - along) * 20 + 0.5, 0, 1))


def dirt(s: Shot) -> np.ndarray:
    """Soft-edged mud over a third to a half of the lens."""
    field = cv2.resize(s.rng.standard_normal((7, 7)), (s.width, s.height), interpolation=cv2.INTER_CUBIC)
    share = np.clip((field - np.quantile(field, s.rng.uniform(0.5, 0.67))) * 5 + 0.5, 0, 0.95)
    return s.blend(np.array([40.0, 55.0, 70.0]), share)


def broken_blocks(s: Shot) -> np.ndarray:
    """Half of a decoder's blocks come from the wrong place."""
    wrong = cv2.resize((s.rng.random((12, 12)) < 0.5) * 1.0, (s.width, s.height), interpolation=cv2.INTER_NEAREST)
    return s.blend(s.image[::-1, ::-1], wrong)


def dusk(s: Shot) -> np.ndarray:
    dimmed = 255 * s.rng.uniform(0.25, 0.6) * (s.image / 255) ** s.rng.uniform(1, 1.25)
    return dimmed * np.array([s.rng.uniform(1, 1.25), 1, s.rng.uniform(0.8, 1)]) + s.noise(s.rng.uniform(1, 5))


def passer_by(s: Shot) -> np.ndarray:
    """A textured figure over 6% to 20% of the picture, in view for the whole clip."""
    half_width, half_height = s.rng.uniform(0.07, 0.15), s.rng.uniform(0.28, 0.42)
    inside = np.hypot((s.x - 0.3 - 0.4 * s.progress) / half_width, (s.y - 0.55) / half_height) < 1
    return s.blend(s.other_scene * s.rng.uniform(0.2, 1), inside * 1.0)


def shadow(s: Shot) -> np.ndarray:
    edge = np.clip((s.x + s.rng.uniform(-0.5, 0.5) * s.y - 0.5) * 15, 0, 1)
    return s.blend(s.image * s.rng.uniform(0.5, 0.8), edge)


Simulation = Callable[[Shot], np.ndarray]
# Each kind of clip, and the causes that name it rightly. A harmless one has none.
CLIPS: dict[str, tuple[Simulation, set[str]]] = {
    "covered": (cover, {"covered"}),
    "dusk": (dusk, set()),
    "half covered": (half_covered, {"covered", "degraded"}),
    "dark": (lambda s: s.image * s.rng.uniform(0.01, 0.08), set()),
    "sensor noise": (lambda s: s.image + s.noise(s.rng.uniform(4, 14)), set()),
    "defocused": (lambda s: cv2.GaussianBlur(s.image, (0, 0), s.rng.uniform(0.004, 0.016) * s.side), {"blurred"}),
    "white balance": (lambda s: s.image * s.rng.uniform(0.75, 1.25, 3), set()),
    "knocked": (lambda s: s.warp(0, s.rng.uniform(0.03, 0.2)), {"moved"}),
    "twisted": (lambda s: s.warp(s.rng.choice([-1, 1]) * s.rng.uniform(5, 20), 0), {"moved"}),
    "passer-by": (passer_by, set()),
    "another view": (lambda s: s.other_view, {"moved"}),
    "dirt": (dirt, {"degraded", "covered"}),
    "sway": (lambda s: s.warp(s.rng.uniform(-0.3, 0.3), s.rng.uniform(0.002, 0.008)), set()),
    "broken blocks": (broken_blocks, {"degraded"}),
    "shadow": (shadow, set()),
}


def fitted(image: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)


def recorded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every picture, the reference too, has a little noise of its own."""
    return np.clip(image + 1.5 * rng.standard_normal(image.shape, dtype=np.float32) + 0.5, 0, 255).astype(np.uint8)


def read(path: Path) -> np.ndarray:
    image = cv2.imread(str(path))
    assert image is not None, path
    return image


def watch(options: argparse.Namespace, scenes: list[Path], index: int) -> dict[str, list[dict[str, Any]]]:
    """The lines of each clip, and last that of a sound frame after it. The first clip starts the stream."""
    rng = np.random.default_rng([options.seed, index])
    views = sorted(scenes[index].iterdir())
    chosen = int(rng.integers(len(views)))
    photo, (side, scale) = read(views[chosen]), SIZES[(index + options.seed) % len(SIZES)]
    height, width = (length * min(side, max(photo.shape)) // max(photo.shape) for length in photo.shape[:2])
    others = [views[(chosen + len(views) // 2) % len(views)], min(scenes[index - 1].iterdir())]
    images = [fitted(image, width, height) for image in [photo, *map(read, others)]]

    names = [*CLIPS][index % len(CLIPS) :] + [*CLIPS][: index % len(CLIPS)]
    names, length, frames = names[:: options.every], options.alarm_after + 1, []
    for name in names:
        seed = rng.integers(1 << 30)
        for frame in range(length):
            shot = Shot(images[0], images[1], images[2], np.random.default_rng(seed), (frame + 0.5) / length)
            frames.append(recorded(CLIPS[name][0](shot), rng))
        frames.append(recorded(images[0], rng))

    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(f"{folder}/reference.png", recorded(fitted(photo, int(width * scale), int(height * scale)), rng))
        np.stack(frames).tofile(f"{folder}/frames")
        command = [options.priqa, "stream", "-r", f"{folder}/reference.png", f"{folder}/frames", "--threads", "1"]
        command += ["--pixel-format", "bgr24", "--frame-size", f"{width}x{height}", "--fps", "1"]
        output = subprocess.check_output([*command, "--alarm-after", str(options.alarm_after)])
    lines = [line for line in map(json.loads, output.splitlines()) if line["frame"] is not None]
    assert len(lines) == len(frames)
    return {name: lines[place * (length + 1) :][: length + 1] for place, name in enumerate(names)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("priqa")
    parser.add_argument("scenes", type=Path, help="a folder with one folder of views for each scene")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alarm-after", type=int, default=3, help="seconds, at one frame a second")
    parser.add_argument("--every", type=int, default=1, help="give each scene only every Nth kind of clip")
    parser.add_argument("--verbose", action="store_true", help="print each clip's last line, not only the wrong ones")
    options = parser.parse_args()
    scenes = sorted(options.scenes.iterdir())

    counts: dict[str, Counter[str]] = {name: Counter() for name in CLIPS}
    for index, scene in enumerate(scenes):
        for name, (*clip, after) in watch(options, scenes, index).items():
            alarm, causes = clip[-1]["alarm"], CLIPS[name][1]
            assert not any(line["alarm"] for line in [*clip[:-1], after]), f"{scene.name}, {name}: {clip}, {after}"
            counts[name].update(clips=1, alarms=alarm is not None, named=alarm in causes)
            if options.verbose or alarm not in (causes or {None}):
                print(json.dumps({"scene": scene.name, "clip": name, **clip[-1], "regions": len(clip[-1]["regions"])}))

    for name, count in counts.items():
        print(f"{name:14} {count['clips']:3} clips, {count['alarms']:3} alarms, {count['named']:3} rightly named")
    faulty, harmless = (
        sum((counts[n] for n in CLIPS if bool(CLIPS[n][1]) == is_fault), Counter[str]()) for is_fault in (True, False)
    )
    print(
        f"caught {faulty['alarms']} of {faulty['clips']}; false alarms in {harmless['alarms']} of {harmless['clips']}"
    )
    if faulty["alarms"] < LEAST_CAUGHT * faulty["clips"] or harmless["alarms"] > MOST_FALSE * harmless["clips"]:
        sys.exit("the alarms miss their targets")
    if faulty["named"] < LEAST_NAMED * faulty["clips"]:
        sys.exit(f"only {faulty['named']} of {faulty['clips']} faults have the right cause")


if __name__ == "__main__":
    main()
