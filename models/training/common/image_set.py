"""Images of one scene, and the examples that can be drawn from them."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Example:
    """A query and its true photo. All numbers are positions among a set's images."""

    query: int
    truth: int
    family: str
    # Other views of the scene. Each becomes a reference if it shares enough with the truth.
    views: list[int]
    # The reference that the data names for this query, however little it shares. Figures count only such pairs.
    listed: int | None = None


@dataclass
class ImageSet:
    # That of the scene which the images come from.
    split: str
    # RGB8, of any size.
    images: list[np.ndarray]
    examples: list[Example]
