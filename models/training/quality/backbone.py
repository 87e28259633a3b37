"""DINOv2-small's patch features for the labels, at any size.

Its products run in bfloat16, which takes under half of f32's time on a CPU that has it. int8 would be too coarse.
"""

import functools

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from transformers import AutoModel

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
PATCH, TRAINED_PATCHES = 14, 37
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def squash(image: np.ndarray, side: int) -> np.ndarray:
    """Resizes RGB8 pixels to a square as the engine does."""
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))


@functools.cache
def model() -> torch.nn.Module:
    network = AutoModel.from_pretrained(REPOSITORY, revision=REVISION).eval().requires_grad_(False)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.bfloat16()
    return network


@functools.cache
def positions(side: int) -> torch.Tensor:
    table = model().get_parameter("embeddings.position_embeddings")
    square = table[:, 1:].reshape(1, TRAINED_PATCHES, TRAINED_PATCHES, -1).permute(0, 3, 1, 2)
    resized = functional.interpolate(square, size=side // PATCH, mode="bicubic")
    return torch.cat([table[:, :1], resized.flatten(2).transpose(1, 2)], 1)


def features(image: np.ndarray, side: int) -> np.ndarray:
    """From an RGB8 image to [patches, 384], of unit length."""
    part, pixels = model().get_submodule, (squash(image, side).astype(np.float32) / 255 - MEAN) / DEVIATION
    patches = part("embeddings.patch_embeddings")(torch.from_numpy(pixels).permute(2, 0, 1)[None])
    tokens = torch.cat([model().get_parameter("embeddings.cls_token"), patches], 1) + positions(side)
    with torch.autocast("cpu", torch.bfloat16):
        for layer in part("encoder.layer").children():
            tokens = layer(tokens)
    return functional.normalize(part("layernorm")(tokens)[0, 1:], dim=1).numpy()
