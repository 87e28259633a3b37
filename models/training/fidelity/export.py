"""The network as the engine calls it."""

from pathlib import Path

import torch
from torch import Tensor, nn

from common.graphs import write_graph

from .inputs import CUE_SIDE, POOLED_SIDE
from .network import Refinement


class Deployed(nn.Module):
    def __init__(self, network: Refinement) -> None:
        super().__init__()
        self.network = network

    def forward(self, fine: Tensor, *pooled: Tensor) -> Tensor:
        return self.network(fine, torch.cat(pooled, 1))


def export(network: Refinement, path: Path) -> None:
    cues, plane = network.detector.cell.in_channels, (1, 1, POOLED_SIDE, POOLED_SIDE)
    inputs = {
        "pixel_cues": (1, cues, CUE_SIDE, CUE_SIDE),
        "pooled_cues": (1, cues, POOLED_SIDE, POOLED_SIDE),
        "quality_map": plane,
        "best_match": plane,
    }
    write_graph(Deployed(network), inputs, "fidelity_map", path)
