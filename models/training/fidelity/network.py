"""The refinement network. Tensors are [B, C, H, W].

A trunk reads the context, and mixes each place with its surroundings and with the whole image. A head then judges each
fine cell from its own cues and the trunk's. It has no neighbours, so training runs it on a few cells.

The fidelity is what plain faults leave, times what else a render loses. A gate waives the second for an untouched photo.
As one map, it would take any sharp render for partly a photo, and sharpening would pay.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from common.layers import Block, interpolation

CUE_SIDE, POOLED_SIDE = 128, 32
PIXEL_CUES, CONTEXT_CUES, EXPOSURE_CUES, POSE_CUES = 52, 61, 5, 9
# The pose cues that measure the query against the cameras.
QUERY_ERRORS = (1, 2, 5, 6)
WIDTH, HEAD_WIDTH = 36, 24
# What SSIM loses by the square of a gain's logarithm, and of a tint, at a typical brightness and contrast.
EXPOSURE_COSTS = [0.7, 4.0]
# An offset of this many of the references' standard deviations costs half.
FORGIVEN = 1.8
# How far other photos are presumed to differ in those from a single reference.
LONE_SPREADS = [0.25, 0.02]
# A gate that is half open lets retouching pay a little.
GATE_STEEPNESS = 1.5

# Some of the fine grid's rows and columns.
Cells = tuple[Tensor, Tensor]


class Judgement(NamedTuple):
    # The shares of SSIM that plain faults leave, and that rendering does.
    without_faults: Tensor
    as_render: Tensor
    # Logits: that the query is an untouched photo, and that a cell belongs in a region.
    is_photo: Tensor
    faults: Tensor
    uncertainty: Tensor

    def fidelity(self, gate: Tensor | None = None) -> Tensor:
        gate = torch.sigmoid(GATE_STEEPNESS * self.is_photo) if gate is None else gate
        return self.without_faults * (self.as_render + gate[:, :, None, None] * (1 - self.as_render))


def kept_by_exposure(cues: Tensor) -> Tensor:
    """The share of SSIM that the query's exposure and tint leave. No other part sees them, and this one can only fall as
    they move away from the references'. It forgives about as much as those differ among themselves."""
    offsets, spreads = (cues * cues)[:, 0:4:2], (cues * cues)[:, 1:4:2]
    excess = (
        offsets
        * offsets
        / (offsets + FORGIVEN**2 * spreads + torch.tensor(LONE_SPREADS).square() * cues[:, 4:] * cues[:, 4:])
    )
    return 1 / (1 + (torch.tensor(EXPOSURE_COSTS) * excess).sum(1, keepdim=True)[:, :, None, None])


class Refinement(nn.Module):
    """It takes standardised cues; `fold_standardisation` makes it take the engine's."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Conv2d(CONTEXT_CUES, 60, 1)
        self.narrow = nn.Conv2d(60, WIDTH, 1)
        self.down = nn.Conv2d(WIDTH, WIDTH, 2, stride=2)
        self.blocks = nn.Sequential(Block(WIDTH), Block(WIDTH, dilation=2))
        self.context = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 1), nn.ReLU(), nn.Conv2d(WIDTH, HEAD_WIDTH, 1))
        self.cell = nn.Conv2d(PIXEL_CUES, HEAD_WIDTH, 1)
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(HEAD_WIDTH, 18, 1), nn.ReLU())
        self.kept, self.rendered, self.fault = (nn.Conv2d(18, 1, 1) for _ in range(3))
        self.gate = nn.Sequential(nn.Linear(WIDTH, 16), nn.ReLU(), nn.Linear(16, 1))
        # What calibration adds to the faults' logits and to the uncertainty's logarithm, over the number of references.
        self.fewness = nn.Buffer(torch.zeros(2))
        self.doubt = nn.Sequential(nn.Linear(WIDTH + 1, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, fine: Tensor, context: Tensor, exposure: Tensor, cells: Cells | None = None) -> Judgement:
        """`fine` holds all cells, or `cells`."""
        near = self.narrow(functional.relu(self.embed(context)))
        far = self.blocks(self.down(functional.relu(near)))
        double = torch.from_numpy(interpolation(POOLED_SIDE // 2, POOLED_SIDE))
        up = torch.from_numpy(interpolation(POOLED_SIDE, CUE_SIDE))
        down, across = (up, up) if cells is None else (up[cells[0]], up[cells[1]])
        judged = self.head(self.cell(fine) + enlarge(self.context(near + enlarge(far, double, double)), down, across))
        without_faults = torch.sigmoid(self.kept(judged) + 3) * kept_by_exposure(exposure)
        as_render, summary = torch.sigmoid(self.rendered(judged) + 1), far.mean((2, 3))
        to_faults, to_doubt = (exposure[:, 4:] * self.fewness).chunk(2, 1)
        doubt = self.doubt(torch.cat([summary, 5 * (1 - as_render.mean((2, 3)))], 1).detach()) + to_doubt
        faults = self.fault(judged) + (to_faults[:, :, None, None] - 2)
        return Judgement(without_faults, as_render, self.gate(summary), faults, torch.exp(doubt.clamp(-1.6, 1.6) - 2.8))

    @torch.no_grad()
    def fold_standardisation(self, mean: Tensor, deviation: Tensor) -> None:
        for layer in (self.embed, self.cell):
            assert layer.bias is not None
            layer.weight /= deviation[: layer.in_channels, None, None]
            layer.bias -= layer.weight[:, :, 0, 0] @ mean[: layer.in_channels]


class PoseVerdict(nn.Module):
    """The logit of a wrong pose. Two tests each weigh the query's errors against a tolerance, which they learn from the
    other cues. So a larger error never passes where a smaller one fails."""

    def __init__(self) -> None:
        super().__init__()
        self.is_error = torch.tensor([cue in QUERY_ERRORS for cue in range(POSE_CUES)]).float()
        self.weights = nn.Parameter(torch.zeros(POSE_CUES, 2))
        self.tolerance = nn.Sequential(nn.Linear(POSE_CUES, 12), nn.ReLU(), nn.Linear(12, 2))

    def forward(self, cues: Tensor) -> Tensor:
        errors = (cues * self.is_error) @ functional.softplus(self.weights)
        return (errors - self.tolerance(cues * (1 - self.is_error)) - 6).amax(1, keepdim=True)


def enlarge(maps: Tensor, down: Tensor, across: Tensor) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        return down @ (maps @ across.T)
    # The same, without leaving the channels-last layout in which PyTorch's convolutions are fastest.
    batch, channels, height, width = maps.shape
    rows = down @ maps.permute(0, 2, 3, 1).reshape(batch, height, width * channels)
    return (across @ rows.reshape(batch, len(down), width, channels)).permute(0, 3, 1, 2)
