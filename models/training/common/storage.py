"""Files of the cache. Each appears whole or not at all, so that training resumes after any interruption."""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

T = TypeVar("T")


def store(path: Path, compute: Callable[[], object]) -> None:
    """Writes what `compute` gives, unless the file is there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.part")
        unfinished.write_bytes(pickle.dumps(compute()))
        unfinished.rename(path)


def cached(path: Path, compute: Callable[[], T]) -> T:
    store(path, compute)
    return pickle.loads(path.read_bytes())


def key(*parts: object) -> str:
    """A name that does not depend on where the data lies."""
    text = "-".join("_".join(part.parts[-3:]) if isinstance(part, Path) else str(part) for part in parts)
    return text.replace(".", "_")


def load_image(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))
