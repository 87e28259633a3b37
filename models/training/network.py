"""The completion network. Features are [B, 16, 16, 384]; everything else is [B, C, H, W]."""

import functools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE, DEPTH, CUES = 16, 384, 41
WIDTH, BLOCKS = 32, 2
QUERY_CHANNELS, DIFFERENCE_CHANNELS = 16, 32
DROPOUT = 0.2

# The cosine maps of query and truth at 224 (coarse) and at 448 (fine), both 32x32.
Maps = tuple[Tensor, Tensor]


@functools.cache
def interpolation(source: int, target: int) -> np.ndarray:
    """[source, target]: bilinear enlargement along one axis, as a matrix."""
    positions = np.clip((np.arange(target) + 0.5) * source / target - 0.5, 0, source - 1)
    return np.maximum(1 - np.abs(np.arange(source)[:, None] - positions), 0).astype(np.float32)


def enlarge(maps: Tensor, side: int) -> Tensor:
    """Bilinear resizing as two products, which tract runs much faster than Resize."""
    matrix = torch.from_numpy(interpolation(int(maps.shape[-1]), side))
    return matrix.T @ maps @ matrix


def novelty(best_match: Tensor) -> Tensor:
    """0 for a query that equals its reference, which has nothing to lose, and soon 1 for any other."""
    return torch.tanh(100 * (1 - best_match.mean((2, 3), keepdim=True))).clamp(min=0)


class Block(nn.Module):
    """Mixes each cell with its neighbours and with the whole image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(width, width, 3, padding=1)
        self.whole = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2 * width))
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, cells: Tensor) -> Tensor:
        gain, bias = self.whole(cells.mean((2, 3)))[:, :, None, None].chunk(2, 1)
        return cells + self.mix(functional.relu(self.local(cells) * (1 + gain) + bias))


class Stage(nn.Module):
    """Adds its inputs to the cells, mixes them, and reads the logits of a coarse and a fine loss."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Conv2d(inputs, 2 * WIDTH, 1), nn.ReLU(), nn.Conv2d(2 * WIDTH, WIDTH, 1))
        self.blocks = nn.Sequential(*(Block(WIDTH) for _ in range(BLOCKS)))
        self.head = nn.Conv2d(WIDTH, 2, 1)

    def forward(self, inputs: Tensor, cells: Tensor | None = None) -> tuple[Tensor, Tensor]:
        embedded = self.embed(inputs.contiguous(memory_format=torch.channels_last))
        mixed = self.blocks(embedded if cells is None else cells + embedded)
        return mixed, self.head(mixed)


class Completion(nn.Module):
    """Gives the maps of two stages. The first sees only how the images compare, which holds for any kind
    of fault. The second also sees their features, and so what the faults look like."""

    def __init__(self) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm2d(CUES, affine=False)
        self.first = Stage(CUES)
        self.query = nn.Linear(DEPTH, QUERY_CHANNELS, bias=False)
        self.difference = nn.Linear(DEPTH, DIFFERENCE_CHANNELS, bias=False)
        self.dropout = nn.Dropout2d(DROPOUT)
        self.second = Stage(WIDTH + QUERY_CHANNELS + DIFFERENCE_CHANNELS)
        self.detail = nn.Conv2d(4, 1, 1, bias=False)
        nn.init.zeros_(self.detail.weight)
        off_centre = torch.linspace(-1, 1, SIDE) ** 2
        self.position = torch.stack(torch.meshgrid(off_centre, off_centre, indexing="ij"))[None]

    def forward(
        self, query: Tensor, matched: Tensor, planes: Tensor, query_texture: Tensor, matched_texture: Tensor
    ) -> tuple[Maps, Maps]:
        """`planes` starts with the best match."""
        texture = functional.avg_pool2d(query_texture, 2)
        cues = [planes, texture, texture - matched_texture, self.position.expand(query.shape[0], -1, -1, -1)]
        cells, first = self.first(self.standardise(torch.cat(cues, 1)))

        # The factors bring projections of unit vectors, and of their differences, near unit variance.
        content = 10 * self.query(query).permute(0, 3, 1, 2)
        signed, unsigned = (30 * self.difference(query - matched).permute(0, 3, 1, 2)).chunk(2, 1)
        looks = self.dropout(torch.cat([content, signed, unsigned.abs()], 1))
        _, second = self.second(torch.cat([cells, looks], 1), cells)

        detail = self.detail(query_texture - enlarge(texture, 2 * SIDE))
        at_stake = novelty(planes[:, :1])

        def maps(logits: Tensor) -> Maps:
            coarse = logits[:, :1] - 1.5
            fine = enlarge(coarse + 0.2 * logits[:, 1:], 2 * SIDE) + detail
            return enlarge(1 - at_stake * torch.sigmoid(coarse), 2 * SIDE), 1 - at_stake * torch.sigmoid(fine)

        return maps(first), maps(second)
