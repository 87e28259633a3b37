"""Trains the network that names a capture's faults, and writes `capture.onnx`."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from common import arguments
from common.graphs import write_graph
from common.optimiser import minimise

from .network import INPUTS, Checker, split
from .samples import samples
from .spoiling import FAULTS

# As in `stages/capture/verdict.rs`.
LEAST_MASS = 100
# The share of frames without a fault that may get its name. Some real photos are blurred, so that one's is the largest.
FALSE_ALARMS = [0.012, 0.008, 0.004, 0.008]
# Other scenes raise more false alarms than these do, except for blur.
LEAST_THRESHOLDS = [-1.0, 0.0, 0.0, 0.0]
BATCH, HEAD_BATCH = 24, 512

Samples = dict[str, np.ndarray]


def fit(data: Samples, steps: int) -> Checker:
    network, (cells, *cues) = Checker(), split(torch.from_numpy(data["cues"]))
    cues, faults, masks = [own.float() for own in cues], *(torch.from_numpy(data[name]) for name in ["faults", "cells"])
    odds = 1 + 3 * faults[:, 3].float()

    def losses() -> dict[str, Tensor]:
        some, many = torch.multinomial(odds, BATCH), torch.randint(len(odds), (HEAD_BATCH,))
        both = torch.cat([cells[some], masks[some, None]], 1).float()
        both = both.transpose(2, 3) if torch.rand(()) < 0.5 else both
        both = both.flip([axis for axis in (2, 3) if torch.rand(()) < 0.5])
        logits = network.faults(*(own[many] + 0.03 * torch.randn(HEAD_BATCH, own.shape[1]) for own in cues))
        # Without a pose check, its cues are 0.
        known = torch.ones_like(logits)
        known[:, 2] = cues[2][many].any(1)
        return {
            "intruders": cross_entropy(network.intruders(both[:, :-1]), both[:, -1:], pos_weight=torch.tensor(2)),
            "faults": cross_entropy(logits, faults[many, :3].float(), known),
        }

    minimise(network, losses, {"intruders": 1, "faults": 1}, steps, 6e-3, 0.02)
    return network


def intruder_strength(logits: np.ndarray) -> float:
    """The highest threshold at which the engine would still find one."""

    def is_found(threshold: float) -> bool:
        parts = cv2.connectedComponents((logits > threshold).astype(np.uint8))[1]
        return bool((np.bincount(parts.ravel(), (logits - threshold).ravel())[1:] >= LEAST_MASS).any())

    low, high = -6.0, 10.0
    for _ in range(8):
        low, high = ((low + high) / 2, high) if is_found((low + high) / 2) else (low, (low + high) / 2)
    return low


@torch.no_grad()
def strengths(network: Checker, data: Samples) -> np.ndarray:
    """For each frame and fault. Above 0, it gets the name."""
    cells, *cues = split(torch.from_numpy(data["cues"]))
    faults = network.faults(*(own.float() for own in cues))
    faults[~cues[2].any(1), 2] = -99
    maps = torch.cat([network.intruders(part.float()) for part in cells.split(256)])[:, 0].numpy()
    return np.column_stack([faults.numpy(), [intruder_strength(own) for own in maps]])


def main() -> None:
    options = arguments.parse("checking", __doc__, "capture.onnx", 3000)
    torch.manual_seed(options.seed)
    splits = samples(options.data, options.cache)
    network = fit(splits["train"], options.steps)
    known = [splits["train"], splits["held_out"]]
    found, faults = np.vstack([strengths(network, own) for own in known]), np.vstack([own["faults"] for own in known])
    for at, (share, least) in enumerate(zip(FALSE_ALARMS, LEAST_THRESHOLDS, strict=True)):
        network.thresholds[at] = max(float(np.quantile(found[faults[:, at] == 0, at], 1 - share)), least)
    print("thresholds", network.thresholds.tolist())
    for name, data in splits.items():
        named, faults = strengths(network, data) > 0, data["faults"] > 0
        shares = (
            f"{fault} {named[faults[:, at], at].mean():.2f} ({named[~faults[:, at], at].mean():.3f})"
            for at, fault in enumerate(FAULTS)
        )
        print(
            f"{name}, found (false):", *shares, f"untouched and unnamed {1 - named[~faults.any(1)].any(1).mean():.3f}"
        )
    write_graph(network, INPUTS, ["intruder_map", "faults"], options.output)


if __name__ == "__main__":
    main()
