"""The examples that give the engine's own cues to training."""

import json
import subprocess
from pathlib import Path

from .arguments import MODELS


def example(name: str) -> Path:
    """Builds it, and returns the program."""
    build = ["cargo", "build", "--release", "--features", "tract", "--example", name, "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(build, cwd=MODELS.parent).splitlines())
    return Path(next(own["executable"] for own in messages if name in (own.get("executable") or "")))
