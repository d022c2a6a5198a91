"""Turns a share over the nights of a term into the points of an SVG line, in a box of 100 by 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Trend:
    points: str
    last: str
    top: float
    """The share at the top of the box. The bottom is always zero."""

    @classmethod
    def of(cls, path: Sequence[Sequence[float]], first_day: int, highest: float) -> Self:
        """Build the line from `path`, which has pairs of a day and a share.

        The report's day is 0, and earlier days are negative.
        """
        top = min(math.floor(highest * 10 + 1) / 10, 1)
        points = [f"{100 - 100 * day / (first_day or -1):.4g},{100 - 100 * share / top:.3g}" for day, share in path]
        return cls(" ".join(points), points[-1] if points else "", top)
