"""Renders with their true photos, and which scenes are held out."""

import csv
import zlib
from pathlib import Path
from typing import NamedTuple

HELD_OUT = {"llff_trex", "llff_leaves", "dtu_scan24", "lund_street", "vrnerf_kitchen", "odm_copr", "mvsgaussian_2"}
# Captures whose terms forbid fitting to them.
CHECKED_CAPTURES = ("lingbot_courthouse", "lingbot_oxford", "strecha")
# Of the many small scenes of these sources, one in this many is held out too.
MANY_SCENES, ONE_IN = ("re10k", "acid"), 5
# Views this many apart in capture order make a pair. The larger gaps leave much to be judged by looks.
GAPS = (1, -1, 2, -3)


class Pair(NamedTuple):
    """`split` is `train`, `held_out` (to choose designs on) or `check` (whose terms forbid fitting)."""

    scene: str
    group: str
    split: str
    query: Path
    truth: Path
    reference: Path


def split_of(scene: str, use: str = "train") -> str:
    if scene.startswith(CHECKED_CAPTURES):
        return "check"
    drawn = scene.startswith(MANY_SCENES) and zlib.crc32(scene.encode()) % ONE_IN == 0
    return "held_out" if use == "train" and (drawn or scene in HELD_OUT) else use


def fitted_splits(hold_out: bool) -> list[str]:
    return ["train"] if hold_out else ["train", "held_out"]


def renders(folder: Path) -> list[Pair]:
    """The rows of a folder's `triples.csv`."""
    with open(folder / "triples.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    names = ("query", "truth", "reference")
    return [
        Pair(row["scene"], row["group"], split_of(row["scene"], row["use"]), *(folder / row[name] for name in names))
        for row in rows
    ]


def truths(pairs: list[Pair]) -> list[Pair]:
    """The true photo of each render, with the same reference."""
    return sorted({pair._replace(group="clean", query=pair.truth) for pair in pairs})


def neighbours(data: Path) -> list[Pair]:
    """Photos of static scenes, with a view nearby as the reference."""
    pairs = []
    for scene in sorted((data / "train/scenes").iterdir()):
        views, split = sorted(scene.glob("*.jpg")), split_of(scene.name)
        for index, view in enumerate(views):
            others = [views[index + gap] for gap in GAPS if 0 <= index + gap < len(views)]
            pairs += [Pair(scene.name, "clean", split, view, view, other) for other in others]
    return pairs
