"""What the network learns from. A setting is one viewpoint with its references, and the queries that rival there."""

import collections
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from common import pairs
from splatting import fits

PHOTOS_A_SCENE = 8


class Query(NamedTuple):
    """`change` is `none`, or what `changes.changed` takes. The unchanged image is in the setting too."""

    image: Path
    change: str = "none"


class Setting(NamedTuple):
    name: str
    # `splats`, or the kind of published method.
    group: str
    split: str
    truth: Path
    references: list[Path]
    queries: list[Query]
    cameras: Path | None = None
    # Whether the photos get another size and exposure, and the cameras errors.
    is_varied: bool = False


def seeded(name: str) -> Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def some(rng: Generator, files: list[Path], count: int) -> list[Path]:
    return [files[index] for index in rng.permutation(len(files))[:count]]


def rivals(rng: Generator, truth: Path, renders: list[Path], of_renders: list[str], of_truth: list[str]) -> list[Query]:
    changed = [Query(some(rng, renders, 1)[0], change) for change in of_renders]
    return [*map(Query, [truth, *renders]), *changed, *(Query(truth, change) for change in of_truth)]


def of_fitted_scene(scene: Path) -> list[Setting]:
    rng, photos, settings = seeded(scene.name), sorted(scene.glob("photos/*")), list[Setting]()

    def add(
        truth: Path, references: list[Path], queries: list[Query], posed: bool = True, varied: bool = False
    ) -> None:
        kept = [query for query in queries if posed or query.change not in ("misposed", "shifted", "stranger")]
        name, cameras = f"{scene.name}_{len(settings)}", scene / "transforms.json" if posed else None
        settings.append(Setting(name, "splats", pairs.split_of(scene.name), truth, references, kept, cameras, varied))

    def add_varied(truth: Path, queries: list[Query]) -> None:
        others = sorted(set(photos) - {truth}, key=lambda photo: (abs(int(photo.stem) - int(truth.stem)), photo))
        count = rng.choice([1, 1, 1, 2, 3, 6])
        add(truth, some(rng, others[: count + 3], count), queries, rng.random() < (0.3 if count == 1 else 0.7), True)

    for truth in sorted(scene.glob("truth/*")):
        renders = sorted(scene.glob(f"renders/*/{truth.stem}.png"))
        sparse = [render for render in renders if render.parent.name.startswith("sparse")]
        dense = [render for render in renders if render not in sparse]
        add(truth, photos, rivals(rng, truth, dense, ["gamed"] * 4 + ["local"], ["gamed", "local", "misposed"]))
        fewer = rivals(rng, truth, sparse + some(rng, dense, 1), ["gamed", "gamed", "misposed"], ["local"])
        add(truth, photos[::3], fewer + [Query(truth, "stranger")] * (rng.random() < 0.5))
        for _ in range(2):
            add_varied(truth, rivals(rng, truth, some(rng, renders, 3), ["gamed"], ["local", "whole", "misposed"]))
    for truth in photos:
        if seen := sorted(scene.glob(f"seen/*/{truth.stem}.png")):
            add(truth, photos, rivals(rng, truth, some(rng, seen, 3), ["gamed"], []), rng.random() < 0.7)
    for truth in some(rng, photos, PHOTOS_A_SCENE):
        add_varied(truth, rivals(rng, truth, [], [], ["local", "local", "misposed", "shifted"]))
    # A render that is sharpened or grained just enough passes for a photo, until the network has seen many.
    for truth in sorted(scene.glob("truth/*")):
        renders = sorted(scene.glob(f"renders/*/{truth.stem}.png"))
        dense = [render for render in renders if render.parent.name.startswith("dense")]
        add(truth, photos, rivals(rng, truth, some(rng, dense, 2), ["polished"] * 7 + ["gamed"] * 3, []))
        add_varied(truth, rivals(rng, truth, some(rng, renders, 1), ["polished"] * 3 + ["gamed"], []))
    for truth in some(rng, photos, PHOTOS_A_SCENE):
        add_varied(truth, rivals(rng, truth, [], [], ["local"] * 6 + ["shifted"]))
    for truth in some(rng, photos, PHOTOS_A_SCENE):
        others, is_varied = [photo for photo in photos if photo != truth], rng.random() < 0.7
        near = some(
            rng, sorted(others, key=lambda photo: abs(int(photo.stem) - int(truth.stem)))[:6], int(rng.integers(2, 5))
        )
        add(truth, near, rivals(rng, truth, [], [], ["shifted"] * 3 + ["misposed"]), True, is_varied)
    # Without as many that are made softer, it would learn that softer is better.
    for truth in sorted(scene.glob("truth/*")):
        renders = sorted(scene.glob(f"renders/*/{truth.stem}.png"))
        add(
            truth,
            photos[:: rng.choice([1, 1, 3])],
            rivals(rng, truth, some(rng, renders, 2), ["dulled"] * 6, ["dulled"]),
        )
        add_varied(truth, rivals(rng, truth, some(rng, renders, 1), ["dulled"] * 2, ["dulled"]))
    for truth in sorted(scene.glob("truth/*")):
        best = sorted(scene.glob(f"renders/dense_1???/{truth.stem}.png"))
        add(truth, photos, rivals(rng, truth, best, ["grained"] * 2, []))
        add_varied(truth, rivals(rng, truth, [], [], ["floaters"] * 3))
    return settings


def of_published(data: Path) -> list[Setting]:
    by_view, settings = collections.defaultdict(list), []
    for pair in pairs.renders(data / "real"):
        by_view[pair.truth, pair.reference].append(pair)
    for (truth, reference), own in by_view.items():
        name, (_, group, split, *_) = f"{own[0].scene}_{truth.stem}_{reference.stem}", own[0]
        rng, is_large = seeded(name), truth.name.startswith("large_")
        changes = ["local"] * (4 if is_large else 1) + [str(rng.choice(["whole", "gamed", "mirrored", "local"]))]
        queries = rivals(rng, truth, [pair.query for pair in own], ["gamed"], changes)
        settings.append(Setting(name, group, split, truth, [reference], queries))
        # A fixed camera's frames are judged against a photo from their own pose.
        if split != "check" and rng.random() < 0.25:
            queries = rivals(rng, truth, [own[0].query], [], ["local", "whole"])
            settings.append(Setting(f"{name}_fixed", "fixed", split, truth, [truth], queries, None, rng.random() < 0.5))
        if split != "check":
            queries = rivals(rng, truth, some(rng, [pair.query for pair in own], 1), ["polished"], [])
            settings.append(Setting(f"{name}_polished", group, split, truth, [reference], queries))
            queries = rivals(rng, reference, [], [], ["local"] * (8 if is_large else 1))
            settings.append(Setting(f"{name}_reversed", group, split, reference, [truth], queries))
            queries = rivals(rng, truth, [], [], ["floaters"] * (3 if is_large else 1))
            settings.append(Setting(f"{name}_floaters", group, split, truth, [reference], queries))
    return settings


def settings(data: Path, cache: Path) -> list[Setting]:
    return [setting for scene in fits.scenes(data, cache) for setting in of_fitted_scene(scene)] + of_published(data)
