"""Trains the cameras' classifier, and writes `camera.onnx`."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from common import arguments
from common.graphs import write_graph
from common.optimiser import minimise

from .footage import CAUSES
from .samples import CUES, SOUND, UNKNOWN, samples

WIDTH, BATCH = 32, 96
# A false alarm costs this many missed frames: a fault stays, so it gets more chances.
FALSE_ALARM_COST = 1.5


class Classifier(nn.Module):
    """Its outputs are the logits of a fault, of low visibility, and of each cause."""

    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.Sequential(nn.Conv2d(CUES[0], 48, 1), nn.ReLU(), nn.Conv2d(48, WIDTH, 1), nn.ReLU())
        self.around = nn.Sequential(
            nn.Conv2d(WIDTH, WIDTH, 3, 2, 1), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, 1, 1), nn.ReLU()
        )
        self.head = nn.Sequential(nn.Linear(4 * WIDTH, 64), nn.ReLU(), nn.Linear(64, 2 + len(CAUSES)))

    def forward(self, cues: Tensor) -> Tensor:
        cells = self.cells(cues)
        layers = [own.flatten(2) for own in (cells, self.around(cells))]
        return self.head(torch.cat([pooled for own in layers for pooled in (2 * own.mean(2), 0.5 * own.amax(2))], 1))


class Ensemble(nn.Module):
    """Two fits differ most on what neither has seen, so their mean is steadier there."""

    def __init__(self, members: list[Classifier]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, cues: Tensor) -> Tensor:
        first, second = (member(cues) for member in self.members)
        return 0.5 * (first + second)


def fit(data: dict[str, np.ndarray], steps: int) -> Classifier:
    network, cues, labels = Classifier(), torch.from_numpy(data["cues"]), torch.from_numpy(data["labels"])

    def losses() -> dict[str, Tensor]:
        some = torch.randint(len(cues), (BATCH,))
        batch, (cause, is_low) = cues[some].float(), labels[some].T
        # Users ignore parts of a view.
        start = int(torch.randint(11, ()))
        batch[:4, :, start : start + 4], batch[4:8, :, :, start : start + 4] = 0, 0
        logits, is_faulty = network(batch.contiguous(memory_format=torch.channels_last)), cause != SOUND
        weights = torch.where(is_faulty, 1.0, FALSE_ALARM_COST)
        return {
            "fault": binary_cross_entropy_with_logits(logits[:, 0], is_faulty.float(), weights),
            "visibility": binary_cross_entropy_with_logits(
                logits[:, 1], is_low.float().clamp(0), (is_low != UNKNOWN).float()
            ),
            "cause": cross_entropy(logits[:, 2:], cause, ignore_index=SOUND),
        }

    minimise(network, losses, {"fault": 1, "visibility": 0.4, "cause": 0.3}, steps, 5e-3, 0.05)
    return network


def main() -> None:
    options = arguments.parse("watching", __doc__, "camera.onnx", 12000)
    torch.manual_seed(options.seed)
    fitted, held_out = samples(options.data, options.cache / "watching")
    network = Ensemble([fit(fitted, options.steps) for _ in range(2)])
    with torch.no_grad():
        logits, (cause, is_low) = network(torch.from_numpy(held_out["cues"]).float()).numpy(), held_out["labels"].T
    print(f"held out, single frames: {(logits[cause == SOUND, 0] > 0).mean():.3f} of the sound ones seem faulty")
    for number, name in enumerate(CAUSES):
        own = logits[cause == number]
        print(f"{name}: found {(own[:, 0] > 0).mean():.3f}, named {(own[:, 2:].argmax(1) == number).mean():.3f}")
    print(f"visibility right: {((logits[:, 1] > 0) == is_low)[is_low != UNKNOWN].mean():.3f}")
    write_graph(network, {"cues": (1, *CUES)}, ["logits"], options.output)


if __name__ == "__main__":
    main()
