"""The engine's own inputs, so that a network is trained on what it will be given. This is no part of the stable API."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priqa import _images, _native
from priqa._engine import Engine
from priqa._geometry import Camera
from priqa._images import ImageLike


class Embedded:
    """An image with the features that the engine's backbone gives it, as a query or as a reference."""

    def __init__(self, engine: Engine, image: ImageLike) -> None:
        self._native = _native.Embedded(engine._native, _images.picture(image))

    @classmethod
    def from_features(cls, image: ImageLike, features: ArrayLike, camera: Camera | None = None) -> "Embedded":
        """Takes features that were computed earlier: `[cell][channel]`, of unit length."""
        embedded, values = cls.__new__(cls), np.require(_images.array(features), np.float32, "A")
        native_camera = None if camera is None else camera._native
        embedded._native = _native.Embedded.from_features(_images.picture(image), values.reshape(1, -1), native_camera)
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

    def refinement_inputs(
        self, engine: Engine, image: ImageLike, references: Iterable["Embedded"]
    ) -> dict[str, NDArray[np.float32]]:
        """The refinement network's inputs for this `image` as a query. All are made by `from_features`.

        Beside those, `verdicts` holds the highest scene logit, and whether the pose was checked and found mirrored.
        """
        others = [reference._native for reference in references]
        return dict(self._native.refinement_inputs(engine._native, _images.picture(image), others))
