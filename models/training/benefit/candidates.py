"""Simulated candidates for a viewpoint. None of these faults is among the imitations that the networks learnt from."""

import cv2
import numpy as np
from numpy.random import Generator


def swirled(rng: Generator, image: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    places = np.indices(image.shape[:2])[::-1].transpose(1, 2, 0) - centre
    turn = np.exp(1j * rng.uniform(2, 4) * np.exp(-(places**2).sum(-1) / radius**2))
    moved = (places[..., 0] + 1j * places[..., 1]) * turn
    x, y = ((along + middle).astype(np.float32) for along, middle in zip([moved.real, moved.imag], centre, strict=True))
    return cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def crystallised(rng: Generator, image: np.ndarray, _centre: np.ndarray, radius: float) -> np.ndarray:
    """Voronoi cells of one colour each."""
    seeds = rng.random(image.shape[:2]) < (4 / radius) ** 2
    _, cells = cv2.distanceTransformWithLabels(
        (~seeds).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return image[seeds][cells.astype(int) - 1]


def solarised(rng: Generator, image: np.ndarray, _centre: np.ndarray, _radius: float) -> np.ndarray:
    """Bright parts turn dark, and the channels change places."""
    median = np.median(image)
    folded = np.where(image > median, median - (image - median) / 2, image).clip(0).astype(np.uint8)
    return folded[..., np.roll([0, 1, 2], rng.integers(1, 3))]


def scribbled(rng: Generator, image: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    """Thick strokes in the image's own colours."""
    drawn, colours = image.copy(), image.reshape(-1, 3)
    for _ in range(25):
        stroke = (centre + rng.uniform(-radius, radius, (4, 2))).astype(np.int32)
        cv2.polylines(drawn, [stroke], False, rng.choice(colours).tolist(), int(radius / 10) + 1, cv2.LINE_AA)
    return drawn


FAULTS = [swirled, crystallised, solarised, scribbled]


def spoilt(rng: Generator, photo: np.ndarray) -> np.ndarray:
    """Two to four discs, each with a fault of its own. Together they cover about a sixth to a half."""
    image, size = photo, np.array(photo.shape[1::-1])
    for _ in range(rng.integers(2, 5)):
        centre, radius = rng.uniform(0.1, 0.9, 2) * size, rng.uniform(0.15, 0.25) * np.sqrt(size.prod())
        distance = np.linalg.norm(np.indices(photo.shape[:2])[::-1].transpose(1, 2, 0) - centre, axis=-1)
        share = np.clip(8 * (1 - distance / radius), 0, 1)[..., None]
        faulty = FAULTS[rng.integers(len(FAULTS))](rng, image, centre, radius)
        image = (share * faulty + (1 - share) * image + 0.5).astype(np.uint8)
    return image


def turned(rng: Generator, photo: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """Flawless, but from a camera that is turned by 2 to 5 degrees."""
    axis = rng.normal(size=3)
    rotation = cv2.Rodrigues(np.radians(rng.uniform(2, 5)) * axis / np.linalg.norm(axis))[0]
    matrix = intrinsics @ rotation @ np.linalg.inv(intrinsics)
    return cv2.warpPerspective(photo, matrix, photo.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def candidates(rng: Generator, photo: np.ndarray, intrinsics: np.ndarray) -> dict[str, np.ndarray]:
    return {f"spoilt{number}": spoilt(rng, photo) for number in range(3)} | {"turned": turned(rng, photo, intrinsics)}
