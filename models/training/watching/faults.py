"""Faults of the lens and the mount. Each gives the picture, or None if it would not show in this one."""

import cv2
import numpy as np
from numpy.random import Generator

from .fields import X, Y, blur, detail, log_uniform, mixed, noisy, side_of, smooth, warped
from .footage import SIDE

# Less of a picture than this has detail to lose.
LEAST_DETAIL = 0.04


def cloth(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """Something on the lens, which is far out of focus. At night it gets no more light than the scene."""
    level = min(rng.choice([rng.uniform(0, 30), rng.uniform(0, 210)]), 60 + 2.5 * picture.mean())
    folds = rng.choice([0, 0.05, 0.25]) * smooth(rng, int(rng.integers(2, 7)))
    return noisy(rng, (level * np.exp(folds)).astype(np.float32), rng.choice([0, 0.5, 1.5, 3]))


def printed(rng: Generator, cover: np.ndarray) -> np.ndarray:
    """Paper with a few large letters."""
    ink = np.zeros((SIDE, SIDE), np.uint8)
    letters, place = (
        "".join(rng.choice(list("ABDEHKMRSW#8"), 4)),
        (int(rng.integers(-20, 60)), int(rng.integers(110, 190))),
    )
    cv2.putText(ink, letters, place, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(1.5, 5), 255, int(rng.integers(4, 18)))
    soft = blur(warped(ink.astype(np.float32), np.zeros(2), rng.uniform(0, 360)), rng.uniform(2.5, 9))
    return cover * (1 - rng.uniform(0.1, 0.8) * soft / 255)


def covered(rng: Generator, picture: np.ndarray, stills: np.ndarray) -> np.ndarray | None:
    share = 1.0 if rng.random() < 0.35 else rng.uniform(0.4, 0.9)
    mask = np.ones_like(picture) if share == 1 else side_of(rng, share, log_uniform(rng, 1, 30))
    cover = cloth(rng, picture)
    if rng.random() < 0.15:
        cover = printed(rng, cover)
    elif rng.random() < 0.2:
        cover = rng.uniform(0.25, 1) * blur(
            warped(stills[rng.integers(len(stills))].astype(np.float32), np.zeros(2), 0, 2.5), rng.uniform(1.5, 8)
        )
    lost, change = (detail(picture) * cv2.resize(mask, (28, 28))).mean(), (mask * np.abs(cover - picture)).mean()
    is_plain = lost < LEAST_DETAIL and (change < 18 or cover.mean() > 90)
    return None if is_plain else mixed(picture * (rng.uniform(0.9, 1.5) if rng.random() < 0.3 else 1), cover, mask)


def blurred(rng: Generator, picture: np.ndarray) -> np.ndarray | None:
    """A missed focus, or a film that also veils the picture."""
    sigma, kind = log_uniform(rng, 1.0, 7), rng.random()
    soft = blur(picture, sigma)
    if kind < 0.2:
        soft = cv2.blur(picture, (2 * int(1.6 * sigma + 0.5) + 1,) * 2)
    elif kind < 0.6:
        soft = mixed(
            mixed(picture, soft, rng.uniform(0.8, 1)), picture.mean() + rng.uniform(-10, 80), rng.uniform(0.1, 0.65)
        )
    return noisy(rng, soft, rng.choice([0, 0.5, 1.5])) if detail(picture).mean() > LEAST_DETAIL else None


def moved(rng: Generator, picture: np.ndarray, stills: np.ndarray) -> np.ndarray | None:
    kind, angle, length = rng.random(), rng.uniform(0, 7), SIDE * log_uniform(rng, 0.03, 0.5)
    if detail(picture).mean() < LEAST_DETAIL:
        return None
    if kind > 0.8:
        # A pan so far that nothing is left but the horizon and the light.
        return warped(picture[:, ::-1], rng.uniform(-1, 1, 2) * [25, 10], rng.normal(), rng.uniform(1, 1.15))
    if kind < 0.25:
        other = stills[rng.integers(len(stills))].astype(np.float32)
        return other * (picture.mean() + 5) / (other.mean() + 5) * rng.uniform(0.8, 1.2)
    shift = length * np.array([np.cos(angle), 1.5 * np.sin(angle)])
    turn, border = rng.choice([0, 1, 4]) * rng.normal(), int(rng.choice([cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE]))
    if kind < 0.35:
        return warped(picture, 0.2 * shift, rng.choice([-1, 1]) * log_uniform(rng, 6, 40), rng.uniform(1, 1.2))
    return warped(picture, shift, turn, rng.choice([1, 1, 1.1]), border)


def degraded(rng: Generator, picture: np.ndarray) -> np.ndarray | None:
    """Drops, dirt, or a broken stream's noise and blocks."""
    kind = rng.random()
    if detail(picture).mean() < 3 * LEAST_DETAIL:
        return None
    if kind < 0.6:
        spots = smooth(rng, int(rng.integers(5, 14)))
        spots = np.clip(3 * (spots - np.quantile(spots[::4, ::4], rng.uniform(0.3, 0.6))) + 0.5, 0, 1)
        if kind < 0.2:
            return mixed(picture, min(rng.uniform(10, 90), picture.mean()), rng.uniform(0.9, 1) * spots)
        bent = cv2.remap(
            picture,
            SIDE * X + 6 * smooth(rng, 16),
            SIDE * Y + 6 * smooth(rng, 16),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REFLECT,
        )
        return mixed(
            picture,
            blur(bent, rng.uniform(2.5, 7)) * (rng.uniform(0.9, 1.2) if kind < 0.45 else rng.uniform(0.15, 0.6)),
            spots,
        )
    if kind < 0.72:
        return noisy(rng, picture * rng.uniform(0.3, 1), rng.uniform(22, 60))
    blocks = cv2.resize(
        rng.random((int(rng.integers(9, 24)),) * 2, np.float32), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST
    )
    wrong = 255 * (blocks * 97 % 1) if kind < 0.8 else np.roll(picture[::-1], rng.integers(SIDE, size=2), (0, 1))
    return mixed(picture, wrong, blocks < rng.uniform(0.4, 0.8))
