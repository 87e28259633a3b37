"""`rasteriser.rs`, compiled on the spot and run in a child process."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np


@functools.cache
def child() -> subprocess.Popen[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "rasteriser"), Path(__file__).with_suffix(".rs")
        subprocess.run(["rustc", "-O", "-Ctarget-cpu=native", "--edition=2024", source, "-o", program], check=True)
        return subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask(request: bytes, values: int) -> np.ndarray:
    """Sends a request, and reads an answer of so many floats."""
    requests, answers = child().stdin, child().stdout
    assert requests and answers
    requests.write(request)
    requests.flush()
    return np.frombuffer(answers.read(4 * values), np.float32, values)
