"""The network as the engine calls it."""

from pathlib import Path

import torch
from torch import Tensor, nn

from common.graphs import write_graph

from .inputs import SHAPES, Inputs
from .network import Completion, enlarge

OUTPUT_SIDE = 64


class Deployed(nn.Module):
    def __init__(self, network: Completion) -> None:
        super().__init__()
        self.network = network

    def forward(self, *named: Tensor) -> Tensor:
        query, matched, *planes, query_texture, matched_texture = named
        inputs = Inputs(query, matched, torch.cat(planes, 1), query_texture, matched_texture)
        return enlarge(self.network.quality(inputs), OUTPUT_SIDE).clamp(0, 1)


def export(network: Completion, path: Path) -> None:
    write_graph(Deployed(network), SHAPES, ["quality_map"], path)
