"""Pairs of a frame and its references, sound and faulty, and their cues from the engine."""

import functools
import pickle
import subprocess
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from common.engine_examples import example
from common.storage import cached
from common.workers import for_each

from . import faults, footage, weather
from .fields import X, Y, blur, log_uniform, mixed, noisy, smooth, warped
from .footage import HELD_OUT, SIDE, Camera

PARTS, PART_SIZE = 60, 2500
# The last ones are of scenes that have not changed.
UNCHANGED_PARTS = 4
CUES = (21, 14, 14)
SOUND, UNKNOWN = -1, -1
DARK = 50


def real_pair(rng: Generator, camera: Camera) -> tuple[np.ndarray, list[np.ndarray]]:
    """A sound frame, and either the camera's references or others of its frames."""
    frame, others = camera.sound[rng.integers(len(camera.sound))], camera.sound[rng.integers(len(camera.sound), size=2)]
    # Nobody takes a reference in thick fog.
    if rng.random() < 0.5 or min(own.std() for own in others) < 12:
        others = camera.references[[0, -1]]
    return frame, [others[0], others[int(rng.random() < 0.75)]]


def reframed(rng: Generator, pictures: list[np.ndarray]) -> list[np.ndarray]:
    """The same part of each, so that one camera stands for many."""
    zoom, gamma, is_mirrored = rng.choice([1, 1, rng.uniform(1, 1.5)]), log_uniform(rng, 0.75, 1.3), rng.random() < 0.5
    shift, tones = (
        rng.uniform(-0.5, 0.5, 2) * SIDE * (zoom - 1),
        (255 * np.linspace(0, 1, 256) ** gamma).astype(np.float32),
    )
    pictures = [tones[own[:, ::-1] if is_mirrored else own] for own in pictures]
    return [warped(own, shift, 0, zoom) for own in pictures] if zoom > 1 else pictures


def under_a_sky(rng: Generator, pictures: list[np.ndarray]) -> list[np.ndarray]:
    """The scene squeezed under a horizon, and sometimes over water."""
    height, has_water = rng.uniform(0.15, 0.6), rng.random() < 0.3
    top = rng.uniform(0.1, 1 - height) if has_water else 1 - height
    is_sky, is_water = top + 0.03 + 0.02 * smooth(rng, 14)[:1] > Y, top + height < Y
    later, earlier = weather.sky(rng, 160)
    squeezed = [
        cv2.remap(
            blur(own, 0.35 / height),
            SIDE * X,
            SIDE * (Y - top) / height,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REFLECT,
        )
        for own in pictures
    ]
    framed = []
    for index, own in enumerate(squeezed):
        sky = (earlier if index else later) * min(own.mean() / 100, 1.2)
        ripples = rng.choice([0, 3, 10]) * cv2.resize(rng.standard_normal((110, 30), np.float32), (SIDE, SIDE))
        framed.append(
            mixed(mixed(own, sky, is_sky), mixed(0.7 * sky[::-1] + ripples, own, rng.choice([0, 0.5])), is_water)
        )
    return framed


def in_weather(rng: Generator, frame: np.ndarray, stills: np.ndarray, share: float) -> weather.Changed:
    is_low = None
    if rng.random() < 0.25:
        frame = weather.passers_by(rng, frame, stills)[0]
    if rng.random() < share and frame.mean() > DARK:
        kinds = [weather.fog, weather.snow, weather.night, weather.glare, weather.clouds]
        frame, is_low = kinds[rng.choice(5, p=[0.33, 0.14, 0.28, 0.13, 0.12])](rng, frame)
        return frame, is_low
    return frame * log_uniform(rng, 0.75, 1.3), False


def spoilt(rng: Generator, frame: np.ndarray, stills: np.ndarray) -> tuple[np.ndarray | None, int]:
    cause = int(rng.choice(4, p=[0.33, 0.23, 0.28, 0.16]))
    makers = [
        lambda: faults.covered(rng, frame, stills),
        lambda: faults.blurred(rng, frame),
        lambda: faults.moved(rng, frame, stills),
        lambda: faults.degraded(rng, frame),
    ]
    return makers[cause](), cause


def captioned(rng: Generator, pictures: list[np.ndarray]) -> None:
    """A camera burns its caption in after whatever happens to its lens."""
    place, size = (int(rng.integers(2, 90)), int(rng.choice([9, SIDE - 4]))), rng.uniform(0.2, 0.35)
    name, has_bar = "".join(rng.choice(list("ACEHMNRST 0123456789-"), rng.integers(8, 22))), rng.random() < 0.4
    for picture in pictures:
        text = np.zeros((SIDE, SIDE), np.uint8)
        cv2.putText(text, f"{name} {rng.integers(9999)}", place, cv2.FONT_HERSHEY_SIMPLEX, size, 255, 1, cv2.LINE_AA)
        picture[place[1] - 9 : place[1] + 4] *= not has_bar
        picture += (240 - picture) * text / 255


