"""What changes a picture although the camera is sound. Each gives the picture, and whether it lowers the visibility."""

import cv2
import numpy as np
from numpy.random import Generator

from .fields import X, Y, blur, log_uniform, mixed, noisy, side_of, smooth, warped
from .footage import SIDE

Changed = tuple[np.ndarray, bool | None]


def distance(rng: Generator) -> np.ndarray:
    """From 0 for the nearest ground, or a near thing at an edge, to 1 at the horizon."""
    far = np.clip((1 - Y) / rng.uniform(0.15, 0.9) + 0.12 * smooth(rng, 5), 0, 1) ** rng.uniform(0.7, 2)
    return far * (1 - side_of(rng, rng.uniform(0.03, 0.2), 2)) if rng.random() < 0.4 else far


def fog(rng: Generator, picture: np.ndarray) -> Changed:
    if rng.random() < 0.2:
        clear = np.full_like(picture, rng.uniform(0.12, 0.7))
    else:
        clear = np.exp(-log_uniform(rng, 0.7, 9) * (distance(rng) + rng.uniform(0, 0.22)))
    air = max(picture.mean() * rng.uniform(0.9, 1.5), rng.uniform(20, 170)) * (1 + rng.uniform(0, 0.3) * (0.5 - Y))
    hazy = mixed(air + rng.uniform(0, 6) * smooth(rng, 4), picture, clear)
    return noisy(rng, hazy, rng.uniform(0, 1)), bool(clear.mean() < 0.5) or None


def snow(rng: Generator, picture: np.ndarray) -> Changed:
    """It lies on what is plain and level, and may still be falling."""
    plain = np.exp(-blur(np.abs(picture - blur(picture, 1.5)), 1.5) / rng.uniform(3, 12))
    lying = np.clip(3 * (plain + 0.15 * smooth(rng, 20)) - 0.7, 0, 1) * np.clip(4 * (Y - rng.uniform(-0.3, 0.4)), 0, 1)
    picture = mixed(picture * rng.uniform(0.5, 1), rng.uniform(160, 245) + 4 * smooth(rng, 40), lying)
    if rng.random() < 0.4:
        return picture, None
    flakes = cv2.blur(
        (rng.random((SIDE, SIDE)) < log_uniform(rng, 0.002, 0.03)).astype(np.float32),
        (int(rng.integers(1, 4)), int(rng.integers(2, 12))),
    )
    return mixed(fog(rng, picture)[0], 230, np.clip(flakes * rng.uniform(1, 5), 0, 1)), True


def floodlit(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """A few places are lit, from another side than by day, and the lamps on the things themselves bloom."""
    soft = blur(picture, 0.8)
    relief = np.abs(soft - np.roll(soft, rng.integers(-2, 3, 2), (0, 1)))
    tones = np.interp(picture, [0, 60, 120, 180, 255], rng.uniform(20, 220, 5)).astype(np.float32)
    lit = np.clip(
        rng.uniform(1, 4) * (smooth(rng, int(rng.integers(4, 10))) - rng.uniform(0, 1.1)), 0, rng.uniform(0.3, 1.6)
    )
    edges = blur(relief, 2) / (relief.mean() + 1)
    lamps = blur((rng.random((SIDE, SIDE)) < log_uniform(rng, 2e-5, 1.5e-3) * edges).astype(np.float32), 0.7)
    bloom = rng.uniform(300, 1500) * (lamps + log_uniform(rng, 1, 20) * blur(lamps, rng.uniform(2, 8)))
    return (mixed(picture, tones, rng.random()) + rng.uniform(0, 3) * relief) * (
        lit * np.minimum(edges, 1) + log_uniform(rng, 0.003, 0.25)
    ) + bloom


def night(rng: Generator, picture: np.ndarray) -> Changed:
    """Dusk, lights that go off, lamps, or an infrared lamp that reaches only the near things."""
    kind, gain = rng.random(), log_uniform(rng, 0.03, 0.4)
    if rng.random() < 0.3:
        return noisy(rng, floodlit(rng, picture), log_uniform(rng, 0.1, 2)), True
    if kind < 0.4:
        return noisy(rng, gain * picture + rng.uniform(0, 16), min(30 * gain, log_uniform(rng, 0.2, 3))), True
    if kind < 0.65:
        lit = np.clip(smooth(rng, int(rng.integers(4, 12))) - rng.uniform(0, 1), 0, 1.3)
        lamps = blur((rng.random((SIDE, SIDE)) < 3e-4 * rng.uniform(0.3, 6) * (Y > 0.3)).astype(np.float32), 0.7)
        picture = picture * (0.5 * gain + lit * (Y > rng.uniform(0, 0.5))) + rng.uniform(300, 1500) * (
            lamps + 3 * blur(lamps, 5)
        )
    else:
        tones = np.interp(picture, [0, 60, 120, 180, 255], rng.uniform(20, 220, 5)).astype(np.float32)
        picture = mixed(picture, tones, rng.random()) * (0.3 * gain + np.exp(-rng.uniform(1, 6) * distance(rng)))
    return noisy(rng, blur(picture, rng.uniform(0.2, 0.65)) + rng.uniform(0, 30), log_uniform(rng, 0.4, 6)), True


def glare(rng: Generator, picture: np.ndarray) -> Changed:
    across, down = X - rng.uniform(-0.1, 1.1), Y - rng.uniform(-0.1, 0.5)
    rays = 1 + rng.uniform(0, 0.15) * np.sin(rng.integers(5, 20) * np.arctan2(down, across))
    veil = np.clip(rng.uniform(1, 1.8) * rays * np.exp(-np.hypot(across, down) / rng.uniform(0.15, 0.6)), 0, 1)
    return mixed(picture * rng.uniform(0.25, 1), 255, veil), bool(veil.mean() > 0.4) or None


def clouds(rng: Generator, picture: np.ndarray) -> Changed:
    """Their shadows on the ground."""
    shade = np.clip(rng.uniform(1, 6) * smooth(rng, int(rng.integers(3, 12))), -1, 1)
    return picture * np.exp(rng.uniform(0.1, 0.6) * shade - 0.1), None


def passers_by(rng: Generator, picture: np.ndarray, stills: np.ndarray) -> Changed:
    """Sharp things in the scene, over a third of it at most."""
    other = stills[rng.integers(len(stills))].astype(np.float32)
    for _ in range(rng.integers(1, 3)):
        shape = np.hypot((X - rng.random()) / rng.uniform(0.05, 0.2), (Y - rng.random()) / rng.uniform(0.1, 0.4))
        picture = mixed(
            picture, mixed(other, rng.uniform(20, 200), rng.uniform(0, 0.85)), shape + 0.12 * smooth(rng, 12) < 1
        )
    return picture, None


def sky(rng: Generator, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Two skies: the same clouds a little later, or others."""

    def one() -> np.ndarray:
        cloud = sum(smooth(rng, cells) / cells**0.9 for cells in (4, 9, 20, 45, 100)) * np.float32(4)
        return (
            level * rng.uniform(0.75, 1.15)
            + 30 * (Y - 0.3)
            + float(rng.choice([0, 8, 30])) * np.clip(cloud, rng.uniform(-2, 0.3), 2)
        )

    first = one()
    return first, warped(first, rng.uniform(-1, 1, 2) * [25, 6]) if rng.random() < 0.4 else one()
