"""Sets the network's two thresholds on scenes that it was not fitted to, since it is too sure of the others."""

import numpy as np
import torch

from .batches import score_error
from .evaluation import predict, spots
from .fitting import COVERED
from .network import Refinement
from .samples import Rivals

# The share of true photos that may get a region.
BOXED = 0.08


def corrections(network: Refinement, held_out: list[Rivals]) -> np.ndarray:
    """What must be added to the faults' logits, and to the uncertainty's logarithm."""
    listed = [(rivals.kind(sample), sample) for rivals in held_out for sample in rivals.samples]
    photos = [(predict(network, sample).faults, sample.pixels) for kind, sample in listed if kind == "photo"]
    shift = next(
        at for at in np.arange(3, -10, -0.1) if np.mean([spots(own + at, size).any() for own, size in photos]) <= BOXED
    )
    renders = [(sample, predict(network, sample)) for kind, sample in listed if kind == "render"]
    errors = [[abs(found.fidelity.mean() - own.true_fidelity), score_error(own)] for own, found in renders]
    scale = np.quantile(errors / np.array([[found.uncertainty] for _, found in renders]), COVERED, 0).max()
    return np.array([shift, np.log(scale)])


@torch.no_grad()
def calibrate(network: Refinement, held_out: list[Rivals]) -> None:
    """For one reference and for four, and in between by one over their number."""
    one, four = (
        corrections(network, [rivals for rivals in held_out if rivals.family() in families])
        for families in (["lone", "published"], ["several"])
    )
    print(f"Corrections: {one.round(2)} for one reference, and {four.round(2)} for several")
    slope = (one - four) / (1 - 1 / 4)
    network.get_buffer("fewness").add_(torch.from_numpy(slope))
    for name, base in zip(["fault.bias", "doubt.2.bias"], one - slope, strict=True):
        network.get_parameter(name).add_(base)
