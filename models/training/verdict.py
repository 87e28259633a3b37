"""Joins the network's two stages and the plain matches into the one map that users see."""

import torch
from network import SIDE, enlarge, novelty
from torch import Tensor

# Shares of the first stage, the second and the best match in how much quality is lost, and in where.
SCORE_SHARES, PLACEMENT_SHARES = (0.4, 0.45, 0.15), (0.15, 0.55, 0.3)
# The mean deviation of log brightness below which a query starts to count as blank.
LEAST_CONTRAST = 0.03


def image_mean(maps: Tensor) -> Tensor:
    return maps.mean((2, 3), keepdim=True)


def verdict(first: Tensor, second: Tensor, best_match: Tensor, partial_map: Tensor, query_texture: Tensor) -> Tensor:
    """The second stage alone trusts a convincing look too much, and the best match holds on faults that no
    training image resembles."""
    losses = 1 - first, 1 - second, 1 - enlarge(best_match, 2 * SIDE)
    means = [image_mean(loss).clamp(min=1e-4) for loss in losses]
    total = sum(share * mean for share, mean in zip(SCORE_SHARES, means, strict=True))
    quality = torch.ones(())
    for share, loss, mean in zip(PLACEMENT_SHARES, losses, means, strict=True):
        quality = quality - loss * (share * total / mean)

    # The network takes a blank frame for a correct background, so the plain cosine decides there.
    brightness = query_texture[:, :1]
    contrast = image_mean((brightness - image_mean(brightness)).abs())
    blankness = (1 - contrast / LEAST_CONTRAST).clamp(min=0) * novelty(best_match)
    return quality - blankness * (quality - enlarge(partial_map, 2 * SIDE)).clamp(min=0)
