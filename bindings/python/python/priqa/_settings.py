"""The settings that rows depend on."""

import math
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, TypeAlias, TypedDict

from priqa import _arguments
from priqa._arguments import PathLike, misuse

Paths: TypeAlias = PathLike | Iterable[PathLike]


class Settings(TypedDict, total=False):
    """Each is the option of `priqa score` of the same name; `rois` holds `(x, y, width, height)`."""

    cameras: PathLike
    depth: PathLike
    depth_scale: float
    partial_map: PathLike
    partial_mask: PathLike
    ignore: PathLike
    valid: PathLike
    background: str
    truth: PathLike
    leave_one_out: bool
    rois: Iterable[tuple[int, int, int, int]]
    npy: bool
    masks: str
    keep: float
    keep_above: float
    soft: bool


def optional_path(name: str, value: object) -> str | None:
    return None if value is None else _arguments.path(name, value)


def paths(name: str, given: Any) -> list[str]:
    several = [] if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [_arguments.path(name, value) for value in several]


def _boxes(rois: Any) -> list[list[int]]:
    try:
        return [[_arguments.whole("rois", value) for value in (x, y, width, height)] for x, y, width, height in rois]
    except (TypeError, ValueError):
        raise misuse("rois must be a list of (x, y, width, height)") from None


def checked(references: Paths | None, settings: Settings) -> SimpleNamespace:
    """The settings as the extension module takes them."""
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    for name in given.keys() - Settings.__annotations__.keys():
        raise misuse(f"there is no setting {name!r}; the settings are {', '.join(Settings.__annotations__)}")
    files = ("cameras", "depth", "partial_map", "partial_mask", "ignore", "valid", "truth")
    highest = {"depth_scale": math.inf, "keep": 100, "keep_above": 1}
    numbers = {name: _arguments.number(name, given[name], 0, highest[name]) for name in highest.keys() & given.keys()}
    return SimpleNamespace(
        references=paths("references", references),
        rois=_boxes(given.get("rois", [])),
        leave_one_out=bool(given.get("leave_one_out")),
        npy=bool(given.get("npy")),
        soft=bool(given.get("soft")),
        background=_arguments.instance("background", given.get("background", "auto"), str),
        masks=_arguments.instance("masks", given["masks"], str) if "masks" in given else None,
        **{name: optional_path(name, given.get(name)) for name in files},
        **{name: numbers.get(name) for name in highest},
    )
