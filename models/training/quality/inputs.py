"""The engine's named inputs that the network takes."""

from typing import NamedTuple

from torch import Tensor

SIDE, DEPTH = 16, 384
# The inputs that the network takes as one stack of planes, in this order, and their channels.
PLANES = {"best_match": 1, "partial_map": 1, "partial_mask": 1, "match_cues": 8, "feature_cues": 8, "detail_cues": 12}
PLANES |= {"motion_cues": 4}
SHAPES = {
    "query_features": (1, SIDE, SIDE, DEPTH),
    "matched_features": (1, SIDE, SIDE, DEPTH),
    **{name: (1, channels, SIDE, SIDE) for name, channels in PLANES.items()},
    "query_texture": (1, 4, 2 * SIDE, 2 * SIDE),
    "matched_texture": (1, 4, SIDE, SIDE),
}


class Inputs(NamedTuple):
    query_features: Tensor
    matched_features: Tensor
    planes: Tensor
    query_texture: Tensor
    matched_texture: Tensor
