"""Splats with harmonics of the first order, as the rows of a 3DGS file."""

from pathlib import Path

import numpy as np

COLUMNS = [
    *("x", "y", "z", "nx", "ny", "nz"),
    *(f"f_dc_{index}" for index in range(3)),
    *(f"f_rest_{index}" for index in range(9)),
    "opacity",
    *(f"scale_{index}" for index in range(3)),
    *(f"rot_{index}" for index in range(4)),
]
# The factors of the harmonics.
MEAN, FIRST_ORDER = 0.28209479, 0.48860251


def read(file: Path) -> np.ndarray:
    return np.frombuffer(file.read_bytes().split(b"end_header\n", 1)[1], "<f4").reshape(-1, len(COLUMNS))


def write(file: Path, rows: np.ndarray, columns: list[str] = COLUMNS) -> None:
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    header += [*(f"property float {name}" for name in columns), "end_header", ""]
    file.write_bytes("\n".join(header).encode() + rows.astype("<f4").tobytes())
