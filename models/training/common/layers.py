"""Parts that both networks use. Tensors are [B, C, H, W]."""

import functools

import numpy as np
from torch import Tensor, nn
from torch.nn import functional


@functools.cache
def interpolation(source: int, target: int) -> np.ndarray:
    """[target, source]: bilinear enlargement along one axis. tract runs two products much faster than Resize."""
    positions = np.clip((np.arange(target) + 0.5) * source / target - 0.5, 0, source - 1)
    return np.maximum(1 - np.abs(np.arange(source) - positions[:, None]), 0).astype(np.float32)


class Block(nn.Module):
    """Mixes each cell with its neighbours and with the whole image."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.local = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        self.whole = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2 * width))
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, cells: Tensor) -> Tensor:
        gain, bias = self.whole(cells.mean((2, 3)))[:, :, None, None].chunk(2, 1)
        return cells + self.mix(functional.relu(self.local(cells) * (1 + gain) + bias))
