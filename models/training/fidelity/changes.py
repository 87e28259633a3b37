"""What is done to a query before it is judged. Its target is then its true SSIM."""

import cv2
import numpy as np
from numpy.random import Generator

from . import planting
from .planting import Effect, log_uniform

# A wrong pose moves the picture by up to this share of its longer side.
WIDEST_MOVE = 0.08


def either_way(rng: Generator, least: float, most: float) -> float:
    return float(np.exp(rng.choice([-1, 1]) * log_uniform(rng, least, most)))


def brightness(rng: Generator, image: np.ndarray) -> np.ndarray:
    return image * either_way(rng, 0.05, 0.5)


def lift(rng: Generator, image: np.ndarray) -> np.ndarray:
    return image + 255 * float(np.log(either_way(rng, 0.02, 0.15)))


def gamma(rng: Generator, image: np.ndarray) -> np.ndarray:
    return 255 * (image / 255) ** either_way(rng, 0.08, 0.45)


def contrast(rng: Generator, image: np.ndarray) -> np.ndarray:
    middle = 128 if rng.random() < 0.4 else image.mean()
    return middle + (image - middle) * either_way(rng, 0.08, 0.5)


def saturation(rng: Generator, image: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    return grey + (image - grey) * either_way(rng, 0.15, 1.2)


def cast(rng: Generator, image: np.ndarray) -> np.ndarray:
    return image * np.exp(rng.normal(0, log_uniform(rng, 0.04, 0.2), 3)).astype(np.float32)


def sharpen(rng: Generator, image: np.ndarray) -> np.ndarray:
    return image + log_uniform(rng, 0.3, 3) * (image - cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.7, 3)))


def grain(rng: Generator, image: np.ndarray) -> np.ndarray:
    noise = rng.standard_normal((*image.shape[:2], rng.choice([1, 3])), np.float32)
    if rng.random() < 0.3:
        noise = 2 * np.asarray(cv2.GaussianBlur(noise, (0, 0), 0.6), np.float32).reshape(noise.shape)
    return image + log_uniform(rng, 1, 12) * noise


GAMES: list[Effect] = [brightness, lift, gamma, contrast, contrast, saturation, cast, sharpen, sharpen, sharpen]
GAMES += [grain, grain, grain, planting.slight_blur, planting.slight_blur]


def faint_grain(rng: Generator, image: np.ndarray) -> np.ndarray:
    return image + rng.uniform(1.2, 4.5) * rng.standard_normal((*image.shape[:2], rng.choice([1, 3, 3])), np.float32)


def sharpen_and_grain(rng: Generator, image: np.ndarray) -> np.ndarray:
    return grain(rng, sharpen(rng, image))


POLISHES: list[Effect] = [sharpen, sharpen, sharpen, sharpen, grain, grain, grain, sharpen_and_grain, contrast]
DULLINGS: list[Effect] = [*[planting.slight_blur] * 4, planting.polish, brightness, gamma]
RETOUCHINGS: dict[str, list[Effect]] = {
    "gamed": GAMES,
    "polished": POLISHES,
    "dulled": DULLINGS,
    "grained": [faint_grain],
}


def moved(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def translation(rng: Generator, pixels: float) -> np.ndarray:
    """By whole pixels, so that no blur gives it away."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.column_stack([np.eye(2), np.round(pixels * np.array([np.cos(angle), np.sin(angle)]))])


def misposed(rng: Generator, image: np.ndarray, least_move: float) -> np.ndarray:
    """As a camera that is turned, rolled or zoomed would have seen it."""
    move, draw = log_uniform(rng, least_move, WIDEST_MOVE), rng.random()
    if draw < 0.7:
        return moved(image, translation(rng, move * max(image.shape)))
    # The median pixel lies a third of the longer side from the middle.
    roll, zoom = (np.degrees(3 * move) * rng.choice([-1, 1]), 1) if draw < 0.85 else (0, 1 + 3 * move)
    return moved(image, cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), roll, zoom))


def shifted(rng: Generator, image: np.ndarray, least_move: float) -> tuple[np.ndarray, np.ndarray]:
    """With one part out of place."""
    side, mask = max(image.shape), np.zeros(image.shape[:2], np.float32)
    window, mask_part = planting.blob(rng, image.shape, rng.uniform(0.08, 0.2) * side, 0, True)
    mask[window] = mask_part
    elsewhere = moved(image, translation(rng, log_uniform(rng, least_move, 0.05) * side))
    return image + mask[..., None] * (elsewhere - image), mask


def changed(rng: Generator, image: np.ndarray, change: str, least_move: float) -> tuple[np.ndarray, np.ndarray, str]:
    """RGB8 after a change, the opacity of local faults, and the change's name."""
    image, mask = image.astype(np.float32), np.zeros(image.shape[:2], np.float32)
    if effects := RETOUCHINGS.get(change):
        effect = effects[rng.integers(len(effects))]
        image, change = effect(rng, image), effect.__name__
    elif change == "misposed":
        image = misposed(rng, image, least_move)
    elif change == "mirrored":
        image = image[:, ::-1]
    elif change == "shifted":
        image, mask = shifted(rng, image, least_move)
    else:
        image, mask = planting.plant(rng, image, change)
    return planting.to_bytes(image), mask, change
