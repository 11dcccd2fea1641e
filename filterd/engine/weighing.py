"""Turn a message's tokens and their counts into evidence. docs/scoring.md has the formulas."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from filterd.bayes.learner import HAM, SPAM, Floats, Learner, strongest_passage
from filterd.tokens.fields import FIELD_LIMIT, Field
from filterd.tokens.hashing import PAIR, STEM, Tokens

SPAM_LEARNER = Learner(
    smoothing=0.45, length_exponent=0.6, commonness_exponent=0, greatest_surprise=1.8
)
CATEGORY_LEARNER = Learner(
    smoothing=1.5, length_exponent=0.5, commonness_exponent=0.5, greatest_surprise=1.3
)

_HEADER_BONUS = 0.25
_PASSAGE_BONUS = 0.1
_HEADER, _BODY, _ASIDE = range(3)


def _emphasis(pair: float, stem: float, subject: float) -> Floats:
    """By kind of token."""
    emphasis = np.ones((3, FIELD_LIMIT), np.float32)
    emphasis[PAIR], emphasis[STEM] = pair, stem
    emphasis[:, Field.SUBJECT] *= subject
    return emphasis.ravel()


_SPAM_EMPHASIS = _emphasis(pair=0.6, stem=1, subject=1)
_CATEGORY_EMPHASIS = _emphasis(pair=0.5, stem=1, subject=3)
_REGIONS = np.full(3 * FIELD_LIMIT, _HEADER)
_REGIONS[Field.BODY :: FIELD_LIMIT], _REGIONS[Field.ASIDE :: FIELD_LIMIT] = _BODY, _ASIDE


@dataclass(slots=True)
class SpamWeighing:
    evidence: float  # above zero for spam
    _tokens: Tokens
    _weights: Floats
    _factors: tuple[float, float, float]  # by region
    _passage: range
    _passage_factor: float

    def contributions(self) -> NDArray[np.float64]:
        """Each token's share of the evidence."""
        positions, passage = self._tokens.positions, self._passage
        factors = np.take(self._factors, _REGIONS.take(self._tokens.kinds))
        factors[(positions >= passage.start) & (positions < passage.stop)] += self._passage_factor
        return np.asarray(factors * self._weights)


def weigh_spam(tokens: Tokens, counts: Floats) -> SpamWeighing:
    support = SPAM_LEARNER.support(counts)
    weights = support[SPAM] - support[HAM]
    weights *= _SPAM_EMPHASIS.take(tokens.kinds)
    regions = _REGIONS.take(tokens.kinds)
    header, body, aside = np.bincount(regions, weights, 3).tolist()
    header_size, body_size, aside_size = np.bincount(regions, minlength=3).tolist()

    # Text that the reader is not shown can count against a message, and never for it.
    scale = SPAM_LEARNER.scale(header_size + body_size + (aside_size if aside > 0 else 0))
    header_factor = scale + _HEADER_BONUS / math.sqrt(header_size + 10)
    aside_factor = scale if aside > 0 else 0.0

    # Padding dilutes the whole, but not the spam inside it. Position 0 is never in the body.
    by_position = np.bincount(tokens.positions * (regions == _BODY), weights)
    by_position[0] = 0
    start, end, passage = strongest_passage(by_position)
    passage_factor = _PASSAGE_BONUS / math.sqrt(passage) if passage > 0 else 0.0

    evidence = (
        header * header_factor + body * scale + aside * aside_factor + passage * passage_factor
    )
    factors = header_factor, scale, aside_factor
    return SpamWeighing(evidence, tokens, weights, factors, range(start, end), passage_factor)


def weigh_categories(tokens: Tokens, counts: Floats) -> tuple[Floats, Floats]:
    """Each token's support for each category, and its factor. Their product is the scores."""
    factors = _CATEGORY_EMPHASIS.take(tokens.kinds)
    factors *= CATEGORY_LEARNER.scale(len(factors))
    return CATEGORY_LEARNER.support(counts), factors


def allow_for_youth(lessons: dict[str, int]) -> tuple[float, float]:
    """A factor and an offset for the evidence of a model that has seen little of one class.

    To such a model every common word looks like a sign of the class that it has seen more of.
    """
    ham, spam = lessons["ham"], lessons["spam"]
    fewest = min(ham, spam)
    factor = (fewest + 0.3) / (fewest + 0.4) * (ham + spam + 1) / (ham + spam + 12)
    return factor, 2 / (fewest + 1) * (ham - spam) / (ham + spam + 20)
