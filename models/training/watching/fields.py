"""Random fields over a thumbnail. Pictures are float32 in grey levels."""

import cv2
import numpy as np
from numpy.random import Generator

from .footage import SIDE

Y, X = np.mgrid[0 : 1 : SIDE * 1j, 0 : 1 : SIDE * 1j].astype(np.float32)


def log_uniform(rng: Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def smooth(rng: Generator, cells: int) -> np.ndarray:
    """Of about unit variance."""
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 4:
        return cv2.GaussianBlur(picture, (0, 0), sigma)
    small = cv2.GaussianBlur(cv2.resize(picture, (56, 56), interpolation=cv2.INTER_AREA), (0, 0), sigma / 4)
    return cv2.resize(small, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def noisy(rng: Generator, picture: np.ndarray, sigma: float) -> np.ndarray:
    """A sensor's noise, which compression may have made coarse."""
    return picture + sigma * smooth(rng, int(rng.choice([SIDE, SIDE, 112, 75])))


def side_of(rng: Generator, share: float, softness: float) -> np.ndarray:
    """1 over a `share` of the picture that reaches in from an edge, or lies in a blob."""
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.6 else rng.uniform(0, 7)
    field = np.float32(np.cos(angle)) * X + np.float32(np.sin(angle)) * Y
    if rng.random() < 0.25:
        field = np.hypot(X - rng.random(), (Y - rng.random()) * rng.uniform(0.5, 1.5))
    field = field + float(rng.choice([0, 0, 0.04, 0.1])) * smooth(rng, 4)
    return np.clip(0.5 + (float(np.quantile(field[::4, ::4], share)) - field) * SIDE / softness, 0, 1)


def mixed(picture: np.ndarray, other: np.ndarray | float, share: np.ndarray | float) -> np.ndarray:
    return (picture + share * (other - picture)).astype(np.float32)


def warped(
    picture: np.ndarray, shift: np.ndarray, degrees: float = 0, zoom: float = 1, border: int = cv2.BORDER_REFLECT
) -> np.ndarray:
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, zoom)
    matrix[:, 2] += shift
    return cv2.warpAffine(picture, matrix, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=border)


def detail(picture: np.ndarray) -> np.ndarray:
    """From 0 to 1, at an eighth of the size."""
    band = cv2.GaussianBlur(picture, (0, 0), 0.8) - cv2.GaussianBlur(picture, (0, 0), 2)
    return np.clip(cv2.resize(band * band, (28, 28), interpolation=cv2.INTER_AREA) / 3 - 0.1, 0, 1)
