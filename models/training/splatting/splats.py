"""Fits a small Gaussian-splat model to a few views, for renders whose faults are real ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from . import rasteriser

# Distances are in units of the scene's median depth.
NEAREST = 0.1
LEARNING_RATES = {"centres": 1.5e-3, "sizes": 0.04, "turns": 0.03, "opacities": 0.08, "colours": 0.012}
# Added to each splat's variance on the screen, in square pixels.
DILATION = 0.3


@dataclass
class View:
    """A photo in [0, 1], its camera, the scene's known points that it shows, and how much each pixel counts."""

    photo: np.ndarray
    intrinsics: np.ndarray
    pose: np.ndarray
    points: np.ndarray
    weights: np.ndarray | float = 1.0

    @cached_property
    def target(self) -> bytes:
        weights = np.broadcast_to(self.weights, self.photo.shape[:2])
        return np.dstack([self.photo, weights]).astype(np.float32).tobytes()


def lift(rng: Generator, view: View, count: int) -> dict[str, np.ndarray]:
    """Splats at random pixels, more where there is detail, at the depth of known points that are near and look alike."""
    height, width = view.photo.shape[:2]
    smooth = cv2.GaussianBlur(view.photo, (0, 0), 2)
    detail = cv2.GaussianBlur(np.abs(view.photo - smooth).mean(-1), (0, 0), 1.5).ravel().astype(float)
    density = (detail + 0.4 * detail.mean()) * np.ravel(view.weights)
    count, density = min(count, int(np.count_nonzero(density))), density / density.sum()
    pixels = rng.choice(len(density), count, replace=False, p=density)
    rows, columns = np.divmod(pixels, width)

    def describe(rows: np.ndarray, columns: np.ndarray) -> Tensor:
        return torch.tensor(np.column_stack([rows, columns, 80 * smooth[rows, columns]]), dtype=torch.float32)

    known = (view.points @ view.pose[:, :3].T + view.pose[:, 3]) @ view.intrinsics.T
    known_columns, known_rows = np.clip(known[:, :2] / known[:, 2:], 0, [width - 1, height - 1]).astype(int).T
    nearest = torch.cdist(describe(rows, columns), describe(known_rows, known_columns)).topk(5, largest=False).indices
    depths = np.median(known[nearest.numpy(), 2], 1)[:, None]
    rays = np.column_stack([columns + 0.5, rows + 0.5, np.ones(count)]) @ np.linalg.inv(view.intrinsics).T
    spacing = (count * density[pixels, None]) ** -0.5
    return {
        "centres": (rays * depths - view.pose[:, 3]) @ view.pose[:, :3],
        "sizes": np.log(0.6 * spacing * depths / view.intrinsics[0, 0]) + rng.normal(0, 0.1, (count, 3)),
        "turns": rng.normal(0, 1, (count, 4)),
        "opacities": np.zeros((count, 1)),
        "colours": view.photo[rows, columns],
    }


class Model:
    def __init__(self, rng: Generator, views: list[View], count: int) -> None:
        shares = [np.mean(view.weights) for view in views]
        lifted = [lift(rng, view, int(count * share / sum(shares))) for view, share in zip(views, shares, strict=True)]
        # A row for each coordinate keeps every operation on long, contiguous runs.
        columns = {name: np.concatenate([part[name] for part in lifted]).T.copy() for name in LEARNING_RATES}
        self.splats = {
            name: torch.tensor(rows, dtype=torch.float32, requires_grad=True) for name, rows in columns.items()
        }
        self.views = views

    def project(self, view: View) -> Tensor:
        """The splats in front of a camera as the rasteriser takes them, nearest first."""
        pose, focal = torch.from_numpy(view.pose).float(), float(view.intrinsics[0, 0])
        x, y, z = pose[:, :3] @ self.splats["centres"] + pose[:, 3:]
        depth = z.clamp(min=NEAREST)
        x, y = x / depth, y / depth
        turns = self.splats["turns"]
        real, i, j, k = turns * turns.square().sum(0).rsqrt()
        scales = self.splats["sizes"].exp() * (focal / depth)

        def on_axes(direction: Tensor) -> Tensor:
            """A direction of the world in each splat's own axes, times its size on the screen."""
            a, b, c = direction
            p, q, r = 2 * (b * k - c * j), 2 * (c * i - a * k), 2 * (a * j - b * i)
            turned = [a + real * p + q * k - r * j, b + real * q + r * i - p * k, c + real * r + p * j - q * i]
            return torch.stack(turned) * scales

        across, down = (
            on_axes(pose[axis, :3, None] - pose[2, :3, None] * slope.detach()) for axis, slope in enumerate((x, y))
        )
        xx, xy, yy = across.square().sum(0) + DILATION, (across * down).sum(0), down.square().sum(0) + DILATION
        determinant = (xx * yy - xy * xy).clamp(min=DILATION**2)
        columns = [focal * x + view.intrinsics[0, 2], focal * y + view.intrinsics[1, 2]]
        columns += [yy / determinant, -xy / determinant, xx / determinant]
        columns += [*(0.99 * functional.sigmoid(self.splats["opacities"])), *self.splats["colours"]]
        shown = np.flatnonzero(((z > NEAREST) & (x.abs() < 1.5) & (y.abs() < 1.5)).numpy())
        return torch.stack(columns, 1).index_select(0, torch.from_numpy(shown[z.detach().numpy()[shown].argsort()]))

    def rasterise(self, flat: Tensor, view: View, with_photo: bool) -> np.ndarray:
        header = np.array([*view.photo.shape[1::-1], len(flat), with_photo], np.float32)
        request = header.tobytes() + flat.detach().numpy().tobytes() + (view.target if with_photo else b"")
        return rasteriser.ask(request, flat.numel() if with_photo else view.photo.size)

    def render(self, view: View) -> np.ndarray:
        return self.rasterise(self.project(view), view, False).reshape(view.photo.shape)

    def fit(self, stops: list[int]) -> Iterator[int]:
        """Optimises, and yields after each of these numbers of steps."""
        groups = [{"params": [self.splats[name]], "lr": rate} for name, rate in LEARNING_RATES.items()]
        optimiser = torch.optim.Adam(groups, betas=(0.8, 0.99), eps=1e-6, fused=True)
        for step in range(1, max(stops) + 1):
            optimiser.param_groups[0]["lr"] = LEARNING_RATES["centres"] * 0.1 ** (step / max(stops))
            view = self.views[step % len(self.views)]
            flat = self.project(view)
            optimiser.zero_grad()
            flat.backward(torch.tensor(self.rasterise(flat, view, True)).reshape(flat.shape))
            optimiser.step()
            if step in stops:
                yield step
