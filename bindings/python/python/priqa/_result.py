"""What an engine finds."""

import struct
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priqa import _arguments, _images, _native
from priqa._images import ImageLike

# A notebook's heat map is thinned until its longer side is at most this.
PREVIEW_SIDE = 1024


@dataclass(frozen=True)
class Region:
    """A box in the upright query's pixels, from its top left corner, and the mean of each map over it."""

    __module__ = "priqa"

    x: int
    y: int
    width: int
    height: int
    score: float
    fidelity: float | None = None


class Result:
    """The result for one query, from `Engine.assess`. It does not hold the query's pixels, and it pickles.

    Each array that it gives is a new one, and upright. A notebook shows a result as its heat map.
    """

    __module__ = "priqa"

    def __init__(self, _assessment: _native.Assessment) -> None:
        self._native = _assessment

    @property
    def score(self) -> float:
        """From 0 to 1: how close the content is to the photo that would have been taken from the query's pose."""
        return self._native.score

    @property
    def fidelity(self) -> float | None:
        """From 0 to 1: an estimate of SSIM against that photo. It sees blur, haze and floaters. `None` if fast."""
        return self._native.fidelity

    @property
    def merit(self) -> float:
        """The lower of `score` and `fidelity`. Gates, ranks and exports go by it."""
        return self._native.merit

    @property
    def uncertainty(self) -> float | None:
        """`score` and `fidelity` each lie within this distance of their true values about four times in five."""
        return self._native.uncertainty

    @property
    def pose_error(self) -> float | None:
        """How far the content lies from where the query's camera allows, in its pixels.

        `None` without cameras for the query and the references, if the engine is fast, or if too little matches.
        """
        return self._native.pose_error

    @property
    def wrong_pose(self) -> bool | None:
        """Whether `pose_error` is more than the cameras' own inexactness explains."""
        return self._native.wrong_pose

    @property
    def status(self) -> str:
        """`ok`, or `no_overlap` if the images show different things. The score and the maps then mean little."""
        return self._native.status

    @property
    def overlap(self) -> float:
        """The share of the query that was found in any reference."""
        return self._native.overlap

    @property
    def reference(self) -> int:
        """The position, among the references, of the one that overlaps most."""
        return self._native.reference

    @property
    def sharpness(self) -> float:
        """Fine detail over the reference's: 1 if equal, towards 0 with blur, and above 1 with noise."""
        return self._native.sharpness

    @property
    def color_shift(self) -> float:
        """The distance from the reference's colours in CIELAB. A plain tint gives 5 or more."""
        return self._native.color_shift

    @property
    def geometry_disagrees(self) -> bool:
        """Whether the cameras and the depth contradict the images, as a wrong unit or wrong axes make them do."""
        return self._native.geometry_disagrees

    @property
    def regions(self) -> list[Region]:
        """Boxes around what is wrong in either map, from the lowest merit up. A clean image has none."""
        return [Region(*fields) for fields in self._native.regions]

    @property
    def map(self) -> NDArray[np.float32]:
        """The quality on the network's own grid, which covers the query: near 1 where right. It is not clamped."""
        return self._native.map

    @property
    def fidelity_map(self) -> NDArray[np.float32] | None:
        """The fidelity on a grid that covers the query, from 0 to 1. `None` if the engine is fast."""
        return self._native.fidelity_map

    @property
    def partial_map(self) -> NDArray[np.float32]:
        """The quality where it was measured against a reference directly, and 0 elsewhere."""
        return self._native.partial_map

    @property
    def partial_mask(self) -> NDArray[np.float32]:
        """1 where `partial_map` holds a measurement, and 0 where it does not."""
        return self._native.partial_mask

    def roi(self, x: int, y: int, width: int, height: int) -> Region:
        """Scores a box, cut to the query. One that misses the query is an error."""
        box = {"x": x, "y": y, "width": width, "height": height}
        return Region(*self._native.roi(*(_arguments.whole(name, value) for name, value in box.items())))

    def weights(self) -> NDArray[np.float32]:
        """A weight for each pixel in a loss, HxW: from 0 where the query is wrong or ignored, to 1 where it is right.

        It is `clip((merit - 0.6) / 0.2, 0, 1)`, as in the masks of `--soft`, where `merit` is the lower of `map` and
        `fidelity_map`. It is 0 everywhere without overlap or with a wrong pose.
        """
        return self._native.weights()

    def loss_mask(
        self, query: ImageLike | None = None, *, keep: float | None = None, above: float | None = None
    ) -> NDArray[np.bool_]:
        """The pixels that a trainer should trust, HxW: by default all that are good. Ignored pixels are dropped.

        Args:
            query: The image that was assessed. `keep` does not count a transparent, black or white background,
                which is otherwise found less exactly, in a grey thumbnail.
            keep: Instead, the best percentage of the foreground, as for `--keep`; up to 1, the best fraction.
            above: Instead, the pixels of at least this merit, as for `--keep-above`.
        """
        if keep is None:
            least = None if above is None else _arguments.number("above", above, 0, 1)
            return self._native.above(self._picture(query), least)
        if above is not None:
            raise _arguments.misuse("give keep or above, not both")
        return self._native.best_share(self._picture(query), _arguments.number("keep", keep, 0, 100))

    def heatmap(self, query: ImageLike | None = None) -> NDArray[np.uint8]:
        """The heat map with the regions outlined, as HxWx3 RGB.

        Args:
            query: The image that was assessed, to draw on. Without it, an enlarged thumbnail stands in.
        """
        return self._native.heatmap(self._picture(query))

    def _picture(self, query: ImageLike | None) -> _native.Picture | None:
        picture = None if query is None else _images.picture(query)
        if picture is not None and picture.size != self._native.size:
            sizes = "{}x{}, but the one that was assessed is {}x{}".format(*picture.size, *self._native.size)
            raise _arguments.misuse(f"the query is {sizes}")
        return picture

    def __getstate__(self) -> bytes:
        return self._native.snapshot()

    def __setstate__(self, state: Any) -> None:
        self._native = _native.Assessment(state)

    def __repr__(self) -> str:
        fidelity = "None" if self.fidelity is None else f"{self.fidelity:.3f}"
        figures = f"score={self.score:.3f} fidelity={fidelity} overlap={self.overlap:.2f} regions={len(self.regions)}"
        return f"<priqa.Result {self.status} {figures}>"

    def _repr_png_(self) -> bytes:
        step = -(-max(self._native.size) // PREVIEW_SIDE)
        return _png(self.heatmap()[::step, ::step])


def _png(pixels: NDArray[np.uint8]) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, _ = pixels.shape
    # 8-bit RGB, with the filter type 0 before each row.
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0))).tobytes()
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")
