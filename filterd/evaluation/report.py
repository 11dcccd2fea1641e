"""Evaluation reports, each one HTML page with no scripts and no outside assets.

Names and subjects come from mail, so the templates escape everything.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from filterd.evaluation import charts
from filterd.evaluation.measures import WARM_UP, ClassMeasures, SpamMeasures, as_arrays

WORST_MISTAKES = 15  # of each class


class Mistake(NamedTuple):
    name: str
    subject: str
    label: str
    probability: float


def spam_report(
    title: str,
    measures: SpamMeasures,
    is_spam: ArrayLike,
    probabilities: ArrayLike,
    names: Sequence[str],
    subject_of: Callable[[int], str],
) -> str:
    """`subject_of` is given a message's index, and is called only for the mistakes listed."""
    spam, scores = as_arrays(is_spam, probabilities)
    wrong = np.flatnonzero(np.where(spam, scores < 0.5, scores > 0.5))
    wrong = wrong[np.argsort(np.where(spam, scores, -scores)[wrong], kind="stable")]
    mistakes = [
        Mistake(names[index], subject_of(index), label, float(scores[index]))
        for label, indices in (("ham", wrong[~spam[wrong]]), ("spam", wrong[spam[wrong]]))
        for index in indices[:WORST_MISTAKES].tolist()
    ]
    settled = WARM_UP if measures.after_warm_up else 0
    return _render(
        "spam.html",
        title=title,
        measures=measures,
        warm_up=WARM_UP,
        learning=charts.learning_chart(spam, scores),
        roc=charts.roc_chart(spam, scores, measures.overall),
        reliability=charts.reliability_chart(spam[settled:], scores[settled:]),
        mistakes=mistakes,
        wrong=len(wrong),
    )


def class_report(title: str, measures: ClassMeasures) -> str:
    return _render("classes.html", title=title, measures=measures)


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("filterd.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    return environment.get_template(template).render(values)


def _figure(value: float | None, style: str = ",", unit: str = "") -> str:
    return "–" if value is None else f"{value:{style}}{unit}"
