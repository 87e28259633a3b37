"""Gaussian splats on disk, as `priqa render` and `priqa inspect` handle them."""

import json
from types import SimpleNamespace

from priqa import _arguments, _native
from priqa._arguments import PathLike, Progress
from priqa._batch import Listener, Row, thread_count
from priqa._engine import Engine
from priqa._settings import Paths, optional_path, paths


def render(
    splat: PathLike,
    cameras: PathLike,
    output_dir: PathLike,
    *,
    save_depth: bool = False,
    background: str = "black",
    transform: PathLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Does what `priqa render` does: writes a PNG for each camera, named as its image.

    Args:
        splat: A 3DGS `.ply`, or a `.compressed.ply`, `.spz`, `.sog` or `.splat`.
        cameras: A `transforms.json`, a COLMAP model or 3DGS's `cameras.json`.
        output_dir: The folder for the pictures.
        save_depth: Also writes `depth/NAME.npy`.
        background: `black` or `white`.
        transform: nerfstudio's `dataparser_transforms.json`; by default, one beside the splat or in the folder above.
        workers: The threads that draw; by default, one for each core.
        progress: Is called as views are drawn, with the number done and the total.
    """
    colour = _arguments.instance("background", background, str).lower()
    if colour not in ("black", "white"):
        raise _arguments.misuse(f"background must be black or white, not {background!r}")
    job = SimpleNamespace(
        splat=_arguments.path("splat", splat),
        cameras=_arguments.path("cameras", cameras),
        transform=optional_path("transform", transform),
        output_dir=_arguments.path("output_dir", output_dir),
        save_depth=bool(save_depth),
        is_on_white=colour == "white",
    )
    _native.render(job, thread_count(workers), Listener(progress, "drawing"))


def inspect(
    engine: Engine,
    splats: Paths,
    references: Paths,
    cameras: PathLike,
    *,
    views: int | None = None,
    output_dir: PathLike | None = None,
    clean: PathLike | None = None,
    report: PathLike | None = None,
    transform: PathLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[Row]:
    """Does what `priqa inspect` does, and returns a dict for each splat, with its `places`.

    Args:
        engine: With `threads=1`, it scores a view on each worker.
        splats: One file or several, which are drawn from the same poses and compared.
        references: The real photos, or folders of them.
        cameras: Those of the photos.
        views: How many views to draw; by default 24.
        output_dir: Gets a folder for each splat, with `quality.ply`, `views/`, `transforms.json` and `next.json`.
        clean: A PLY file for the splat without the Gaussians that the photos contradict.
        report: An HTML page to write.
        transform: As for `render`.
        workers: As for `render`.
        progress: Is called as each splat's views are scored, with the number done and the total.
    """
    job = SimpleNamespace(
        splats=paths("splats", splats),
        references=paths("references", references),
        cameras=_arguments.path("cameras", cameras),
        transform=optional_path("transform", transform),
        views=None if views is None else _arguments.whole("views", views),
        output_dir=optional_path("output_dir", output_dir),
        clean=optional_path("clean", clean),
        report=optional_path("report", report),
    )
    native = _arguments.instance("engine", engine, Engine)._native
    return [json.loads(line) for line in _native.inspect(native, job, thread_count(workers), Listener(progress))]
