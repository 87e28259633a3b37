"""Faults to plant in a photo, and changes that are no fault. Images are RGB in f32, from 0 to 255.

A fault changes the image in place, within `mask`, to which it adds its own opacity.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

Effect = Callable[[Generator, np.ndarray], np.ndarray]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def to_bytes(image: np.ndarray) -> np.ndarray:
    return (image + 0.5).clip(0, 255).astype(np.uint8)


def blur(rng: Generator, image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 1, 8))


def slight_blur(rng: Generator, image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.55, 2.5))


def haze(rng: Generator, image: np.ndarray) -> np.ndarray:
    veil = (rng.choice([rng.uniform(190, 255), rng.uniform(120, 255)]) + rng.normal(0, 5, 3)).astype(np.float32)
    return image + log_uniform(rng, 0.12, 0.6) * (veil - image)


def noise(rng: Generator, image: np.ndarray) -> np.ndarray:
    shape = (*image.shape[:2], rng.choice([1, 3]))
    return image + log_uniform(rng, 4, 25) * rng.standard_normal(shape, np.float32)


def smear(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Blur along one direction, as needle-shaped splats give."""
    reach, angle = int(log_uniform(rng, 2, 9)), rng.uniform(0, np.pi)
    x, y = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(kernel, (reach - x, reach - y), (reach + x, reach + y), (1,))
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def ghost(rng: Generator, image: np.ndarray) -> np.ndarray:
    """A second copy, as a surface at the wrong depth gives."""
    shift = np.column_stack([np.eye(2), rng.normal(0, log_uniform(rng, 2, 12), 2)])
    moved = cv2.warpAffine(image, shift, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    return image + rng.uniform(0.25, 0.6) * (moved - image)


def polish(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Keeps the edges and loses the faint texture, as a fitted scene does."""
    detail = image - cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.8, 2.5))
    energy = cv2.GaussianBlur(detail[..., 1] ** 2, (0, 0), 1.5)[..., None]
    return image - detail / (1 + energy / log_uniform(rng, 3, 15) ** 2)


def stain(rng: Generator, image: np.ndarray) -> np.ndarray:
    return image * (rng.uniform(0.4, 0.9) * rng.uniform(0.75, 1.3, 3)).astype(np.float32)


def scramble(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Sharp content that does not belong there."""
    return np.roll(image[::-1, ::-1], rng.integers(image.shape[:2]), (0, 1))


def blob(
    rng: Generator, shape: tuple[int, ...], radius: float, softness: float, boxy: bool
) -> tuple[tuple[slice, slice], np.ndarray]:
    """A window of the image, and the opacity in it of an ellipse, or of an upright rectangle."""
    stretch, angle = log_uniform(rng, 1, 1.6 if boxy else 2.5) ** 0.5, rng.uniform(0, np.pi)
    angle = np.pi / 2 * round(angle / np.pi * 2) if boxy else angle
    reach = radius * stretch * (1 + softness) + 2
    middle = [rng.uniform(0.04, 0.96) * side for side in shape[:2]]
    rows, columns = (
        slice(max(int(m - reach), 0), min(int(m + reach) + 1, side)) for m, side in zip(middle, shape[:2], strict=True)
    )
    y, x = np.ogrid[rows, columns]
    y, x = (y - middle[0]).astype(np.float32), (x - middle[1]).astype(np.float32)
    cos, sin = float(np.cos(angle)) / radius, float(np.sin(angle)) / radius
    u, v = (cos * x + sin * y) / stretch, (cos * y - sin * x) * stretch
    distance = np.maximum(np.abs(u), np.abs(v)) if boxy else np.hypot(u, v)
    ramp = (0.5 + (1 - distance) / (2 * softness + 1 / radius)).clip(0, 1)
    return (rows, columns), ramp * ramp * (3 - 2 * ramp)


def plant_patch(rng: Generator, image: np.ndarray, mask: np.ndarray, effect: Effect) -> None:
    radius = log_uniform(rng, 0.04, 0.22) * max(image.shape)
    window, opacity = blob(rng, image.shape, radius, rng.choice([0, 0.1, rng.uniform(0.1, 0.8)]), rng.random() < 0.4)
    image[window] += opacity[..., None] * (effect(rng, image[window]) - image[window])
    mask[window] = np.maximum(mask[window], opacity)


def plant_floaters(rng: Generator, image: np.ndarray, mask: np.ndarray, count: int, solid: bool = False) -> None:
    typical = log_uniform(rng, 0.01 if solid else 0.006, 0.035 if solid else 0.03) * max(image.shape)
    for _ in range(count):
        radius = max(typical * log_uniform(rng, 0.6, 1.6), 2)
        window, opacity = blob(rng, image.shape, radius, rng.uniform(0, 0.3) if solid else rng.uniform(0.05, 1), False)
        elsewhere = image[rng.integers(image.shape[0]), rng.integers(image.shape[1])]
        colours = [elsewhere, rng.uniform(0, 255, 3), rng.uniform(20, 255) + rng.normal(0, 8, 3)]
        colour = np.array(colours[rng.integers(3)], np.float32)
        image[window] += min(1, rng.uniform(0.35, 1) + 0.4 * solid) * opacity[..., None] * (colour - image[window])
        mask[window] = np.maximum(mask[window], opacity)


PATCHES: list[Effect] = [*[blur, haze] * 4, noise, smear, smear, ghost, polish, stain, scramble, scramble]
WHOLE: list[Effect] = [slight_blur, slight_blur, slight_blur, haze, haze, noise, smear, ghost, polish, polish]


def plant(rng: Generator, image: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The image with `whole` or `local` faults, or solid `floaters`, and the opacity of the local ones."""
    image, mask = image.copy(), np.zeros(image.shape[:2], np.float32)
    if kind == "whole":
        return WHOLE[rng.integers(len(WHOLE))](rng, image), mask
    if kind == "floaters":
        plant_floaters(rng, image, mask, int(rng.integers(3, 14)), solid=True)
        return image, mask
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
        plant_patch(rng, image, mask, PATCHES[rng.integers(len(PATCHES))])
    if not mask.any() or rng.random() < 0.25:
        plant_floaters(rng, image, mask, int(log_uniform(rng, 3, 30)))
    return image, mask


def resized(image: np.ndarray, scale: float) -> np.ndarray:
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def exposed(rng: Generator, image: np.ndarray) -> np.ndarray:
    """RGB8 under another exposure, tone curve and white balance."""
    gains = np.exp(rng.normal(0, 0.15)) * rng.normal(1, 0.025, 3)
    curve = 255 * np.linspace(0, 1, 256)[:, None] ** rng.normal(1, 0.05) * gains
    return cv2.LUT(image, to_bytes(curve)[None])


def compressed(rng: Generator, image: np.ndarray) -> np.ndarray:
    """RGB8, through JPEG half of the time. Sound and faulty images get it alike, so it tells nothing."""
    if rng.random() < 0.5:
        return image
    _, data = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(82, 98))])
    return np.ascontiguousarray(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))[..., ::-1])
