"""Sets of clean views of one scene: real ones, or simulated from a single photo."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from .fields import blur, coordinates, displace, jpeg, log_uniform, noise, resize, to_bytes

VIEWS = 3
AERIAL_SCENES = ("brighton_beach", "meganerf_rubble", "odm_caliterra", "odm_copr")
# Scenes whose consecutive views lie close together.
SLOW_SCENES = ["dtu_scan_106", "fillerbuster_ramen", "lund_door", "lund_street", "micmac_buddha2", "mobilebrick"]
SLOW_SCENES += ["rgbd_sample", "vrnerf_apartment", "vrnerf_kitchen", "vrnerf_riverview", "vrnerf_workshop"]
OBJECT_SCENES = ("buddha", "dtu_scan_106", "fillerbuster_ramen", "micmac_buddha")


def load(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"), np.float32)


def crop(rng: Generator, image: np.ndarray, square: bool, zoom: float, side: int) -> np.ndarray:
    size = np.array(image.shape[:2])
    kept = (np.full(2, size.min()) if square else size) / zoom
    top, left = ((size - kept) * rng.beta(2, 2, 2)).astype(int)
    return resize(image[top : top + int(kept[0]), left : left + int(kept[1])], side)


def real_views(rng: Generator, scene: Path, side: int) -> list[np.ndarray]:
    paths = sorted(scene.iterdir())
    span = min(len(paths), int(rng.choice([3, 3, 4, 6])))
    chosen = rng.integers(len(paths) - span + 1) + rng.choice(span, VIEWS, replace=False)
    square, zoom = rng.random() < 0.5, 1 + 0.5 * rng.random() ** 2
    return [crop(rng, load(paths[i]), square, zoom * rng.uniform(1, 1.15), side) for i in chosen]


def near_views(rng: Generator, scene: Path, side: int) -> list[np.ndarray]:
    """Three consecutive views, framed alike, as from a video."""
    paths = sorted(scene.iterdir())
    first, framing, zoom = rng.integers(len(paths) - VIEWS + 1), rng.integers(1 << 31), rng.uniform(1, 1.5)
    return [crop(np.random.default_rng(framing), load(path), True, zoom, side) for path in paths[first:][:VIEWS]]


def far_views(rng: Generator, scene: Path, side: int) -> list[np.ndarray]:
    """Views from far apart, and from different distances."""
    paths = sorted(scene.iterdir())
    span = min(len(paths), 7)
    chosen = rng.integers(len(paths) - span + 1) + rng.choice(span, VIEWS, replace=False)
    return [crop(rng, load(paths[i]), rng.random() < 0.5, 1 + 0.9 * rng.random() ** 2, side) for i in chosen]


def move_camera(rng: Generator, photo: np.ndarray, reach: float, zoom: float, side: int, border: int) -> np.ndarray:
    """A homography with smooth parallax; `reach` in [0, 1] sets how far the camera goes."""
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)
    angle = rng.normal(0, 0.1 * reach)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    corners = (square + rng.normal(0, 0.14 * reach, (4, 2))) @ turn
    corners = corners * np.exp(rng.normal(0, 0.2 * reach)) / zoom
    corners += rng.normal(0, [0.3 * reach, 0.18 * reach]) * min(1, zoom)
    if border == cv2.BORDER_REFLECT:
        corners *= min(1, 2 / np.ptp(corners, axis=0).max())
        corners -= np.maximum(corners.max(0) - 1, 0) + np.minimum(corners.min(0) + 1, 0)
    homography = cv2.getPerspectiveTransform(square, corners.astype(np.float32))
    points = (coordinates(512) + 0.5) / 256 - 1
    points += noise(rng, 512, 4) * rng.normal(0, 0.035 * reach, 2).astype(np.float32)
    where = (cv2.perspectiveTransform(points, homography) + 1) * len(photo) / 2
    view = cv2.remap(photo, where[..., 0], where[..., 1], cv2.INTER_CUBIC, borderMode=border)
    return resize(view, side)


def simulated_views(rng: Generator, photo: Path, side: int) -> list[np.ndarray]:
    image, reach = resize(load(photo), 512), rng.uniform(0.15, 1)
    zoom = 1.05 + 0.6 * reach
    return [move_camera(rng, image, reach, zoom, side, cv2.BORDER_REFLECT) for _ in range(VIEWS)]


def cut_out(image: np.ndarray) -> np.ndarray:
    """Blacks out all but the central object, as GrabCut sees it."""
    radius = np.linalg.norm(coordinates(96) / 48 - 1, axis=-1)
    kinds = np.array([cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD, cv2.GC_BGD], np.uint8)
    labels = kinds[np.digitize(radius, [0.2, 0.7, 0.98])]
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(to_bytes(resize(image, 96)), labels, (0,) * 4, *models, 2, cv2.GC_INIT_WITH_MASK)
    _, parts = cv2.connectedComponents(cv2.medianBlur(labels & 1, 5))
    mask = blur(resize((parts == parts[48, 48]).astype(np.float32), len(image)), len(image) / 130)
    return image * np.clip(mask * 5 - 2, 0, 1)[..., None]


def centre_contrast(image: np.ndarray) -> float:
    small = resize(image, 8)
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    return float(np.linalg.norm(small[2:6, 2:6].mean((0, 1)) - rim.mean(0)) / (rim.std() + 15))


def most_object_like(photos: list[Path]) -> Path:
    return max(photos, key=lambda path: centre_contrast(load(path)))


def object_views(rng: Generator, photo: Path, side: int) -> list[np.ndarray]:
    image, reach = cut_out(resize(load(photo), 512)), rng.uniform(0.3, 1)
    zoom = rng.uniform(0.95, 1.3)
    views = []
    for _ in range(VIEWS):
        view = move_camera(rng, image, reach, zoom, side, cv2.BORDER_CONSTANT)
        moments = cv2.moments((view.max(-1) > 8).astype(np.float32))
        centre = np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1)
        shift = np.column_stack([np.eye(2), np.round(0.8 * (side / 2 - centre))])
        views.append(cv2.warpAffine(view, shift, (side, side)))
    return views


def views_of_versions(rng: Generator, versions: list[np.ndarray], border: int, side: int) -> list[np.ndarray]:
    """Each version of a scene from the same nearby poses, give or take a little drift."""
    reach, drift = log_uniform(rng, 0.06, 0.6), rng.uniform(0, 0.03)
    zoom = 1.08 + 0.5 * reach
    poses = rng.integers(1 << 31, size=VIEWS)
    views = []
    for version in versions:
        for pose in poses:
            size = len(version)
            centred = coordinates(size) - size / 2
            slip = drift * (rng.normal(0, [0.6, 0.3]) * size + rng.normal() * centred)
            drifted = displace(version, slip)
            views.append(move_camera(np.random.default_rng(pose), drifted, reach, zoom, side, border))
    return views


def photograph(rng: Generator, views: list[np.ndarray]) -> list[np.ndarray]:
    """Gives the set one look, and each view its own exposure, focus and compression."""
    mirrored = rng.random() < 0.5
    level = np.mean([view[view > 2].mean() for view in views if view.max() > 2]) / 255
    gamma = np.clip(np.log(rng.uniform(0.3, 0.55)) / np.log(level), 0.5, 1.3) ** rng.random()
    balance = rng.normal(1, 0.05, 3)
    softness = log_uniform(rng, 0.2, 0.9)
    photos = []
    for view in views:
        toned = 255 * (np.clip(view, 0, 255) / 255) ** gamma * balance * rng.normal(1, 0.05)
        toned = (toned[:, ::-1] if mirrored else toned).astype(np.float32)
        photos.append(jpeg(blur(toned, softness * rng.uniform(0.8, 1.2)), int(rng.integers(70, 98))))
    return photos
