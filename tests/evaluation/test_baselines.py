import base64
import zlib

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

from filterd.errors import FilterdError
from filterd.evaluation.baselines import MODELS, predict, text_of

TRAIN = [
    ("offers", "Cheap cheap CHEAP watches, a 50% discount at the café!"),
    ("offers", "Don't miss it: discount_code 7 ends today"),
    ("work", "The meeting is today; the agenda follows"),
    ("work", "Minutes of the meeting — Größe, naïve résumé"),
    ("work", ""),
    ("family", "Dinner at the café today?"),
]
TEST = ["cheap cheap meeting", "CAFÉ größe unheard", "discount_code, don't", "wholly novel", ""]


@pytest.mark.parametrize("buckets", [None, 7, 1000])
@pytest.mark.parametrize("alpha", [1.0, 0.05])
@pytest.mark.parametrize("model", MODELS)
def test_posteriors_are_scikit_learns(model, alpha, buckets):
    labels, texts = zip(*TRAIN, strict=True)
    counter = CountVectorizer(binary=model == "set")
    if buckets:
        words = counter.build_analyzer()
        counter.set_params(
            analyzer=lambda text: [zlib.crc32(word.encode()) % buckets for word in words(text)],
            vocabulary=range(buckets),
            lowercase=False,
        )
    known, unknown = counter.fit_transform(texts), counter.transform(TEST)
    if model == "tfidf":
        weights = TfidfTransformer().fit(known)
        known, unknown = weights.transform(known), weights.transform(unknown)
    reference = MultinomialNB(alpha=alpha).fit(known, labels)
    prediction = predict(TRAIN, TEST, model, alpha, buckets)
    assert prediction.classes == list(reference.classes_)
    np.testing.assert_allclose(prediction.posteriors, reference.predict_proba(unknown))
    assert prediction.labels == list(reference.predict(unknown))


def test_chinese_is_cut_into_words():
    train = [("spam", "本公司代开各种发票"), ("ham", "我们明天下午开会")]
    assert predict(train, ["需要发票吗", "明天见"], "count").labels == ["spam", "ham"]


@pytest.mark.parametrize("buckets", [None, 2**32])
@pytest.mark.parametrize("model", MODELS)
def test_with_no_words_the_priors_decide(model, buckets):
    prediction = predict([("a", ""), ("b", ""), ("b", "")], ["!"], model, hash_features=buckets)
    np.testing.assert_allclose(prediction.posteriors, [[1 / 3, 2 / 3]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"alpha": 0}, "alpha"),
        ({"hash_features": 0}, "hashed features"),
        ({"model": "bag"}, "choose from set"),
        ({"train": []}, "no mail"),
    ],
)
def test_impossible_settings_are_refused(change, cause):
    with pytest.raises(FilterdError, match=cause):
        predict(**{"train": TRAIN, "test": TEST, "model": "count"} | change)


def test_text_is_decoded():
    raw = (
        b"Subject: =?utf-8?q?caf=C3=A9?=\nContent-Type: text/html; charset=gb2312\n"
        b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode("<b>发</b>票".encode("gbk"))
    )
    assert "café" in text_of(raw)
    assert "发票" in text_of(raw)
    assert text_of("明天下午三点开会".encode("gbk")) == "明天下午三点开会"
