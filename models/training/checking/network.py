"""A small convolutional network that finds intruders, and a perceptron for each other fault, on that fault's cues alone."""

import numpy as np
import torch
from torch import Tensor, nn

from .spoiling import CELL_SIDE

INPUTS = {
    "cell_cues": (1, 17, CELL_SIDE, CELL_SIDE),
    "blur_cues": (1, 31),
    "exposure_cues": (1, 13),
    "pose_cues": (1, 9),
}
WIDTH = 16


def split(cues: Tensor) -> list[Tensor]:
    """From the engine's rows to the network's inputs."""
    parts = cues.split([int(np.prod(shape)) for shape in INPUTS.values()], 1)
    return [part.reshape(-1, *shape[1:]) for part, shape in zip(parts, INPUTS.values(), strict=True)]


class Checker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(INPUTS["cell_cues"][1], WIDTH, 1)
        self.blocks = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(5))
        self.last = nn.Conv2d(WIDTH, 1, 1)
        sizes = [shape[1] for shape in list(INPUTS.values())[1:]]
        self.hidden = nn.ModuleList(nn.Linear(size, WIDTH) for size in sizes)
        self.outputs = nn.ModuleList(nn.Linear(WIDTH, 1) for _ in sizes)
        # The thresholds that calibration sets: the three faults', and then the intruders'.
        self.thresholds = nn.Parameter(torch.zeros(4), requires_grad=False)

    def intruders(self, cells: Tensor) -> Tensor:
        features = self.first(cells).relu()
        for block in self.blocks:
            features = features + block(features).relu()
        return self.last(features) - self.thresholds[3]

    def faults(self, *cues: Tensor) -> Tensor:
        heads = zip(self.hidden, self.outputs, cues, strict=True)
        return torch.cat([output(hidden(own).relu()) for hidden, output, own in heads], 1) - self.thresholds[:3]

    def forward(self, cells: Tensor, *cues: Tensor) -> tuple[Tensor, Tensor]:
        return self.intruders(cells), self.faults(*cues)