def bordered(rng: Generator, pictures: list[np.ndarray]) -> None:
    """The black edges of an analogue source, or bars that pad it to another shape."""
    widths = rng.integers(0, 6, 4) + np.repeat(rng.permutation([0, rng.choice([0, 0, 24])]), 2)
    for picture in pictures:
        for turns, width in zip((0, 2, 1, 3), widths, strict=True):
            np.rot90(picture, turns)[:width] = 0


def draw(rng: Generator, cameras: list[Camera], stills: np.ndarray) -> tuple[np.ndarray, int, int] | None:
    """A frame and two references; its fault; and whether the visibility is low."""
    # Time-lapses have the weather. One network of cameras must not outweigh the rest.
    odds = np.array([0.3 if own.name.startswith("hpwren") else 1 + 2 * own.is_lapse for own in cameras])
    camera, is_still, cause = cameras[rng.choice(len(cameras), p=odds / odds.sum())], rng.random() < 0.2, SOUND
    frame, references = real_pair(rng, camera)
    if is_still:
        frame, *references = [stills[rng.integers(len(stills))]] * 3
    elif camera.faulty and rng.random() < 0.3:
        (frame, cause), references = camera.faulty[rng.integers(len(camera.faulty))], list(camera.references[[0, -1]])
    pictures, is_low = reframed(rng, [frame, *references]), None
    if cause == SOUND:
        if rng.random() < 0.15:
            pictures = under_a_sky(rng, pictures)
        if rng.random() < 0.12 and pictures[0].mean() > DARK:
            # A night of which there is a reference.
            seed = rng.integers(2**30)
            pictures[0], pictures[2] = (
                noisy(rng, weather.night(np.random.default_rng(seed), own)[0], 1) for own in pictures[::2]
            )
        is_faulty = rng.random() < 0.42
        frame, is_low = in_weather(rng, pictures[0], stills, 0.08 if is_faulty else 0.5)
        is_low = (
            True if frame.mean() < DARK else None if is_low is False and camera.is_lapse and not is_still else is_low
        )
        frame = warped(frame, rng.uniform(-2.2, 2.2, 2)) if rng.random() < 0.15 else frame
        if is_faulty:
            made, cause = spoilt(rng, frame.clip(0, 255), stills)
            if made is None:
                return None
            frame, is_low = made, bool(made.mean() < DARK) if cause else None
        pictures[0] = frame
    pictures = [noisy(rng, own, rng.uniform(0, 1.5)) if is_still else own.astype(np.float32) for own in pictures]
    if rng.random() < 0.3:
        captioned(rng, pictures)
    if rng.random() < 0.2:
        bordered(rng, pictures)
    return (np.array(pictures) + 0.5).clip(0, 255).astype(np.uint8), cause, UNKNOWN if is_low is None else int(is_low)


def unchanged(rng: Generator, cameras: list[Camera], stills: np.ndarray) -> tuple[np.ndarray, int, int] | None:
    """However odd or spoilt a picture is, it is sound beside a reference that shows the same."""
    if not (drawn := draw(rng, cameras, stills)):
        return None
    picture, noise = drawn[0][0].astype(np.float32), rng.choice([0, 0.5, 1.5])
    if rng.random() < 0.15:
        lamps = blur((rng.random((SIDE, SIDE)) < log_uniform(rng, 0.001, 0.03)).astype(np.float32), rng.uniform(0.4, 1))
        picture = rng.uniform(0, 0.1) * picture + rng.uniform(0, 12) + rng.uniform(200, 900) * lamps
    pictures = [noisy(rng, own, noise) for own in (picture * log_uniform(rng, 0.93, 1.07), picture)]
    return (np.array([*pictures, pictures[1]]) + 0.5).clip(0, 255).astype(np.uint8), SOUND, UNKNOWN


def part(program: Path, cache: Path, number: int) -> dict[str, np.ndarray]:
    """Part 0 is of the cameras that are held out."""

    def make() -> dict[str, np.ndarray]:
        cameras, stills = pickle.loads((cache / "footage").read_bytes())
        own, rng = (
            [camera for camera in cameras if (camera.name in HELD_OUT) == (number == 0)],
            np.random.default_rng(number),
        )
        make_one = unchanged if number > PARTS - UNCHANGED_PARTS else draw
        drawn = [sample for _ in range(PART_SIZE) if (sample := make_one(rng, own, stills))]
        cues = subprocess.check_output([program], input=b"".join(sample[0].tobytes() for sample in drawn))
        labels = np.array([sample[1:] for sample in drawn])
        return {"cues": np.frombuffer(cues, np.float32).reshape(-1, *CUES).astype(np.float16), "labels": labels}

    return cached(cache / f"part-{number}", make)


def samples(data: Path, cache: Path) -> list[dict[str, np.ndarray]]:
    """Those to fit to, and those that are held out."""
    cached(cache / "footage", lambda: (footage.cameras(data), footage.stills(data)))
    work = functools.partial(part, example("camera_cues"), cache)
    for_each("pairs", work, range(PARTS + 1))
    parts = [work(number) for number in range(PARTS + 1)]
    return [
        {name: np.concatenate([own[name] for own in group]) for name in parts[0]} for group in (parts[1:], parts[:1])
    ]
