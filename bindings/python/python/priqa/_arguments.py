"""Checks of plain arguments, so that a bad one raises `priqa.Error` and is named."""

import math
import operator
import os
import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from priqa._error import Error

PathLike: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int], object]
T = TypeVar("T")


def misuse(message: str) -> Error:
    return Error(message, "usage")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def path(name: str, value: Any) -> str:
    if not is_path(value):
        raise misuse(f"{name} must be a path, not {type(value).__name__}")
    try:
        return os.fsdecode(os.fsencode(value))
    except UnicodeError:
        raise misuse(f"{name} is {value!r}, which no file can be called") from None


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise misuse(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def whole(name: str, value: Any) -> int:
    try:
        result = operator.index(value)
    except TypeError:
        raise misuse(f"{name} must be a whole number, not {value!r}") from None
    if not 0 <= result <= sys.maxsize:
        raise misuse(f"{name} is {result}, which is {'negative' if result < 0 else 'too large'}")
    return result


def number(name: str, value: Any, low: float, high: float) -> float:
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not low <= result <= high:
        raise misuse(f"{name} is {value!r}; it must be a number from {low:g} to {high:g}")
    return result


def callback(progress: Progress | None) -> Progress:
    if progress is not None and not callable(progress):
        raise misuse(f"progress must be a function of the number done and the total, not {type(progress).__name__}")
    return progress or (lambda done, total: None)
