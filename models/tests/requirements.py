"""Holds measured figures to what users need of them."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Requirement:
    needed: float
    # Where priqa misses the requirement: today's figure, less what another CPU's rounding may cost.
    guard: float | None
    # 1 if more is better, and otherwise -1.
    sign: int

    def verdict(self, figure: float) -> str:
        if self.sign * figure >= self.sign * self.needed:
            return "met"
        is_guarded = self.guard is not None and self.sign * figure >= self.sign * self.guard
        return "missed, but no worse than before" if is_guarded else "FAILED"


def at_least(needed: float, guard: float | None = None) -> Requirement:
    return Requirement(needed, guard, 1)


def at_most(needed: float, guard: float | None = None) -> Requirement:
    return Requirement(needed, guard, -1)


def hold(figures: dict[str, float], requirements: dict[str, Requirement]) -> None:
    """Prints each figure beside its requirement, and exits with 1 if one fails."""
    verdicts = {name: requirement.verdict(figures[name]) for name, requirement in requirements.items()}
    for name, verdict in verdicts.items():
        print(f"{name}: {figures[name]:.3f}; users need {requirements[name].needed}: {verdict}")
    if "FAILED" in verdicts.values():
        sys.exit(1)
