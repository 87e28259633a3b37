"""The completion network. Features are [B, 16, 16, 384]; everything else is [B, C, H, W]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from common.layers import Block, interpolation

from .inputs import DEPTH, PLANES, SIDE, Inputs

# The planes, the texture, its difference from the reference's, and the position.
CUES = sum(PLANES.values()) + 4 + 4 + 2
WIDTH, BLOCKS = 32, 2
QUERY_CHANNELS, DIFFERENCE_CHANNELS = 16, 32
LOOKS = QUERY_CHANNELS + DIFFERENCE_CHANNELS
# The first stage errs more, but less often by much on scenes of a new kind.
SECOND_SHARE = 0.7
# Cues that follow the alignment count not at all at the first mean confidence, and fully at the second.
# An alignment that failed may come out anyhow, and changes with every rounding.
TRUSTED = (0.1, 0.35)
ALIGNED = ("partial_map", "partial_mask", "match_cues", "detail_cues", "motion_cues")

# The cosine maps of query and truth at 224 (coarse) and at 448 (fine), both 32x32.
Maps = tuple[Tensor, Tensor]


def enlarge(maps: Tensor, side: int) -> Tensor:
    matrix = torch.from_numpy(interpolation(int(maps.shape[-1]), side))
    return matrix @ maps @ matrix.T


def novelty(best_match: Tensor) -> Tensor:
    """0 for a query that equals its reference, which has nothing to lose, and soon 1 for any other."""
    return torch.tanh(100 * (1 - best_match.mean((2, 3), keepdim=True))).clamp(min=0)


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
        self.cue_mean = nn.Buffer(torch.zeros(CUES, 1, 1))
        self.cue_scale = nn.Buffer(torch.ones(CUES, 1, 1))
        self.first = Stage(CUES)
        self.query = nn.Linear(DEPTH, QUERY_CHANNELS, bias=False)
        self.difference = nn.Linear(DEPTH, DIFFERENCE_CHANNELS, bias=False)
        self.second = Stage(WIDTH + LOOKS)
        self.detail = nn.Conv2d(4, 1, 1, bias=False)
        nn.init.zeros_(self.detail.weight)
        follows = [name in ALIGNED for name, channels in PLANES.items() for _ in range(channels)]
        self.follows_alignment = torch.tensor(follows + [False] * (CUES - len(follows))).float()[:, None, None]
        off_centre = torch.linspace(-1, 1, SIDE) ** 2
        self.position = torch.stack(torch.meshgrid(off_centre, off_centre, indexing="ij"))[None]

    def cues(self, inputs: Inputs) -> Tensor:
        texture = functional.avg_pool2d(inputs.query_texture, 2)
        position = self.position.expand(texture.shape[0], -1, -1, -1)
        others, slopes, confidence = inputs.planes.split([sum(PLANES.values()) - 4, 3, 1], 1)
        motion = [(slopes - 1) * confidence, confidence]
        return torch.cat([others, *motion, texture, texture - inputs.matched_texture, position], 1)

    def standardise_like(self, inputs: Inputs) -> None:
        deviation, mean = torch.std_mean(self.cues(inputs), (0, 2, 3))
        self.cue_mean[:, 0, 0], self.cue_scale[:, 0, 0] = mean, 1 / deviation

    def forward(self, inputs: Inputs, dropout: Tensor | None = None) -> tuple[Maps, Maps]:
        """`dropout` is [B, LOOKS, 1, 1]. The caller draws it, so that twins can share theirs."""
        query, matched, planes, query_texture, _ = inputs
        doubt = ((TRUSTED[1] - planes[:, -1:].mean((2, 3), keepdim=True)) / (TRUSTED[1] - TRUSTED[0])).clamp(0, 1)
        scale = self.cue_scale * (1 - doubt * self.follows_alignment)
        cells, first = self.first((self.cues(inputs) - self.cue_mean) * scale)

        # The factors bring projections of unit vectors, and of their differences, near unit variance.
        content = 10 * self.query(query).permute(0, 3, 1, 2)
        signed, unsigned = (30 * self.difference(query - matched).permute(0, 3, 1, 2)).chunk(2, 1)
        looks = torch.cat([content, signed, unsigned.abs()], 1)
        _, second = self.second(torch.cat([cells, looks if dropout is None else looks * dropout], 1), cells)

        detail = self.detail(query_texture - enlarge(functional.avg_pool2d(query_texture, 2), 2 * SIDE))
        at_stake = novelty(planes[:, :1])

        def maps(logits: Tensor) -> Maps:
            coarse = logits[:, :1] - 1.5
            fine = enlarge(coarse + 0.2 * logits[:, 1:], 2 * SIDE) + detail
            return enlarge(1 - at_stake * torch.sigmoid(coarse), 2 * SIDE), 1 - at_stake * torch.sigmoid(fine)

        return maps(first), maps(second)

    def quality(self, inputs: Inputs) -> Tensor:
        """The map that users see."""
        first, second = ((coarse + fine) / 2 for coarse, fine in self(inputs))
        return first + SECOND_SHARE * (second - first)
