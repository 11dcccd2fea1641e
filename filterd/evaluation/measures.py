"""Measures of a filter's accuracy, as the TREC spam track defined them, and of any classifier's.

A figure that the sample cannot give, such as ham flagged where there is no ham, is None.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

WARM_UP = 1000  # messages that a filter starting from nothing is allowed for learning
CALIBRATION_BINS = 10
_RESAMPLES = 1000

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


class Outcomes(msgspec.Struct, frozen=True):
    """What the thresholds make of the probabilities. Unsure spam counts as missed."""

    ham: int
    spam: int
    ham_flagged: int
    spam_missed: int
    unsure: int
    ham_flagged_percent: float | None
    spam_missed_percent: float | None
    unsure_percent: float | None
    calibration_error: float | None


class SpamMeasures(msgspec.Struct, frozen=True):
    messages: int
    ham_threshold: float
    spam_threshold: float
    one_minus_roca_percent: float | None
    one_minus_roca_interval: tuple[float, float] | None  # 95%
    spam_missed_percent_at_low_loss: float | None  # where 0.1% of ham is lost
    overall: Outcomes
    after_warm_up: Outcomes | None


class ClassScore(msgspec.Struct, frozen=True):
    precision: float | None
    recall: float | None
    f1: float
    support: int


class ClassMeasures(msgspec.Struct, frozen=True):
    messages: int
    accuracy: float | None
    classes: dict[str, ClassScore]
    confusion: list[list[int]]  # a row for each true class, a column for each predicted one


class Bin(NamedTuple):
    messages: int
    mean_probability: float
    spam_share: float


def spam_measures(
    is_spam: ArrayLike, probabilities: ArrayLike, ham_threshold: float, spam_threshold: float
) -> SpamMeasures:
    """The messages are in the order in which they were scored."""
    spam, scores = as_arrays(is_spam, probabilities)
    ranked = bool(spam.any() and not spam.all())
    late = spam[WARM_UP:], scores[WARM_UP:]
    return SpamMeasures(
        messages=len(spam),
        ham_threshold=ham_threshold,
        spam_threshold=spam_threshold,
        one_minus_roca_percent=one_minus_roca(spam, scores),
        one_minus_roca_interval=_interval(*_runs(spam, scores)) if ranked else None,
        spam_missed_percent_at_low_loss=_missed_at_low_loss(spam, scores) if ranked else None,
        overall=_outcomes(spam, scores, ham_threshold, spam_threshold),
        after_warm_up=_outcomes(*late, ham_threshold, spam_threshold) if late[0].size else None,
    )


def class_measures(truth: Sequence[str], predicted: Sequence[str]) -> ClassMeasures:
    numbers = {name: number for number, name in enumerate(sorted({*truth, *predicted}))}
    confusion = [[0] * len(numbers) for _ in numbers]
    for actual, guess in zip(truth, predicted, strict=True):
        confusion[numbers[actual]][numbers[guess]] += 1
    classes = {}
    for name, number in numbers.items():
        right, support = confusion[number][number], sum(confusion[number])
        chosen = sum(row[number] for row in confusion)
        f1 = 2 * right / (support + chosen)
        classes[name] = ClassScore(_ratio(right, chosen), _ratio(right, support), f1, support)
    accuracy = _ratio(sum(row[number] for number, row in enumerate(confusion)), len(truth))
    return ClassMeasures(len(truth), accuracy, classes, confusion)


def as_arrays(is_spam: ArrayLike, probabilities: ArrayLike) -> tuple[Flags, Floats]:
    spam, scores = np.asarray(is_spam, np.bool_), np.asarray(probabilities, np.float64)
    if spam.shape != scores.shape or not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError("each message needs one probability, from 0 to 1")
    return spam, scores


def one_minus_roca(spam: Flags, scores: Floats) -> float | None:
    """The percentage of pairs of a spam and a ham that are ranked wrongly. A tie is half wrong."""
    return _misranked(*_runs(spam, scores)) if spam.any() and not spam.all() else None


def roc_curve(spam: Flags, scores: Floats) -> tuple[Floats, Floats]:
    """Percentages of ham flagged and of spam missed as the threshold rises. Needs both classes."""
    hams, spams = (np.append(0, counts.cumsum()) for counts in _runs(spam, scores))
    return 100 * (1 - hams / hams[-1]), 100 * (spams / spams[-1])


def calibration_bins(spam: Flags, scores: Floats) -> list[Bin]:
    """Those of the equal spans of probability that hold any message."""
    numbers = np.minimum(scores * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
    return [
        Bin(int(inside.sum()), float(scores[inside].mean()), float(spam[inside].mean()))
        for inside in (numbers == number for number in np.unique(numbers))
    ]


def _runs(spam: Flags, scores: Floats) -> tuple[Counts, Counts]:
    """Ham and spam counts by rising score, with neighbours of one class merged.

    Ranking depends on nothing else, and a good filter leaves few runs, so resampling is cheap.
    """
    levels, level = np.unique(scores, return_inverse=True)
    hams = np.bincount(level[~spam], minlength=len(levels))
    spams = np.bincount(level[spam], minlength=len(levels))
    kind = np.sign(spams) - np.sign(hams)
    starts = np.flatnonzero(np.append(True, (kind[1:] != kind[:-1]) | (kind[1:] == 0)))
    return np.add.reduceat(hams, starts), np.add.reduceat(spams, starts)


def _misranked(hams: Counts, spams: Counts) -> float:
    spams_below = spams.cumsum() - spams / 2
    return float(100 * (hams * spams_below).sum() / hams.sum() / spams.sum())


def _interval(hams: Counts, spams: Counts) -> tuple[float, float]:
    """A percentile bootstrap, each class resampled by itself."""
    generator = np.random.default_rng(0)

    def resample(counts: Counts) -> Counts:
        return generator.multinomial(counts.sum(), counts / counts.sum())

    errors = [_misranked(resample(hams), resample(spams)) for _ in range(_RESAMPLES)]
    low, high = np.percentile(errors, [2.5, 97.5])
    return float(low), float(high)


def _missed_at_low_loss(spam: Flags, scores: Floats) -> float:
    hams = np.sort(scores[~spam])
    highest_kept = hams[-1 - len(hams) // 1000]
    return float(100 * (scores[spam] <= highest_kept).mean())


def _outcomes(spam: Flags, scores: Floats, ham_threshold: float, spam_threshold: float) -> Outcomes:
    flagged = scores >= spam_threshold
    hams, spams = int((~spam).sum()), int(spam.sum())
    lost, missed = int((flagged & ~spam).sum()), int((~flagged & spam).sum())
    unsure = int((~flagged & (scores > ham_threshold)).sum())
    gap = sum(size * abs(mean - share) for size, mean, share in calibration_bins(spam, scores))
    return Outcomes(
        ham=hams,
        spam=spams,
        ham_flagged=lost,
        spam_missed=missed,
        unsure=unsure,
        ham_flagged_percent=_ratio(100 * lost, hams),
        spam_missed_percent=_ratio(100 * missed, spams),
        unsure_percent=_ratio(100 * unsure, len(spam)),
        calibration_error=_ratio(gap, len(spam)),
    )


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
