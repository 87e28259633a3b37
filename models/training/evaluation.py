"""A network's figures on the sources that were held out of its training."""

import itertools

import numpy as np
import torch
from network import Completion, enlarge
from pairs import Corpus
from torch import Tensor
from verdict import verdict

# Two queries whose true scores are nearer than this have no right order.
LEAST_GAP = 0.01


def correlations(first: Tensor, second: Tensor) -> Tensor:
    a, b = (maps.flatten(1) - maps.flatten(1).mean(1, keepdim=True) for maps in (first, second))
    return (a * b).mean(1) / ((a * a).mean(1) * (b * b).mean(1) + 1e-9).sqrt()


def share_in_order(corpus: Corpus, rows: Tensor, scores: np.ndarray, truths: np.ndarray) -> float:
    """Of all two imitations of one viewpoint."""
    place = {int(row): index for index, row in enumerate(rows) if corpus.families[row] != "clean"}
    viewpoints = corpus.viewpoints()
    groups = {tuple(place[other] for other in viewpoints[row] if other in place) for row in place}
    first, second = np.array([pair for group in groups for pair in itertools.combinations(group, 2)]).T
    gaps = truths[first] - truths[second]
    return float(np.mean(((scores[first] - scores[second]) * gaps > 0)[np.abs(gaps) > LEAST_GAP]))


def predict(network: Completion, corpus: Corpus, rows: Tensor) -> Tensor:
    _, _, planes, query_texture, _ = inputs = corpus.inputs(rows)
    first, second = (corpus.as_labelled(rows, *maps) for maps in network(*inputs))
    return verdict(first, second, planes[:, :1], planes[:, 1:2], query_texture)


@torch.no_grad()
def report(network: Completion, corpus: Corpus) -> None:
    """Prints the figures for references from another pose, with the best match's in brackets."""
    rows = torch.from_numpy(np.flatnonzero(corpus.held_out & (corpus.pairs[:, 1] != corpus.pairs[:, 2]).numpy()))
    predicted = torch.cat([predict(network, corpus, part) for part in rows.split(32)])
    both, wanted = (predicted, enlarge(corpus.planes[rows, :1].float(), 32)), corpus.wanted(rows)
    scores, truths = [maps.mean((1, 2, 3)).numpy() for maps in both], wanted.mean((1, 2, 3)).numpy()
    for family in np.unique(corpus.families[rows]):
        members = corpus.families[rows] == family
        plcc = [correlations(maps[members], wanted[members]).mean() for maps in both]
        mae = [np.abs(score - truths)[members].mean() for score in scores]
        print(f"{family:16} map_plcc {plcc[0]:.3f} ({plcc[1]:.3f})  score_mae {mae[0]:.3f} ({mae[1]:.3f})")
    pick = [share_in_order(corpus, rows, score, truths) for score in scores]
    print(f"pick {pick[0]:.3f} ({pick[1]:.3f})")
