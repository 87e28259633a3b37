"""The batches and the losses."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from common.figures import LEAST_GAP
from common.optimiser import minimise

from .corpus import Corpus
from .network import LOOKS, Completion

# A batch holds this many couples of rivals, and then the f32 twins of some of them.
COUPLES, TWINS = 8, 4
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 4e-3, 0.05, 0.25
WEIGHTS = {"cells": 1.0, "scores": 1.0, "gaps": 1.0, "correlation": 0.1, "order": 0.15, "twins": 20.0}
# How often a couple starts from each family.
SHARES = {"real_dense": 11, "real_sparse": 11, "real_generative": 16, "real_splatted": 3, "real_clean": 3, "clean": 5}
SHARES |= {"dense": 6, "extrapolated": 5, "sparse": 5, "generative": 4, "reimagined": 4, "redrawn": 4}
SHARES |= {"on_black": 11, "redrawn_object": 5}
SHARES |= {"misplaced": 3, "shuffled": 1, "patched": 5, "mirrored": 2, "recorded": 1, "ruined": 2}


def correlations(first: Tensor, second: Tensor) -> Tensor:
    a, b = (maps.flatten(1) - maps.flatten(1).mean(1, keepdim=True) for maps in (first, second))
    return (a * b).mean(1) / ((a * a).mean(1) * (b * b).mean(1) + 1e-9).sqrt()


def disorder(predicted: Tensor, wanted: Tensor) -> Tensor:
    """How far rivals are from their right order. Squared errors alone let one plain fault raise a score,
    as a sign that the rest of the image is a real photo."""
    ours, true = ((maps[::2] - maps[1::2]).mean((1, 2, 3)) for maps in (predicted, wanted))
    side = (true / LEAST_GAP).clamp(-1, 1)
    return (side.abs() * functional.softplus(-ours * side.sign(), beta=1 / LEAST_GAP)).mean()


def losses(network: Completion, corpus: Corpus, rows: Tensor) -> dict[str, Tensor]:
    """Errors are squared, because a median would call every doubtful view clean. Correlation makes faint faults
    count. The difference between twins is the int8 backbone's rounding noise, which the network must not amplify."""
    twinned = torch.nonzero(corpus.twin[rows] >= 0)[:TWINS, 0]
    dropout = functional.dropout(torch.ones(len(rows), LOOKS, 1, 1), DROPOUT)
    inputs = corpus.inputs(torch.cat([rows, corpus.twin[rows[twinned]]]))
    wanted, damaged = corpus.targets(rows), corpus.images[rows, 0] != corpus.images[rows, 2]
    terms = dict.fromkeys(WEIGHTS, torch.zeros(()))
    for coarse, fine in network(inputs, torch.cat([dropout, dropout[twinned]])):
        predicted = torch.lerp(coarse[: len(rows)], fine[: len(rows)], corpus.fine_share(rows))
        scores, means = (predicted - wanted).mean((1, 2, 3)), (coarse + fine).mean((1, 2, 3)) / 2
        own = {
            "cells": (predicted - wanted).square().mean(),
            "scores": scores.square().mean(),
            "gaps": (scores[::2] - scores[1::2]).square().mean(),
            "correlation": ((1 - correlations(predicted, wanted)) * damaged).mean(),
            "order": disorder(predicted, wanted),
            "twins": (means[twinned] - means[len(rows) :]).square().sum() / TWINS,
        }
        terms = {name: terms[name] + own[name] for name in terms}
    return terms


def batches(corpus: Corpus, splits: list[str], steps: int, seed: int) -> Iterator[Tensor]:
    """Rows of the corpus, each followed by a rival: another query with the same truth and reference."""
    weights = (np.isin(corpus.split, splits) & corpus.is_int8()) * (1 + corpus.listed)
    families, family_of = np.unique(corpus.family, return_inverse=True)
    totals = np.bincount(family_of, weights).clip(min=1)
    weights = weights * (np.array([SHARES.get(family, 0) for family in families]) / totals)[family_of]
    rng, rivals = np.random.default_rng(seed), corpus.rivals()

    def rival(row: int) -> int:
        others = [other for other in rivals[row] if other != row] or [row]
        return rng.choice(others, p=weights[others] / weights[others].sum())

    for firsts in rng.choice(len(weights), (steps, COUPLES), p=weights / weights.sum()):
        yield torch.tensor([row for first in firsts for row in (first, rival(first))])


def fit(corpus: Corpus, splits: list[str], steps: int, seed: int) -> Completion:
    torch.manual_seed(seed)
    network, drawn = Completion(), batches(corpus, splits, steps, seed)
    network.standardise_like(corpus.inputs(torch.cat(list(batches(corpus, splits, 30, seed)))))
    minimise(network, lambda: losses(network, corpus, next(drawn)), WEIGHTS, steps, LEARNING_RATE, WEIGHT_DECAY)
    return network
