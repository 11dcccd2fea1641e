"""The geometry of the report's charts: figures in, positions on a unit square out."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from filterd.evaluation.measures import (
    Flags,
    Floats,
    Outcomes,
    calibration_bins,
    one_minus_roca,
    roc_curve,
)

_CHECKPOINTS = 60
_RESOLUTION = 3  # decimal places of a position: finer than a pixel

Point = tuple[float, float]


class Axis(NamedTuple):
    title: str
    ticks: list[float]  # the first and last are its ends
    unit: str = ""
    logarithmic: bool = False

    def place(self, value: float) -> float:
        """From 0 to 1. What lies beyond an end is drawn at that end."""
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        if self.logarithmic:
            value, low, high = math.log(value), math.log(low), math.log(high)
        return round((value - low) / (high - low), _RESOLUTION)


class Dot(NamedTuple):
    at: Point
    radius: float
    note: str


class Chart(NamedTuple):
    x: Axis
    y: Axis
    line: list[Point]
    dots: list[Dot]
    diagonal: bool = False


def learning_chart(spam: Flags, scores: Floats) -> Chart | None:
    ends = np.unique(np.linspace(0, len(spam), _CHECKPOINTS + 1).astype(int)).tolist()
    errors = ((end, one_minus_roca(spam[:end], scores[:end])) for end in ends)
    points = [(end, error) for end, error in errors if error is not None]
    if not points:
        return None
    x = Axis("Messages seen", _round_steps(len(spam)))
    y = _percent_axis("1−ROCA so far", min((error for _, error in points if error), default=1))
    last = Dot(_place(x, y, points[-1]), 4, f"{points[-1][1]:.3g}% in the end")
    return Chart(x, y, _line(x, y, points), [last])


def roc_chart(spam: Flags, scores: Floats, outcomes: Outcomes) -> Chart | None:
    """Both axes are logarithmic, since all that tells filters apart lies close to zero."""
    lost, missed = outcomes.ham_flagged_percent, outcomes.spam_missed_percent
    if lost is None or missed is None:
        return None
    # Each axis starts below one message's share, so that none is told from one.
    x = _percent_axis("Ham flagged", 70 / outcomes.ham)
    y = _percent_axis("Spam missed", 70 / outcomes.spam)
    chosen = Dot(_place(x, y, (lost, missed)), 5, f"{lost:.3g}% flagged, {missed:.3g}% missed")
    return Chart(x, y, _line(x, y, zip(*roc_curve(spam, scores), strict=True)), [chosen])


def reliability_chart(spam: Flags, scores: Floats) -> Chart | None:
    if not (bins := calibration_bins(spam, scores)):
        return None
    x = Axis("Probability given", [0, 20, 40, 60, 80, 100], "%")
    y = x._replace(title="Share that was spam")
    dots = [
        Dot(
            _place(x, y, (100 * mean, 100 * share)),
            round(2.5 + 8 * (size / len(spam)) ** (1 / 3), 1),
            f"{size:,} given {mean:.1%} on average, of which {share:.1%} were spam",
        )
        for size, mean, share in bins
    ]
    return Chart(x, y, [dot.at for dot in dots], dots, diagonal=True)


def _place(x: Axis, y: Axis, point: Point) -> Point:
    return x.place(point[0]), y.place(point[1])


def _line(x: Axis, y: Axis, points: Iterable[Point]) -> list[Point]:
    return list(dict.fromkeys(_place(x, y, point) for point in points))


def _percent_axis(title: str, smallest: float) -> Axis:
    powers = range(min(0, math.floor(math.log10(smallest))), 3)
    return Axis(title, [10.0**power for power in powers], "%", logarithmic=True)


def _round_steps(top: int) -> list[float]:
    power = 10 ** max(0, math.floor(math.log10(top / 7)))
    step = next(power * factor for factor in (1, 2, 5, 10) if 7 * power * factor >= top)
    return list(range(0, top + step, step))
