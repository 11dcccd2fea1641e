from html.parser import HTMLParser

import numpy as np
import pytest

from filterd.evaluation.charts import learning_chart, reliability_chart, roc_chart
from filterd.evaluation.measures import as_arrays, class_measures, spam_measures
from filterd.evaluation.report import WORST_MISTAKES, class_report, spam_report

HOSTILE = '"><script src="x"></script><img src=x>'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data.strip())


def spam_page(spam, scores, subject_of=str):
    measures = spam_measures(spam, scores, 0.1, 0.9)
    names = [f"mail/{index}" for index in range(len(spam))]
    return Page(spam_report("corpus", measures, spam, scores, names, subject_of))


def test_mistakes_are_listed_ham_first_and_worst_first():
    page = spam_page([1, 0, 0, 1, 1, 0], [0.3, 0.6, 0.99, 0.01, 0.9, 0.2])
    names = [text for text in page.texts if text.startswith("mail/")]
    assert names == ["mail/2", "mail/1", "mail/3", "mail/0"]
    assert page.tags.count("svg") == 3


def test_only_listed_mistakes_are_read_again():
    generator, asked = np.random.default_rng(1), []
    spam, scores = generator.random(3000) < 0.5, generator.random(3000)
    page = spam_page(spam, scores, lambda index: asked.append(index) or "")
    assert len(asked) == 2 * WORST_MISTAKES
    assert "After the first 1,000" in page.texts


@pytest.mark.parametrize(
    ("spam", "scores", "charts"), [([], [], 0), ([1], [1.0], 1), ([0, 1], [0.0, 1.0], 3)]
)
def test_only_what_can_be_drawn_is_drawn(spam, scores, charts):
    assert spam_page(spam, scores).tags.count("svg") == charts


def test_the_charts_put_figures_where_their_axes_say():
    spam, scores = as_arrays([0] * 9 + [1] * 9 + [0, 1], [0.0] * 9 + [1.0] * 9 + [1.0, 0.0])
    roc = roc_chart(spam, scores, spam_measures(spam, scores, 0.1, 0.9).overall)
    assert roc.x.ticks == roc.y.ticks == [1, 10, 100]
    assert roc.line == [(1, 0), (0.5, 0.5), (0, 1)]
    assert roc.dots[0].at == (0.5, 0.5)
    assert reliability_chart(spam, scores).line == [(0, 0.1), (1, 0.9)]
    learning = learning_chart(spam, scores)
    assert (learning.line[0], learning.line[-1]) == ((0.5, 0), (1, 0.5))


def test_the_class_report_has_the_table_and_the_matrix():
    texts = Page(class_report("corpus", class_measures("aaaaab", "aaabbc"))).texts
    cells = " ".join(filter(None, texts))
    assert "Accuracy 50.00%" in cells
    assert "a 5 1.000 0.600 0.750" in cells
    assert cells.endswith("a b c a 3 2 b 1 c")


def test_text_from_mail_stays_text():
    for page in (
        spam_page([0, 1], [0.9, 0.1], lambda _: HOSTILE),
        Page(class_report(HOSTILE, class_measures([HOSTILE], [HOSTILE]))),
    ):
        assert HOSTILE in page.texts
        assert not {"script", "img", "link"} & set(page.tags)
        assert not {"src", "href"} & page.attributes
