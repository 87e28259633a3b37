"""The engine's alignment, compiled from its Rust source."""

import numpy as np
import torch
from tool import Tool
from torch.nn import functional

SIDE, CELLS, CUES, TAPS = 16, 256, 8 + 8 + 12, 6
TEXTURE_SHAPE = (4, 32, 32)


class Aligner(Tool):
    def __init__(self) -> None:
        super().__init__("aligner")

    def load(self, pixels: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Takes the images to align, as RGB8 at 224x224 and as unit features, and gives each one's `query_texture`."""
        self.features = features.astype(np.float32)
        self.ask(b"F", 0)
        padded = np.pad(pixels, ((0, 0), (0, 0), (0, 0), (0, 1)))
        requests = (
            b"I" + image.tobytes() + cells.tobytes() for image, cells in zip(padded, self.features, strict=True)
        )
        textures = [self.ask(request, int(np.prod(TEXTURE_SHAPE))) for request in requests]
        return np.reshape(textures, (-1, *TEXTURE_SHAPE)).astype(np.float16)

    def align(self, query_index: int, reference_index: int) -> dict[str, np.ndarray]:
        """The blended patches of two loaded images, their weights, and `planes`: the engine's `best_match`,
        `partial_map`, `partial_mask`, `match_cues`, `feature_cues` and `detail_cues`."""
        query, reference = self.features[query_index], self.features[reference_index]
        similarities = query @ reference.T
        lengths = np.array([2, 1, CUES, TAPS, TAPS]) * CELLS
        request = b"A" + np.array([query_index, reference_index], np.uint32).tobytes() + similarities.tobytes()
        grid, mask, cues, patches, weights = np.split(self.ask(request, int(lengths.sum())), np.cumsum(lengths)[:-1])
        warped = functional.grid_sample(
            torch.from_numpy(reference).reshape(1, SIDE, SIDE, -1).permute(0, 3, 1, 2),
            torch.tensor(grid).reshape(1, SIDE, SIDE, 2),
            padding_mode="border",
            align_corners=False,
        )
        warped = functional.normalize(warped.reshape(-1, CELLS), dim=0)
        partial = np.clip((warped.numpy().T * query).sum(1), 0, 1) * mask
        planes = [similarities.max(1), partial, mask, cues]
        return {
            "planes": np.concatenate(planes).reshape(-1, SIDE, SIDE).astype(np.float16),
            "patches": patches.reshape(CELLS, TAPS).astype(np.uint8),
            "weights": weights.reshape(CELLS, TAPS).astype(np.float16),
        }
