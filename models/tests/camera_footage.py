"""Real footage of fixed cameras, and faults to plant in it."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

# The sound frames before a planted fault, and the frames that it lasts at least.
LEAD = 8
LENGTH = 12
SECONDS = 6


@dataclass
class Clip:
    name: str
    rate: Fraction
    frames: list[np.ndarray]
    references: list[int]
    # The first frame, the last, and the causes that name it rightly or `unsure`.
    faults: list[tuple[int, int, str]]

    @property
    def is_lapse(self) -> bool:
        return self.rate < 1


def read_clips(folder: Path) -> Iterator[Clip]:
    with open(folder / "clips.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        video, frames = cv2.VideoCapture(str(folder / row["file"])), []
        while (read := video.read())[0]:
            frames.append(read[1])
        assert len(frames) == int(row["frames"]), row["file"]
        entries = (entry.replace("-", ":").split(":") for entry in row["faults"].split(";") if entry)
        faults = [(int(first), int(last), label) for first, last, label in entries]
        references = [int(frame) for frame in row["reference_frames"].split()]
        yield Clip(Path(row["file"]).stem, Fraction(row["fps"]), frames, references, faults)


@dataclass
class Moment:
    """What a fault has to work with. `rng` starts the same for every frame, and `progress` ends at 1."""

    image: np.ndarray
    first: np.ndarray
    rng: np.random.Generator
    step: int
    progress: float

    def __post_init__(self) -> None:
        self.height, self.width = self.image.shape[:2]
        self.side = max(self.height, self.width)

    def blurred(self, share: float) -> np.ndarray:
        return cv2.GaussianBlur(self.image, (0, 0), max(share * self.side, 0.01))

    def cloth(self) -> np.ndarray:
        """Out of focus, as bright as the scene lets it be, and with the sensor's noise."""
        folds = cv2.resize(self.rng.uniform(0.8, 1.2, (3, 3)), (self.width, self.height), interpolation=cv2.INTER_CUBIC)
        colour = self.image.mean() * self.rng.choice([0.15, 0.5, 1.0, 1.6]) * self.rng.uniform(0.85, 1.15, 3)
        noise = np.random.default_rng(self.step).standard_normal((self.height, self.width, 1), dtype=np.float32)
        return folds[..., None] * colour + 2 * noise

    def stamped(self, image: np.ndarray) -> np.ndarray:
        """With a clock that the camera draws, and that no fault of the lens touches."""
        image, scale = recorded(image), self.width / 1000
        place = (int(20 * scale), int(40 * scale))
        return cv2.putText(image, f"2024-05-17 08:15:{self.step:02}", place, 0, scale, (255, 255, 255), 1, cv2.LINE_AA)


def recorded(image: np.ndarray) -> np.ndarray:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)


def half_cover(m: Moment) -> np.ndarray:
    y, x = np.mgrid[0 : 1 : m.height * 1j, 0 : 1 : m.width * 1j]
    share = np.clip((0.5 - [x, 1 - x, y, 1 - y][m.rng.integers(4)]) * 25 + 0.5, 0, 1)
    return m.image + share[..., None] * (m.cloth() - m.image)


def knock(m: Moment) -> np.ndarray:
    matrix = cv2.getRotationMatrix2D((m.width / 2, m.height / 2), m.rng.uniform(-3, 3), 1)
    direction = m.rng.uniform(0, 2 * np.pi)
    matrix[:, 2] += m.rng.uniform(0.035, 0.15) * m.side * np.array([np.cos(direction), np.sin(direction)])
    return cv2.warpAffine(m.image, matrix, (m.width, m.height), borderMode=cv2.BORDER_REFLECT)


def film(m: Moment) -> np.ndarray:
    """Grease or condensation: it softens the picture and veils it, a little more in each frame."""
    soft = m.blurred(m.rng.uniform(0.004, 0.01) * m.progress)
    return soft + m.rng.uniform(0.2, 0.6) * m.progress * (1.3 * m.image.mean() - soft)


def fog(m: Moment) -> np.ndarray:
    """Thicker towards the top, where the scene is further away. It veils, and softens nothing."""
    depth = np.linspace(1, 0.5, m.height, dtype=np.float32)[:, None, None]
    return m.image + m.rng.uniform(0.5, 0.75) * m.progress * depth * (1.3 * m.image.mean() - m.image)


def repeated_row(m: Moment) -> np.ndarray:
    return m.image[np.minimum(np.arange(m.height), 2 * m.height // 3)]


# Each fault, and the causes that name it rightly. Fog has none.
FAULTS: dict[str, tuple[Callable[[Moment], np.ndarray], set[str]]] = {
    "cover": (lambda m: m.stamped(m.cloth()), {"covered"}),
    "half cover": (half_cover, {"covered", "degraded"}),
    "defocus": (lambda m: m.stamped(m.blurred(m.rng.uniform(0.004, 0.012))), {"blurred"}),
    "knock": (knock, {"moved"}),
    "film": (film, {"blurred", "degraded", "covered"}),
    "repeated row": (repeated_row, {"degraded"}),
    "frozen": (lambda m: m.stamped(m.first), {"stalled"}),
    "fog": (fog, set()),
}


def starts(clip: Clip) -> list[int]:
    """Where faults are planted: in a time-lapse, near each reference, so by day and by night."""
    first_real = min((first for first, _, _ in clip.faults if not clip.is_lapse), default=len(clip.frames))
    wanted = [frame + 3 for frame in clip.references] if clip.is_lapse else [first_real // 2]
    spoilt = {start for first, last, _ in clip.faults for start in range(first - LENGTH, last + LEAD + 1)}
    return [start for start in wanted if start not in spoilt and start + 2 < len(clip.frames)]


def planted(clip: Clip, kind: str, start: int, seed: int) -> list[np.ndarray]:
    """Sound frames up to `start`, and then faulty ones. Past its end, the clip is played backwards."""
    length, last = max(LENGTH, int(SECONDS * clip.rate)), len(clip.frames) - 1
    frames, first = clip.frames[max(start - LEAD, 0) : start], clip.frames[start].astype(np.float32)
    for step in range(length):
        image = clip.frames[abs(last - abs(last - start - step))].astype(np.float32)
        rng = np.random.default_rng([seed, start, *(clip.name + kind).encode()])
        # A film is whole early enough to raise its alarm.
        progress = min(1.0, (step + 1) / (length - 2 - int(3 * clip.rate)))
        frames.append(recorded(FAULTS[kind][0](Moment(image, first, rng, step, progress))))
    return frames
