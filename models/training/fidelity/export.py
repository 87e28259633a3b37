"""The networks as the engine calls them."""

from pathlib import Path

from torch import Tensor, nn

from common.graphs import write_graph

from .network import CONTEXT_CUES, CUE_SIDE, EXPOSURE_CUES, PIXEL_CUES, POOLED_SIDE, POSE_CUES, Refinement

INPUTS = {
    "pixel_cues": (1, PIXEL_CUES, CUE_SIDE, CUE_SIDE),
    "context": (1, CONTEXT_CUES, POOLED_SIDE, POOLED_SIDE),
    "exposure_cues": (1, EXPOSURE_CUES),
    "pose_cues": (1, POSE_CUES),
}


class Deployed(nn.Module):
    def __init__(self, network: Refinement, pose: nn.Module) -> None:
        super().__init__()
        self.network, self.pose = network, pose

    def forward(self, fine: Tensor, context: Tensor, exposure: Tensor, pose: Tensor) -> tuple[Tensor, ...]:
        judgement = self.network(fine, context, exposure)
        return judgement.fidelity(), judgement.faults, judgement.uncertainty, self.pose(pose)


def export(network: Refinement, pose: nn.Module, path: Path) -> None:
    write_graph(Deployed(network, pose), INPUTS, ["fidelity_map", "fault_map", "uncertainty", "wrong_pose"], path)
