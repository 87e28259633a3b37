"""Random fields, masks and warps. Images are square, [side, side, 3], f32 in [0, 255]."""

import cv2
import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    side = len(image)
    small = resize(image, max(4, int(side * 2 / sigma)))
    return resize(cv2.GaussianBlur(small, (0, 0), 2), side)


def resize(image: np.ndarray, side: int) -> np.ndarray:
    method = cv2.INTER_AREA if side < len(image) else cv2.INTER_CUBIC
    return cv2.resize(image, (side, side), interpolation=method)


def to_bytes(image: np.ndarray) -> np.ndarray:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)


def coordinates(side: int) -> np.ndarray:
    """[side, side, 2]: each pixel's x and y."""
    steps = np.arange(side, dtype=np.float32)
    return np.stack(np.meshgrid(steps, steps), -1)


def direction(rng: Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)], np.float32)


def noise(rng: Generator, side: int, cells: float, channels: int = 1) -> np.ndarray:
    """Smooth noise of about unit variance, with `cells` bumps a side."""
    count = max(2, round(cells))
    coarse = rng.standard_normal((count, count, channels), np.float32)
    return resize(coarse, side).reshape(side, side, channels)


def pseudo_depth(rng: Generator, image: np.ndarray) -> np.ndarray:
    """A field of about unit variance that steps at the image's edges, as a depth error does."""
    side = len(image)
    colours = cv2.medianBlur(to_bytes(image), 5).astype(np.float32)
    phase = colours @ rng.normal(0, 0.012, (3, 1)).astype(np.float32)
    return 1.4 * np.sin(phase + 1.2 * noise(rng, side, rng.uniform(2, 7)) + rng.uniform(0, 6.3))


def displace(image: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    where = (coordinates(len(image)) + offsets).astype(np.float32)
    return cv2.remap(image, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)  # type: ignore[call-overload]


def threshold(field: np.ndarray, share: float, softness: float) -> np.ndarray:
    """A soft mask over the highest `share` of a field."""
    cut = np.quantile(field[::8, ::8], 1 - share)
    return np.clip((field - cut) / softness + 0.5, 0, 1).astype(np.float32)


def blobs(rng: Generator, image: np.ndarray, share: float) -> np.ndarray:
    field = noise(rng, len(image), rng.uniform(2.5, 8))
    field = field + rng.uniform(0, 0.6) * pseudo_depth(rng, image)
    return threshold(field, share, log_uniform(rng, 0.1, 1.2))


def margin(rng: Generator, image: np.ndarray, share: float) -> np.ndarray:
    """A ragged mask along one side: what no input view saw."""
    side = len(image)
    axis = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[rng.choice(4, p=[0.35, 0.35, 0.2, 0.1])]
    ramp = coordinates(side) @ (axis + rng.normal(0, 0.2, 2))[:, None] / side
    ragged = rng.uniform(0, 0.05) * (pseudo_depth(rng, image) + noise(rng, side, 10))
    return threshold(ramp + ragged, share, log_uniform(rng, 0.01, 0.15))


def region(rng: Generator, image: np.ndarray, share: float) -> np.ndarray:
    return (blobs if rng.random() < 0.6 else margin)(rng, image, share)


def blend(image: np.ndarray, other: np.ndarray, mask: np.ndarray | float) -> np.ndarray:
    return (image + (other - image) * mask).astype(np.float32)


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    _, data = cv2.imencode(".jpg", to_bytes(image)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))[..., ::-1].astype(np.float32)
