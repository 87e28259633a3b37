"""Times the installed Python package on a 1080p query: against the same call in Rust, and two threads against one.

The sides take turns, so that a machine whose speed drifts slows them alike. Each ratio is the median of the turns'.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import priqa

ROOT = Path(__file__).resolve().parents[1]
CALLS_A_TURN = 8


def build_rust_side() -> str:
    command = [
        "cargo",
        "build",
        "--release",
        "--locked",
        "-p",
        "priqa-python",
        "--example",
        "time_calls",
        "--message-format",
        "json",
    ]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(sides: dict[str, Callable[[], float]], turns: int) -> None:
    """Prints each side's time, and its ratio to the first's."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(turns + 1):
        for name in list(sides)[:: -1 if turn % 2 else 1]:
            times[name].append(sides[name]())
    # The first turn warms up.
    base = next(iter(times.values()))[1:]
    for name, (_, *own) in times.items():
        low, median, high = statistics.quantiles([a / b for a, b in zip(own, base, strict=True)], n=4)
        print(f"{name:28} {1000 * statistics.median(own):8.1f} ms   {median:.3f} (quartiles {low:.3f} to {high:.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a packed model")
    parser.add_argument("--turns", type=int, default=60)
    parser.add_argument("--rust", help="the example time_calls, if it is built already")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("query.png", "reference.png")]
        for file in files:
            Image.open(ROOT / "examples" / file.name).convert("RGB").resize((1920, 1080)).save(file)
        engine, pixels = priqa.Engine(arguments.model, threads=1), np.array(Image.open(files[0]))
        references = engine.prepare(files[1])
        tensor = torch.from_numpy(pixels).permute(2, 0, 1).contiguous() / 255

        def score(image: np.ndarray | torch.Tensor) -> float:
            return engine.assess(image, references).score

        command = [arguments.rust or build_rust_side(), arguments.model, *map(str, files)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rust:
            expected = score(pixels)

            def in_rust() -> float:
                assert rust.stdin and rust.stdout
                print(file=rust.stdin, flush=True)
                seconds, own = map(float, rust.stdout.readline().split())
                assert abs(own - expected) < 1e-6, "the installed package is not this checkout's"
                return seconds

            sides: dict[str, Callable[[], float]] = {
                "Rust": in_rust,
                "Python, uint8 array": partial(timed, partial(score, pixels)),
                "Python, float32 tensor": partial(timed, partial(score, tensor)),
            }
            compare(sides, arguments.turns)

    def on(pool: ThreadPoolExecutor) -> float:
        return timed(lambda: list(pool.map(score, [pixels] * CALLS_A_TURN))) / CALLS_A_TURN

    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:
        compare({"One thread": partial(on, one), "Two threads": partial(on, two)}, max(2, arguments.turns // 6))


if __name__ == "__main__":
    main()
