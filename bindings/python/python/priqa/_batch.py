"""Whole data sets on disk, as `priqa score`, `priqa compare` and `priqa merge` handle them."""

import json
import warnings
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

from priqa import _arguments, _native, _settings
from priqa._arguments import PathLike, Progress
from priqa._engine import Engine
from priqa._settings import Paths, Settings, optional_path, paths

if TYPE_CHECKING:
    from typing_extensions import Unpack

Row: TypeAlias = dict[str, Any]
# `report`, `export`, `export_above`, `undistort` and `allow_copies`.
Products: TypeAlias = tuple[str | None, str | None, float | None, bool, bool]


class Listener:
    """The extension module calls this ten times a second, which also lets Python see Ctrl-C."""

    def __init__(self, progress: Progress | None, phase: str = "scoring") -> None:
        self.rows: list[Row] = []
        self.methods: list[Row] = []
        self._report, self._phase, self._done = _arguments.callback(progress), phase, 0

    def row(self, line: str) -> None:
        self.rows.append(json.loads(line))

    def method(self, line: str) -> None:
        self.methods.append(json.loads(line))

    def progress(self, phase: str, done: int, total: int) -> None:
        if phase == self._phase and done != self._done:
            self._done = done
            self._report(done, total)

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=4)


def score_files(
    engine: Engine,
    queries: Paths | None = None,
    references: Paths | None = None,
    *,
    pairs: PathLike | None = None,
    output_dir: PathLike | None = None,
    resume: bool = False,
    shard: str | None = None,
    viewpoints: str = "auto",
    report: PathLike | None = None,
    export: PathLike | None = None,
    export_above: float | None = None,
    undistort: bool = False,
    allow_copies: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: "Unpack[Settings]",
) -> list[Row]:
    """Does what `priqa score` does, and returns its JSON rows as dicts. A query that fails gets an error row.

    Ctrl-C ends it after the images that were started; what is finished stays in `output_dir`, for `resume`.

    Args:
        engine: With `threads=1`, it scores an image on each worker, which is fastest for many images.
        queries: Files, folders that are searched recursively, or videos, which need ffmpeg.
        references: Real photos, or folders of them.
        pairs: In place of those two, a CSV file with the columns query, reference and optionally viewpoint.
        output_dir: The folder for maps, masks and `results.jsonl`.
        resume: Keeps the finished rows in `output_dir`.
        shard: `"I/N"` scores every Nth image from I on; `merge` joins the results.
        viewpoints: Which images are ranked against each other: `auto`, `folders` or `none`.
        report: An HTML page to write.
        export: A folder to write a data set to.
        export_above: Leaves out of it the views whose score or fidelity is less.
        undistort: Resamples its images to pinhole cameras.
        allow_copies: Lets it hold near-copies of a reference.
        workers: How many images are worked on at once; by default, one for each core.
        progress: Is called as images are scored, with the number done and the total.
        settings: The command's options `cameras`, `depth`, `depth_scale`, `partial_map`, `partial_mask`, `ignore`,
            `valid`, `background`, `truth`, `leave_one_out`, `npy`, `masks`, `soft`, `keep` (a percentage) and
            `keep_above`; and `rois`, a list of `(x, y, width, height)`.
    """
    job = SimpleNamespace(
        queries=paths("queries", queries),
        pairs=optional_path("pairs", pairs),
        settings=_settings.checked(references, settings),
        viewpoints=_arguments.instance("viewpoints", viewpoints, str),
        output_dir=optional_path("output_dir", output_dir),
        resume=bool(resume),
        shard=None if shard is None else _arguments.instance("shard", shard, str),
    )
    products = _products(report, export, export_above, undistort, allow_copies)
    return _run(engine, job, products, workers, progress).rows


