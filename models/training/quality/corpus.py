"""All labelled pairs, in memory."""

import collections
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .inputs import SIDE, Inputs
from .network import enlarge


@dataclass
class Corpus:
    """The `query_*` fields have a row for each image, and the others one for each pair."""

    # These two are lists, since joining them would need twice their gigabytes.
    query_features: list[Tensor]
    matched_features: list[Tensor]
    query_texture: Tensor
    matched_texture: Tensor
    planes: Tensor
    # The rows of the query, the reference and the truth among the images.
    images: Tensor
    coarse: Tensor
    fine: Tensor
    # The row that holds the same pair as the f32 engine sees it; -1 if there is none, and -2 in such a row itself.
    twin: Tensor
    family: np.ndarray
    listed: np.ndarray
    split: np.ndarray

    def is_int8(self) -> np.ndarray:
        return self.twin.numpy() >= -1

    def rivals(self) -> list[list[int]]:
        """For each pair, all pairs with its reference and its truth, itself among them."""
        keys = [(reference, truth) for _, reference, truth in self.images.tolist()]
        groups = collections.defaultdict(list)
        for row, key in enumerate(keys):
            groups[key].append(row)
        return [groups[key] for key in keys]

    def fine_share(self, rows: Tensor) -> Tensor:
        """The share of the label at 448 in each pair's target: a half, or 0 if it has none."""
        return self.fine[rows, :, :1, :1].isfinite() / 2

    def targets(self, rows: Tensor) -> Tensor:
        coarse = enlarge(self.coarse[rows].float(), 2 * SIDE)
        return torch.lerp(coarse, self.fine[rows].float().nan_to_num(), self.fine_share(rows))

    def inputs(self, rows: Tensor) -> Inputs:
        queries = self.images[rows, 0]
        return Inputs(
            torch.stack([self.query_features[row] for row in queries.tolist()]).float(),
            torch.stack([self.matched_features[row] for row in rows.tolist()]).float(),
            self.planes[rows].float(),
            self.query_texture[queries].float(),
            self.matched_texture[rows].float(),
        )


def load_corpus(paths: list[Path]) -> Corpus:
    columns: dict[str, list[np.ndarray]] = collections.defaultdict(list)
    images = rows = 0
    for path in paths:
        versions = pickle.loads(path.read_bytes())
        for position, arrays in enumerate(versions):
            count = len(arrays["images"])
            twin = rows + count + np.arange(count) if position + 1 < len(versions) else np.full(count, -1 - position)
            for name, array in (arrays | {"images": arrays["images"] + images, "twin": twin}).items():
                columns[name].append(array)
            images, rows = images + len(arrays["query_features"]), rows + count
    query_features, matched_features = (
        [row for array in columns.pop(name) for row in torch.from_numpy(array)]
        for name in ("query_features", "matched_features")
    )
    joined = {name: np.concatenate(arrays) for name, arrays in columns.items()}
    family, listed, split = (joined.pop(name) for name in ("family", "listed", "split"))
    tensors = {name: torch.from_numpy(array) for name, array in joined.items()}
    return Corpus(query_features, matched_features, family=family, listed=listed, split=split, **tensors)
