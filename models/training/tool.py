"""A Rust program of this folder, compiled on the spot and run in a child process."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


class Tool:
    def __init__(self, name: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        program = Path(self.folder.name, name)
        source = Path(__file__).with_name(f"{name}.rs")
        subprocess.run(["rustc", "-O", "--edition", "2024", source, "-o", program], check=True)
        self.child = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, request: bytes, values: int) -> np.ndarray:
        """Sends a request, and reads an answer of so many floats."""
        assert self.child.stdin and self.child.stdout
        self.child.stdin.write(request)
        self.child.stdin.flush()
        return np.frombuffer(self.child.stdout.read(4 * values), np.float32, values)
