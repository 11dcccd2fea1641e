import numpy as np
import pytest
from sklearn import metrics

from filterd.evaluation.measures import ClassScore, class_measures, spam_measures


def noisy_scores(size, decimals):
    generator = np.random.default_rng(1)
    spam = generator.random(size) < 0.4
    return spam, (1 / (1 + np.exp(generator.normal(1 - 2 * spam)))).round(decimals)


@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_ranking_error_agrees_with_scikit_learn_ties_included(decimals):
    spam, scores = noisy_scores(500, decimals)
    expected = 100 * (1 - metrics.roc_auc_score(spam, scores))
    assert spam_measures(spam, scores, 0.1, 0.9).one_minus_roca_percent == pytest.approx(expected)


def test_the_interval_is_repeatable_and_as_wide_as_theory_says():
    spam, scores = noisy_scores(1000, 12)
    wrong = 100 * (scores[spam][:, None] < scores[~spam])
    deviation = np.sqrt(sum(wrong.mean(axis).var() / len(wrong.mean(axis)) for axis in (0, 1)))
    measures = spam_measures(spam, scores, 0.1, 0.9)
    low, high = measures.one_minus_roca_interval
    assert low < wrong.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * deviation, rel=0.15)
    assert measures == spam_measures(spam, scores, 0.1, 0.9)


def test_a_probability_on_a_threshold_is_not_unsure():
    outcomes = spam_measures([0, 0, 0, 0, 1, 1], [0.0, 0.1, 0.5, 0.9, 0.5, 1.0], 0.1, 0.9).overall
    assert (outcomes.ham_flagged, outcomes.spam_missed, outcomes.unsure) == (1, 1, 2)
    assert (outcomes.ham_flagged_percent, outcomes.spam_missed_percent) == (25, 50)
    assert outcomes.calibration_error == pytest.approx((0.1 + 0.9) / 6)


def test_one_ham_in_a_thousand_may_be_lost():
    scores = [0.1] * 998 + [0.6, 0.99] + [0.5, 0.6, 0.7, 1.0]
    measures = spam_measures([False] * 1000 + [True] * 4, scores, 0.1, 0.9)
    assert measures.spam_missed_percent_at_low_loss == 50
    late = measures.after_warm_up
    assert (late.ham, late.spam, late.spam_missed, late.ham_flagged_percent) == (0, 4, 3, None)


@pytest.mark.parametrize("size", [0, 3])
def test_what_one_class_cannot_show_is_none(size):
    measures = spam_measures([False] * size, [0.2] * size, 0.1, 0.9)
    assert measures.one_minus_roca_percent is measures.one_minus_roca_interval is None
    assert measures.overall.spam_missed_percent is measures.after_warm_up is None


@pytest.mark.parametrize("scores", [[0.5], [0.5, float("nan")], [0.5, 2]])
def test_scores_that_are_no_probabilities_are_refused(scores):
    with pytest.raises(ValueError, match="one probability"):
        spam_measures([True, False], scores, 0.1, 0.9)


def test_class_measures():
    measures = class_measures("aaabc", "aabbd")
    assert measures.accuracy == 0.6
    assert measures.confusion == metrics.confusion_matrix([*"aaabc"], [*"aabbd"]).tolist()
    assert measures.classes == {
        "a": ClassScore(1, 2 / 3, 0.8, 3),
        "b": ClassScore(0.5, 1, 2 / 3, 1),
        "c": ClassScore(None, 0, 0, 1),
        "d": ClassScore(0, None, 0, 0),
    }
