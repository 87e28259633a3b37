"""The engine's own inputs, so that a network is trained on what it will be given. This is no part of the stable API."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priqa import _images, _native
from priqa._engine import Engine
from priqa._images import ImageLike


class Embedded:
    """An image with the features that the engine's backbone gives it, as a query or as a reference."""

    def __init__(self, engine: Engine, image: ImageLike) -> None:
        self._native = _native.Embedded(engine._native, _images.picture(image))

    @classmethod
    def from_features(cls, image: ImageLike, features: ArrayLike) -> "Embedded":
        """Takes features that were computed earlier: `[cell][channel]`, of unit length."""
        embedded, values = cls.__new__(cls), np.require(_images.array(features), np.float32, "A")
        embedded._native = _native.Embedded.from_features(_images.picture(image), values.reshape(1, -1))
        return embedded

    def features(self) -> NDArray[np.float32]:
        """`[cell][channel]`, of unit length."""
        return self._native.features()

    def inputs(self, reference: "Embedded", names: Iterable[str]) -> dict[str, NDArray[np.float32]]:
        """The named inputs of this image as a query against `reference`.

        Beside those of a completion graph, there are `alignment_grid`, `alignment_mask`, `alignment_confidence`,
        `similarity` and `scene_cues`.
        """
        names = list(names)
        return dict(zip(names, self._native.inputs(reference._native, names), strict=True))


def pixel_inputs(query: ImageLike, reference: ImageLike, alignment_grid: ArrayLike) -> dict[str, NDArray[np.float32]]:
    """`pixel_cues` and `pooled_cues`, and the `flow` behind them, for a pair with this alignment."""
    grid = np.ravel(alignment_grid).tolist()
    return dict(_native.pixel_inputs(_images.picture(query), _images.picture(reference), grid))
