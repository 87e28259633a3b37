"""The example images, and ways to run the command and a fresh interpreter."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
# The example's left view with its engine smeared, the same view undamaged, and the right view.
QUERY, CLEAN, REFERENCE = ROOT / "examples/query.png", ROOT / "tests/data/clean.png", ROOT / "examples/reference.png"

WHEEL_COMMAND = str(Path(sys.executable).with_name("priqa"))
COMMAND = os.environ.get("PRIQA", WHEEL_COMMAND)


def command_rows(*arguments, code=0):
    run = subprocess.run(
        [COMMAND, "score", *map(str, arguments), "--format", "jsonl"], check=False, capture_output=True, text=True
    )
    assert run.returncode == code, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


def run_python(source):
    """Runs a script that has the example's paths, and returns what it prints."""
    prelude = f"QUERY, REFERENCE = {str(QUERY)!r}, {str(REFERENCE)!r}\n"
    run = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(source)],
        check=False,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout
