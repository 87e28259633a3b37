"""Single faults of view synthesis. `strength` runs from 0 (barely visible) to 1 (severe)."""

import cv2
import numpy as np
from numpy.random import Generator

from .fields import (
    blend,
    blur,
    coordinates,
    direction,
    displace,
    log_uniform,
    margin,
    noise,
    pseudo_depth,
    region,
    resize,
    to_bytes,
)


def pixels(image: np.ndarray, at_256: float) -> float:
    """Scales a length given for a 256-pixel image."""
    return at_256 * len(image) / 256


def soften(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    return blur(image, pixels(image, 0.35 + 3.5 * strength**1.5 * rng.uniform(0.6, 1)))


def flatten_texture(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Loses faint texture and keeps strong edges, as an under-fitted model does."""
    sigma = pixels(image, rng.uniform(1, 2) + 2 * strength)
    mean = blur(image, sigma)
    variance = blur(((image - mean) ** 2).mean(-1), sigma)[..., None]
    variance = np.maximum(variance, 0)
    return blend(mean, image, variance / (variance + (3 + 30 * strength) ** 2))


def smear(image: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    taps = [displace(image, offsets * step) for step in np.linspace(-1, 1, 5)]
    return np.mean(taps, 0)


def streak(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Blurs along epipolar lines, as an uncertain depth does."""
    reach = pixels(image, 0.5 + 7 * strength) * np.abs(0.7 + 0.5 * pseudo_depth(rng, image))
    lines = direction(rng) + rng.normal(0, 1.5) * (coordinates(len(image)) / len(image) - 0.5)
    return smear(smear(image, reach * lines), reach * lines / 4)


def splat(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Repaints the image with too few ellipses, each laid along the local edges."""
    side = len(image)
    radius = pixels(image, 1.2 + 4 * strength)
    colours = blur(image, radius / 3)
    dy, dx = np.gradient(colours.mean(-1))
    angles = np.arctan2(blur(2 * dx * dy, radius), blur(dx * dx - dy * dy, radius))
    angles = np.degrees(angles / 2) + 90
    count = min(5000, int(0.6 * (side / radius) ** 2))
    x, y = rng.integers(0, side, (2, count))
    long = radius * rng.lognormal(0.9, 0.5, count)
    wide = radius * rng.lognormal(-0.5, 0.4, count)
    turned = angles[y, x] + rng.normal(0, 12, count)
    canvas = to_bytes(colours)
    rows = np.column_stack([x, y, long, wide, turned, colours[y, x]]).tolist()
    for row in rows:
        cv2.ellipse(canvas, (row[0:2], row[2:4], row[4]), row[5:], -1)
    painted = blur(canvas.astype(np.float32), max(0.6, radius / 5))
    return blend(painted, image, rng.uniform(0, 0.5) * (1 - strength))


def floaters(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Translucent clouds or needles in the scene's colours, gathered around one spot."""
    side = len(image)
    needles = rng.random() < 0.5
    centre, spread = rng.uniform(0, side, 2), side * rng.uniform(0.05, 0.4)
    heading = rng.uniform(0, 180)
    layer = np.zeros((side, side, 4), np.float32)
    for _ in range(1 + int(strength * rng.uniform(20, 90 if needles else 25))):
        long = side * log_uniform(rng, 0.03, 0.15 + 0.3 * strength)
        wide = pixels(image, rng.uniform(0.5, 3)) if needles else long * rng.uniform(0.15, 0.8)
        colour = image[rng.integers(side), rng.integers(side)]
        opacity = rng.uniform(0.15, 0.9)
        box = (rng.normal(centre, spread).tolist(), (long, wide), rng.normal(heading, 35))
        cv2.ellipse(layer, box, [*(colour * opacity).tolist(), opacity], -1)
    layer = blur(layer, pixels(image, rng.uniform(0.6, 1.3) if needles else rng.uniform(1.5, 7)))
    return image * (1 - layer[..., 3:]) + layer[..., :3]


def wrong_depth(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    error = pseudo_depth(rng, image)
    error = error + rng.uniform(0, 0.4) * noise(rng, len(image), rng.uniform(10, 60))
    return displace(image, error * direction(rng) * pixels(image, 0.3 + 6 * strength**1.5))


def ghost(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Blends input views that disagree about the depth."""
    error = 0.6 * pseudo_depth(rng, image) + rng.normal(0, 0.7)
    offsets = error * direction(rng) * pixels(image, 0.6 + 9 * strength**1.5)
    share = np.clip(0.5 + 0.25 * noise(rng, len(image), 4), 0, 1)
    return blend(displace(image, -offsets * rng.random()), displace(image, offsets), share)


def hole(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Leaves an unseen part black, or fills it by smearing or stretching."""
    side = len(image)
    share = 0.02 + 0.3 * strength * rng.random()
    mask = margin(rng, image, share) if rng.random() < 0.6 else region(rng, image, share / 2)
    filling = rng.integers(3)
    if filling == 0:
        return blend(image, np.zeros_like(image), mask)
    if filling == 1:
        sigma = pixels(image, rng.uniform(4, 20))
        known = np.maximum(blur(1.01 - mask[..., 0], sigma), 0.01)[..., None]
        return blend(image, blur(image * (1.01 - mask), sigma) / known, mask)
    pull = blur(mask[..., 0], side / 16)[..., None] * direction(rng) * side * 0.2
    return blend(image, streak(rng, displace(image, pull), rng.random()), mask)


def wobble(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Bends small shapes, as a generator's decoder does."""
    offsets = sum(
        noise(rng, len(image), cells * rng.uniform(0.7, 1.3), 2) * reach * rng.uniform(0.4, 1.2)
        for cells, reach in ((8, 3.0), (20, 2.0), (45, 1.2))
    )
    return displace(image, np.asarray(offsets) * pixels(image, 0.15 + strength))


def drift(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    """Shows the scene from a slightly wrong pose."""
    side = len(image)
    centred = coordinates(side) - side / 2
    offsets = rng.normal(0, [0.035, 0.018]) * side + centred * rng.normal(-0.03, 0.06)
    offsets = offsets + noise(rng, side, 3, 2) * side * 0.012
    return displace(image, offsets * strength)


def quilt(rng: Generator, image: np.ndarray, donor: np.ndarray, strength: float) -> np.ndarray:
    """Invents detail: rebuilds the image from the donor's most similar patches."""
    size = 8 if strength < 0.35 else 16 if strength < 0.8 else 32
    half = size // 2
    padded = np.pad(resize(image, 256), ((half, half), (half, half), (0, 0)), "reflect")
    windows = np.lib.stride_tricks.sliding_window_view
    wanted = windows(padded, (size, size), (0, 1))[::half, ::half]
    across = len(wanted)
    wanted = wanted.reshape(-1, 3, size, size)
    y, x = rng.integers(0, 256 - size, (2, 1500))
    offered = windows(resize(donor, 256), (size, size), (0, 1))[y, x]
    offered = offered - offered.mean((2, 3), keepdims=True)
    means = wanted.mean((2, 3), keepdims=True)

    def describe(patches: np.ndarray) -> np.ndarray:
        step = size // 8
        return patches[:, :, ::step, ::step].reshape(len(patches), -1)

    keys = describe(offered)
    nearest = (describe(wanted - means) @ keys.T - 0.35 * (keys**2).sum(1)).argmax(1)
    taper = np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size) ** 2
    patches = (offered[nearest] + means) * taper * taper[:, None]
    patches = patches.reshape(across, across, 3, size, size)
    canvas = np.zeros_like(padded)
    for row, column in ((0, 0), (0, 1), (1, 0), (1, 1)):
        tiles = patches[row::2, column::2].transpose(0, 3, 1, 4, 2)
        height, width = len(tiles) * size, tiles.shape[2] * size
        canvas[row * half :, column * half :][:height, :width] += tiles.reshape(height, width, 3)
    rebuilt = resize(canvas[half:-half, half:-half], len(image))
    sigma = pixels(image, size / rng.uniform(3, 8))
    return rebuilt - blur(rebuilt, sigma) + blur(image, sigma)


def invent(rng: Generator, image: np.ndarray, donor: np.ndarray, strength: float) -> np.ndarray:
    """Puts other content, in roughly the right colours, where the model had to guess."""
    side = len(image)
    content = displace(donor, rng.normal(0, 0.2, 2) * side + noise(rng, side, 4, 2) * side * 0.03)
    sigma = side * rng.uniform(0.03, 0.15)
    content = content - blur(content, sigma) + blur(image, sigma)
    return blend(image, content, region(rng, image, 0.04 + 0.35 * strength))


def reshape_things(rng: Generator, image: np.ndarray, donor: np.ndarray, count: int) -> np.ndarray:
    """Gives a few detailed spots another shape, colour or content, and keeps them sharp."""
    side = len(image)
    detail = resize(np.abs(image - blur(image, side / 100)).mean(-1), 32).ravel().astype(float) + 0.5
    for spot in rng.choice(len(detail), count, p=detail / detail.sum()):
        centre = (np.array([spot % 32, spot // 32]) + 0.5) * side / 32
        radii = side * log_uniform(rng, 0.04, 0.14) * rng.lognormal(0, 0.3, 2)
        offsets = (coordinates(side) - centre).astype(np.float32)
        weight = np.exp(-((offsets / radii.astype(np.float32)) ** 2).sum(-1, keepdims=True))
        change = rng.random()
        if change < 0.45:
            motion = offsets @ rng.normal(0, 0.4, (2, 2)) + rng.normal(0, 0.25, 2) * radii
            image = displace(image, motion * weight)
        elif change < 0.6:
            recoloured = image * rng.lognormal(rng.normal(0, 0.3), 0.2, 3)
            image = blend(image, recoloured, weight * (pseudo_depth(rng, image) > 0))
        else:
            shift = rng.normal(0, 0.15 * side, 2).astype(int).tolist()
            content = np.roll(image if change < 0.8 else donor, shift, (0, 1))
            content = content + blur(image - content, 0.6 * radii.mean())
            image = blend(image, content, np.clip(5 * weight - 1.5, 0, 1))
    return image


def reproject(rng: Generator, image: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    """Synthesises the view from a real neighbour by optical flow, with the flow's own errors."""
    greys = [cv2.cvtColor(to_bytes(view), cv2.COLOR_RGB2GRAY) for view in (image, neighbour)]
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(1)
    warped = displace(neighbour, estimator.calc(greys[0], greys[1], None))  # type: ignore[call-overload]
    error = blur(np.abs(warped - image).mean(-1), pixels(image, 8))[..., None]
    trust = np.exp(-((error / rng.uniform(15, 60)) ** 2))
    return blend(streak(rng, image, rng.uniform(0, 0.5)), warped, trust)


def tint(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    gain = rng.normal(0, 0.15) + rng.normal(0, 0.04, 3) + 0.06 * noise(rng, len(image), 4, 3)
    tinted = image * (1 + strength * gain).astype(np.float32)
    return blend(tinted, tinted.mean((0, 1)), strength * rng.uniform(-0.05, 0.2))


def swap_parts(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Exchanges two rectangles: right content in the wrong place."""
    side = len(image)
    size = (side * rng.uniform(0.12, 0.45, 2)).astype(int)
    while True:
        corners = rng.integers(0, side - size + 1, (2, 2))
        if (np.abs(corners[0] - corners[1]) >= size).any():
            break
    first, second = (np.s_[y : y + size[0], x : x + size[1]] for y, x in corners)
    swapped = image.copy()
    swapped[first], swapped[second] = image[second], image[first]
    return swapped


def shuffle_tiles(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Cuts the image into a grid, and rotates a few tiles among their places."""
    count = int(rng.integers(3, 7))
    size = len(image) // count
    chosen = rng.choice(count * count, rng.integers(2, count + 1), replace=False)
    tiles = [
        np.s_[y * size : (y + 1) * size, x * size : (x + 1) * size] for y, x in zip(*divmod(chosen, count), strict=True)
    ]
    shuffled = image.copy()
    for target, source in zip(tiles, tiles[1:] + tiles[:1], strict=True):
        shuffled[target] = image[source]
    return shuffled


def spoil_patch(rng: Generator, image: np.ndarray, stranger: np.ndarray) -> np.ndarray:
    """Blurs, drags or covers one rectangle or ellipse, as dirt on a lens or a local failure does."""
    side = len(image)
    reach, choice = side * log_uniform(rng, 0.006, 0.05), rng.random()
    if choice < 0.45:
        spoiled = blur(image, reach)
    elif choice < 0.85:
        line = direction(rng) if rng.random() < 0.4 else np.eye(2, dtype=np.float32)[rng.integers(2)]
        spoiled = image
        for step in (3, 3 / 4, 3 / 16):
            spoiled = smear(spoiled, line * reach * step)
    else:
        spoiled = stranger if choice < 0.93 else np.ones_like(image) * rng.uniform(0, 255, 3)
    radii = side * rng.uniform(0.06, 0.2, 2)
    offsets = np.abs(coordinates(side) - rng.uniform(0.6 * radii, side - 0.6 * radii)) / radii
    distance = offsets.max(-1) if rng.random() < 0.6 else np.linalg.norm(offsets, axis=-1) / 1.1
    return blend(image, spoiled, np.clip((1 - distance) / log_uniform(rng, 0.01, 0.4) + 0.5, 0, 1)[..., None])


def ruin(rng: Generator, image: np.ndarray, stranger: np.ndarray) -> np.ndarray:
    """A frame with little or nothing of the scene left."""
    side = len(image)
    flat = np.ones_like(image)
    frames = [
        flat * rng.choice([0, 255]),
        flat * rng.uniform(0, 255, 3),
        resize(rng.uniform(0, 255, (rng.integers(100, 257),) * 2 + (3,)).astype("f"), side),
        255 - image,
        stranger,
        blur(image, side * rng.uniform(0.02, 0.08)),
        image + rng.normal(0, rng.uniform(5, 50), image.shape),
    ]
    return frames[rng.integers(len(frames))].astype(np.float32)
