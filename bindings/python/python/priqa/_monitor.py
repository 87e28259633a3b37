"""A fixed camera's alarms."""

import time as clock
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NoReturn

from priqa import _arguments, _images, _native
from priqa._engine import References, _mask
from priqa._images import ImageLike
from priqa._result import Result

# Enough for seconds since 1970.
MAX_SECONDS = 1e12
CAUSES = ("covered", "blurred", "moved", "degraded", "stalled")


@dataclass(frozen=True)
class Reading:
    """What a `Monitor` makes of one frame.

    Attributes:
        alarm: A fault that has lasted long enough: `covered`, `blurred`, `moved`, `degraded` or `stalled`; or None.
        shift: How far the picture has moved from the reference, in pixels, or None if that cannot be told.
        light: The brightness, as a share of the reference's.
        focus: The detail, as a share of the reference's.
        changed: The share of the scene that no longer looks like the reference.
        visibility: `low` if fog, snow, glare or darkness hides much of the scene, which raises no alarm; or `good`.
    """

    __module__ = "priqa"

    alarm: str | None
    shift: float | None
    light: float
    focus: float
    changed: float
    visibility: str = "good"


def _duration(name: str, seconds: float) -> timedelta:
    return timedelta(seconds=_arguments.number(name, seconds, 0, MAX_SECONDS))


class Monitor:
    """Watches one fixed camera, through each frame's result against a picture that it took while all was well.

    Args:
        alarm_after: The seconds that a fault must last; by default 3.
        max_shift: The shift beyond which the camera has moved, as a share of the longer side; by default 0.02.
        min_score: The score below which a picture of good visibility is degraded; by default there is none.
        learn: Follows light, weather and lasting changes of the scene, but never a fault.
        lazy: Lets `examine` score a frame only when a fault comes or goes, and once a minute.
        clear_after: The seconds that the frames must be sound to clear an alarm.
        mute: Causes that raise no alarm.
    """

    __module__ = "priqa"

    def __init__(
        self,
        *,
        alarm_after: float | None = None,
        max_shift: float | None = None,
        min_score: float | None = None,
        learn: bool = False,
        lazy: bool = False,
        clear_after: float = 0,
        mute: Sequence[str] = (),
    ) -> None:
        muted = [mute] if isinstance(mute, str) else list(mute)
        if unknown := [cause for cause in muted if cause not in CAUSES]:
            raise _arguments.misuse(f"mute takes {', '.join(CAUSES)}, and not {unknown[0]!r}")
        self._native = _native.Monitor(
            None if alarm_after is None else _duration("alarm_after", alarm_after),
            None if max_shift is None else _arguments.number("max_shift", max_shift, 0, 1),
            None if min_score is None else _arguments.number("min_score", min_score, 0, 1),
            bool(learn),
            bool(lazy),
            _duration("clear_after", clear_after),
            muted,
        )

    def examine(
        self, frame: ImageLike, references: References, time: float | None = None, *, ignore: ImageLike | None = None
    ) -> tuple[Reading, Result | None]:
        """Takes in a frame. There is a result too, unless the monitor is lazy and saw no need to score it."""
        moment = _duration("time", clock.monotonic() if time is None else time)
        prepared = _arguments.instance("references", references, References)
        fields, assessment = self._native.examine(
            moment, _images.picture(frame), prepared._engine._native, prepared._native, _mask(ignore)
        )
        return Reading(*fields), None if assessment is None else Result(assessment)

    def observe(self, result: Result, time: float | None = None) -> Reading:
        """Takes in a frame's result. `time` is in seconds from any fixed moment; by default, `time.monotonic()`."""
        moment = _duration("time", clock.monotonic() if time is None else time)
        return Reading(*self._native.observe(moment, _arguments.instance("result", result, Result)._native))

    def waiting(self, overdue: float) -> str | None:
        """The alarm while the next frame is `overdue` seconds late."""
        return self._native.waiting(_duration("overdue", overdue))

    def __reduce__(self) -> NoReturn:
        raise _arguments.misuse("a Monitor cannot be pickled; send the results to the process that has it")
