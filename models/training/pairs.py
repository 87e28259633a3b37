"""Turns labelled sets into query-reference pairs, aligned by the engine's own code."""

import zlib
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import torch
from aligner import CELLS, SIDE, Aligner
from network import enlarge
from sets import planned_sets
from storage import save_atomically, set_path
from torch import Tensor
from torch.nn import functional
from views import VIEWS

HELD_OUT_SCENES = ("fillerbuster_ramen", "vrnerf_kitchen", "micmac_tree", "lund_street")
# Rounding noise alone lowers the cosine of two int8 runs by about this factor.
INT8_CEILING = 0.985
# Two clean views whose 16 best matches average less than this show too little of each other.
LEAST_OVERLAP = 0.86


def pair_up(labelled: dict[str, np.ndarray], index: int, aligner: Aligner) -> dict[str, np.ndarray]:
    """Pairs each example with its truth's other views, or with the truth, as a fixed camera does."""
    features = labelled["features"].astype(np.float32)
    pairs = []
    for example, (query, truth) in enumerate(labelled["examples"]):
        first = truth - truth % VIEWS
        for reference in range(first, first + VIEWS):
            if reference == truth:
                wanted = query != truth and (example + index) % 7 == 0
            else:
                best = (features[truth] @ features[reference].T).max(1)
                wanted = np.sort(best)[-16:].mean() > LEAST_OVERLAP
            if wanted:
                pairs.append((query, reference, truth, example))
    textures = aligner.load(labelled["pixels"], features)
    aligned = [aligner.align(query, reference) for query, reference, *_ in pairs]
    arrays = {name: np.stack([pair[name] for pair in aligned]) for name in aligned[0]}
    return arrays | {"pairs": np.array(pairs), "textures": textures}


def is_held_out(source: str) -> bool:
    return source in HELD_OUT_SCENES or ("." in source and zlib.crc32(source.encode()) % 8 == 0)


@dataclass
class Corpus:
    """Everything in memory. The first group of fields has a row per image, the second per pair."""

    features: Tensor
    textures: Tensor

    coarse: Tensor
    fine: Tensor
    has_fine: Tensor
    families: np.ndarray
    held_out: np.ndarray
    # The images that are the query, the reference and the truth.
    pairs: Tensor
    planes: Tensor
    patches: Tensor
    weights: Tensor

    def viewpoints(self) -> list[list[int]]:
        """For each pair, all pairs with its reference and its truth."""
        keys = [(reference, truth) for _, reference, truth in self.pairs.tolist()]
        groups: dict[tuple[int, int], list[int]] = {key: [] for key in keys}
        for row, key in enumerate(keys):
            groups[key].append(row)
        return [groups[key] for key in keys]

    def as_labelled(self, rows: Tensor, coarse: Tensor, fine: Tensor) -> Tensor:
        """The mean of both maps for pairs that have a fine label, and the coarse one for the rest."""
        return torch.lerp(coarse, fine, self.has_fine[rows].float()[:, None, None, None] / 2)

    def wanted(self, rows: Tensor) -> Tensor:
        coarse = enlarge(self.coarse[rows].float().reshape(-1, 1, SIDE, SIDE), 2 * SIDE)
        return self.as_labelled(rows, coarse, self.fine[rows].float().reshape(coarse.shape))

    def inputs(self, rows: Tensor) -> tuple[Tensor, ...]:
        """The network's inputs for some pairs."""
        queries, references = self.pairs[rows, :2].T
        patches = self.patches[rows].long() + CELLS * torch.arange(len(rows))[:, None, None]
        weights = self.weights[rows].float().flatten(0, 1)

        def matched(cells: Tensor) -> Tensor:
            table = cells.reshape(len(rows) * CELLS, -1).contiguous()
            blends = functional.embedding_bag(patches.flatten(0, 1), table, per_sample_weights=weights, mode="sum")
            return blends.reshape(len(rows), SIDE, SIDE, -1)

        reference_texture = functional.avg_pool2d(self.textures[references].float(), 2)
        return (
            self.features.index_select(0, queries).float().reshape(len(rows), SIDE, SIDE, -1),
            matched(self.features.index_select(0, references).float()),
            self.planes[rows].float(),
            self.textures[queries].float(),
            matched(reference_texture.permute(0, 2, 3, 1)).permute(0, 3, 1, 2),
        )


def load_corpus(cache: Path, aligner: Aligner) -> Corpus:
    columns: dict[str, list[np.ndarray]] = {field.name: [] for field in fields(Corpus)}
    images = 0
    for kind, index in planned_sets():
        path = set_path(cache, kind, index)
        aligned_path = cache / "pairs" / path.name
        if not aligned_path.exists():
            save_atomically(aligned_path, pair_up(dict(np.load(path)), index, aligner))
        labelled, arrays = np.load(path), dict(np.load(aligned_path))
        examples = arrays["pairs"][:, 3]
        count, has_fine = len(examples), "fine" in labelled
        arrays["pairs"] = arrays["pairs"][:, :3] + images
        arrays |= {
            "features": labelled["features"],
            "coarse": np.minimum(labelled["coarse"][examples] / (1 if has_fine else INT8_CEILING), 1),
            "fine": labelled["fine"][examples] if has_fine else np.zeros((count, 4 * CELLS), np.float16),
            "has_fine": np.full(count, has_fine),
            "families": labelled["families"][examples],
            "held_out": np.full(count, is_held_out(str(labelled["source"]))),
        }
        for name, column in columns.items():
            column.append(arrays[name])
        images += len(arrays["features"])
    joined = {name: np.concatenate(columns.pop(name)) for name in list(columns)}
    families, held_out = joined.pop("families"), joined.pop("held_out")
    return Corpus(families=families, held_out=held_out, **{name: torch.from_numpy(a) for name, a in joined.items()})
