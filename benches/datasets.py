"""Time `priqa score` on many images: two threads against one, the cost of the maps, and growth with the count."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy
from PIL import Image


def copies(image: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    for index in range(count):
        (folder / f"{index}{image.suffix}").symlink_to(image.absolute())
    return folder


def measure(priqa: str, *runs: list[str | Path]) -> tuple[float, float, float]:
    """Starts all runs at once. Returns seconds on the clock, seconds of CPU, and the peak megabytes of one."""
    started = time.perf_counter()
    children = [subprocess.Popen([priqa, "score", "-q", *run], stdout=subprocess.DEVNULL) for run in runs]
    ends = [os.wait4(child.pid, 0) for child in children]
    assert all(status == 0 for _, status, _ in ends)
    cpu = sum(usage.ru_utime + usage.ru_stime for _, _, usage in ends)
    return time.perf_counter() - started, cpu, max(usage.ru_maxrss for _, _, usage in ends) * 1024 / 1e6


def reference_for(photo: Path, scratch: Path) -> Path:
    """A view that overlaps the photo, so that the maps have something to show."""
    with Image.open(photo) as image:
        image.convert("RGB").crop((image.width // 10, 0, image.width, image.height)).save(scratch / "reference.jpg")
    return scratch / "reference.jpg"


def spread(values: numpy.ndarray, form: str) -> str:
    return f"{numpy.median(values):{form}} ({values.min():{form}} to {values.max():{form}})"


def speed(priqa: str, photo: Path, count: int, turns: int, scratch: Path) -> None:
    image = scratch / f"photo{photo.suffix}"
    Image.open(photo).convert("RGB").resize((1920, 1080)).save(image)
    job: list[str | Path] = [copies(image, scratch / "views", count), "-r", reference_for(photo, scratch)]

    def seconds(*runs: str, maps: bool = False) -> tuple[float, float]:
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            return measure(priqa, *([*job, *run.split(), *(["-o", out] if maps else [])] for run in runs))[:2]

    def turn() -> list[tuple[float, float]]:
        times = [seconds(f"--threads {threads}", maps=maps) for threads in (1, 2) for maps in (False, True)]
        return [*times, seconds("--threads 1 --shard 0/2", "--threads 1 --shard 1/2")]

    # A machine's speed drifts, so each ratio is taken within a turn.
    clock, cpu = numpy.transpose([turn() for _ in range(turns)])
    one, one_writing, two, two_writing, apart = clock
    busy = cpu / clock
    print(f"rows only: {spread(count / one, '.1f')} images/s on one thread")
    print(f"two threads against one: {spread(one / two, '.2f')}; with maps {spread(one_writing / two_writing, '.2f')}")
    print(f"two processes against one: {spread(one / apart, '.2f')}")
    print(f"cores kept busy: {spread(busy[0], '.2f')} by one thread, {spread(busy[2], '.2f')} by two")
    print(f"the maps add {spread(one_writing / one - 1, '.0%')}; on two threads {spread(two_writing / two - 1, '.0%')}")


def growth(priqa: str, photo: Path, options: list[str], scratch: Path) -> None:
    reference = reference_for(photo, scratch)
    for count in (1000, 10_000):
        folder = copies(photo, scratch / f"views{count}", count)
        seconds, cpu, peak = measure(priqa, [folder, "-r", reference, "-o", scratch / f"out{count}", *options])
        print(f"{count} images: {seconds:.1f} s, {1000 * cpu / count:.1f} ms of CPU an image, peak {peak:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With growth, other options go to priqa.")
    parser.add_argument("test", choices=["speed", "growth"])
    parser.add_argument("photo", type=Path)
    parser.add_argument("--priqa", default="priqa")
    parser.add_argument("--count", type=int, default=100, help="images in each run of speed")
    parser.add_argument("--turns", type=int, default=3, help="how often speed times each case")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.test == "speed":
            speed(arguments.priqa, arguments.photo, arguments.count, arguments.turns, Path(scratch))
        else:
            growth(arguments.priqa, arguments.photo, options, Path(scratch))


if __name__ == "__main__":
    main()