def compare(
    engine: Engine,
    folders: Paths,
    references: Paths,
    *,
    cameras: PathLike | None = None,
    truth: PathLike | None = None,
    report: PathLike | None = None,
    allow_copies: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[Row]:
    """Does what `priqa compare` does, and returns a dict for each method.

    Each of `folders` is a method, and images pair up by their path in it. A view that a method lacks, or whose image
    cannot be read, is left out with a warning. The other arguments are those of `score_files`.
    """
    settings: Settings = {}
    if cameras is not None:
        settings["cameras"] = cameras
    if truth is not None:
        settings["truth"] = truth
    job = SimpleNamespace(
        queries=paths("folders", folders),
        pairs=None,
        settings=_settings.checked(references, settings),
        viewpoints="methods",
        output_dir=None,
        resume=False,
        shard=None,
    )
    listener = _run(engine, job, _products(report, None, None, False, allow_copies), workers, progress)
    for error in filter(None, (row["error"] for row in listener.rows)):
        warnings.warn(error, stacklevel=2)
    return listener.methods


def check(
    engine: Engine,
    capture: PathLike,
    *,
    cameras: PathLike | None = None,
    frames: int | None = None,
    export: PathLike | None = None,
    masks: str | None = None,
    report: PathLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[Row]:
    """Does what `priqa check` does, and returns a dict for each frame, with its `faults` and whether to `keep` it.

    `capture` is a folder of photos or a video, and `frames` about how many to keep. `progress` is called as the frames
    are read. The other arguments are those of `score_files`.
    """
    job = SimpleNamespace(
        capture=_arguments.path("capture", capture),
        cameras=optional_path("cameras", cameras),
        frames=None if frames is None else _arguments.whole("frames", frames),
        export=optional_path("export", export),
        masks=None if masks is None else _arguments.instance("masks", masks, str),
        report=optional_path("report", report),
    )
    listener = Listener(progress, "references")
    _native.check(_arguments.instance("engine", engine, Engine)._native, job, thread_count(workers), listener)
    return listener.rows


def thread_count(workers: object) -> int | None:
    return None if workers is None else _arguments.whole("workers", workers)


def _run(
    engine: Engine, job: SimpleNamespace, products: Products, workers: int | None, progress: Progress | None
) -> Listener:
    own_files = (_arguments.instance("engine", engine, Engine)._settings[name] for name in ("model", "checkpoint"))
    job.protected = list(filter(None, own_files))
    listener = Listener(progress)
    _native.run_job(engine._native, job, products, thread_count(workers), listener)
    return listener


def merge(
    folders: Paths,
    *,
    cameras: PathLike | None = None,
    report: PathLike | None = None,
    export: PathLike | None = None,
    export_above: float | None = None,
    undistort: bool = False,
    allow_copies: bool = False,
) -> list[Row]:
    """Does what `priqa merge` does: joins the output folders of shards, ranks across them, and returns all rows."""
    listener, products = Listener(None), _products(report, export, export_above, undistort, allow_copies)
    _native.merge(paths("folders", folders), optional_path("cameras", cameras), products, listener)
    return listener.rows


def rank(rows: Iterable[Mapping[str, Any]]) -> list[Row]:
    """Copies of the rows, in their order, with `rank`, `best` and `tie` set among those that share a `viewpoint`."""
    fields = (
        "viewpoint",
        "status",
        "score",
        "fidelity",
        "near_copy",
        "pose_error",
        "epipolar_error",
        "wrong_pose",
        "thumbnail",
        "size",
        "judged_side",
    )
    try:
        copies = [dict(row) for row in rows]
        lines = [json.dumps({name: row[name] for name in fields if name in row}) for row in copies]
    except (TypeError, ValueError) as cause:
        raise _arguments.misuse(f"rows must be dicts of plain values: {cause}") from None
    standings = (dict(zip(("rank", "best", "tie"), standing, strict=True)) for standing in _native.rank(lines))
    return [row | standing for row, standing in zip(copies, standings, strict=True)]


def _products(report: object, export: object, above: object, undistort: object, allow_copies: object) -> Products:
    least = None if above is None else _arguments.number("export_above", above, 0, 1)
    return optional_path("report", report), optional_path("export", export), least, bool(undistort), bool(allow_copies)
