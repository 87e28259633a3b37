"""Files of the cache."""

import os
from pathlib import Path

import numpy as np


def set_path(cache: Path, kind: str, index: int) -> Path:
    return cache / "sets" / f"{kind}-{index:04}.npz"


def save_atomically(path: Path, arrays: dict[str, np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    with unfinished.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    unfinished.rename(path)
