"""The target: SSIM with a Gaussian window of 1.5 pixels, as the mean over R, G and B, clamped to [0, 1]."""

import cv2
import numpy as np


def window(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (11, 11), 1.5, borderType=cv2.BORDER_REFLECT)


def ssim(query: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Of two RGB8 images of one size."""
    # Centring keeps the variances exact enough in f32.
    a, b = (image.astype(np.float32) - 128 for image in (query, truth))
    mean_a, mean_b = window(a), window(b)
    shift = (mean_a - mean_b) ** 2
    variances = window(a * a + b * b) - mean_a**2 - mean_b**2
    light = 1 - shift / ((mean_a + 128) ** 2 + (mean_b + 128) ** 2 + 2.55**2)
    structure = 1 - (window((a - b) ** 2) - shift) / (variances + 7.65**2)
    return cv2.transform(light * structure, np.full((1, 3), 1 / 3)).clip(0, 1)


def shrink(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)
