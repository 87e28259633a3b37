"""The refinement network. Tensors are [B, C, H, W].

It is the product of two branches of one shape. The detector finds plain faults, and learns from as many planted ones as
we care to make. The estimator adds what else a render loses; real renders are few, so it must train only briefly.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from common.layers import Block, interpolation

from .inputs import CUE_SIDE, POOLED_SIDE

WIDTH, HEAD_WIDTH = 32, 16
# The quality map and the best match.
UPPER_CUES = 2
# As the mean estimate rises between these, the detector's logits fall by up to this much. A faint fault in a sound
# image would otherwise drown in the estimator's texture.
SOUND, EMPHASIS = (0.9, 0.95), 1.2

# Some of the fine grid's rows and columns.
Cells = tuple[Tensor, Tensor]


class Branch(nn.Module):
    """A trunk reads the pooled cues, and mixes each place with its surroundings and with the whole image. A head then
    judges each fine cell from its own cues and that context. It has no neighbours, so training runs it on a few cells.

    It takes standardised cues; `fold_standardisation` makes it take the engine's.
    """

    def __init__(self, cues: int, upper_cues: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(cues + upper_cues, 48, 1)
        self.narrow = nn.Conv2d(48, WIDTH, 1)
        self.down = nn.Conv2d(WIDTH, WIDTH, 2, stride=2)
        self.blocks = nn.Sequential(Block(WIDTH), Block(WIDTH, dilation=2))
        self.fuse = nn.Conv2d(WIDTH, 16, 3, padding=1)
        self.context = nn.Conv2d(WIDTH + 16, HEAD_WIDTH, 1)
        self.cell = nn.Conv2d(cues, HEAD_WIDTH, 1)
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(HEAD_WIDTH, 8, 1), nn.ReLU(), nn.Conv2d(8, 1, 1))

    def forward(self, fine: Tensor, pooled: Tensor, cells: Cells | None = None) -> Tensor:
        """The logit of the share of SSIM that is kept. `fine` holds all cells, or `cells`."""
        near = self.narrow(functional.relu(self.embed(pooled[:, : self.embed.in_channels])))
        far = self.blocks(self.down(functional.relu(near)))
        double = torch.from_numpy(interpolation(POOLED_SIDE // 2, POOLED_SIDE))
        both = near + enlarge(far, double, double)
        context = self.context(torch.cat([both, functional.relu(self.fuse(both))], 1))
        up = torch.from_numpy(interpolation(POOLED_SIDE, CUE_SIDE))
        down, across = (up, up) if cells is None else (up[cells[0]], up[cells[1]])
        return self.head(self.cell(fine) + enlarge(context, down, across)) + 2

    @torch.no_grad()
    def fold_standardisation(self, mean: Tensor, deviation: Tensor) -> None:
        for layer in (self.embed, self.cell):
            assert layer.bias is not None
            layer.weight /= deviation[: layer.in_channels, None, None]
            layer.bias -= layer.weight[:, :, 0, 0] @ mean[: layer.in_channels]


class Refinement(nn.Module):
    def __init__(self, cues: int) -> None:
        super().__init__()
        self.detector, self.estimator = Branch(cues, 0), Branch(cues, UPPER_CUES)

    def forward(self, fine: Tensor, pooled: Tensor, cells: Cells | None = None) -> Tensor:
        """The fidelity map."""
        estimate = torch.sigmoid(self.estimator(fine, pooled, cells))
        soundness = ((estimate.mean((2, 3), keepdim=True) - SOUND[0]) / (SOUND[1] - SOUND[0])).clamp(0, 1)
        return estimate * torch.sigmoid(self.detector(fine, pooled, cells) - EMPHASIS * soundness)


def enlarge(maps: Tensor, down: Tensor, across: Tensor) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        return down @ (maps @ across.T)
    # The same, without leaving the channels-last layout in which PyTorch's convolutions are fastest.
    batch, channels, height, width = maps.shape
    rows = down @ maps.permute(0, 2, 3, 1).reshape(batch, height, width * channels)
    return (across @ rows.reshape(batch, len(down), width, channels)).permute(0, 3, 1, 2)
