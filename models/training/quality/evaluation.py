"""Figures on the real renders of scenes that were not fitted to, beside the untrained best match's."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from common.figures import Judged, agreement, print_table

from .corpus import Corpus
from .inputs import SIDE, Inputs
from .network import Completion, enlarge

Predictor = Callable[[Inputs], Tensor]


def best_match(inputs: Inputs) -> Tensor:
    return enlarge(inputs.planes[:, :1], 2 * SIDE)


@torch.no_grad()
def figures(predictor: Predictor, corpus: Corpus, splits: list[str]) -> dict[str, float]:
    rows = torch.from_numpy(np.flatnonzero(np.isin(corpus.split, splits) & corpus.listed & corpus.is_int8()))
    rows = rows[corpus.family[rows] != "real_splatted"]
    int8, f32 = (
        torch.cat([predictor(corpus.inputs(part)) for part in chosen.split(32)]) for chosen in (rows, corpus.twin[rows])
    )
    groups = (family.removeprefix("real_") for family in corpus.family[rows])
    maps = map(Judged, groups, corpus.images[rows, 2].tolist(), int8.numpy(), corpus.targets(rows).numpy())
    return agreement(list(maps)) | {"int8_largest": float((int8 - f32).mean((1, 2, 3)).abs().max())}


def report(network: Completion, corpus: Corpus, splits: list[str]) -> None:
    predictors: dict[str, Predictor] = {"network": network.quality, "best match": best_match}
    print_table({name: figures(predictor, corpus, splits) for name, predictor in predictors.items()})
