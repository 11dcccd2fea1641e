from collections import Counter

import pytest

from filterd.errors import FilterdError
from filterd.evaluation.corpora import read_corpus, split


def corpus(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder)


def listed(folder, on_error=pytest.fail):
    return [
        (label, mail.read().split()[-1].decode()) for label, mail in read_corpus(folder, on_error)
    ]


def dated(day, word):
    return f"Date: {day} Jan 2024 10:00:00 +0000\n\n{word}"


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_gives_the_order(tmp_path, codec):
    corpus(tmp_path, {"data/é b": dated(2, "late"), "full/data/1": dated(1, "early")})
    index = "Spam ../data/é b \r\n\r\nham\tdata\\1"
    (tmp_path / "full/index").write_bytes(index.encode(codec))
    assert listed(str(tmp_path / "full")) == [("spam", "late"), ("ham", "early")]


def test_a_malformed_index_line_is_refused_by_number(tmp_path):
    with pytest.raises(FilterdError, match=r"index, line 3: expected .*'data/2'"):
        listed(corpus(tmp_path, {"index": "ham a\n\ndata/2\n", "a": "text"}))


def test_a_listed_message_is_never_dropped_in_silence(tmp_path):
    errors = []
    folder = corpus(tmp_path, {"index": "spam gone\nham a\nham empty\n", "a": "text", "empty": ""})
    assert listed(folder, errors.append) == [("ham", "text")]
    assert errors == [
        f"{folder}/index, line 1: {folder}/gone: No such file or directory",
        f"{folder}/index, line 3: {folder}/empty: empty, so there is no mail to read",
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "No such file"),
        ({"a.eml": "text"}, "no labelled mail"),
        ({"cur/1": "a"}, "one Maildir"),
    ],
)
def test_what_is_no_corpus_is_refused(tmp_path, files, cause):
    with pytest.raises(FilterdError, match=cause):
        listed(corpus(tmp_path / "corpus", files))


def test_class_folders_are_merged_by_arrival(tmp_path):
    files = {"ham/1": dated(3, "c"), "ham/2": dated(1, "a"), "spam/cur/1": dated(2, "b")}
    folder = corpus(tmp_path, files | {"README": "about", "__MACOSX/x": "litter"})
    assert listed(folder) == [("ham", "a"), ("spam", "b"), ("ham", "c")]


@pytest.mark.parametrize("text", [str, lambda word: dated(1, word)], ids=["no date", "one date"])
def test_mail_that_dates_cannot_order_is_spread_in_proportion(tmp_path, text):
    files = {f"{name[0]}/{name}": text(name) for name in ("h1", "h2", "h3", "h10", "s1", "s2")}
    order = [word for _, word in listed(corpus(tmp_path, files))]
    assert order == ["h1", "s1", "h2", "h3", "s2", "h10"]


def test_undated_mail_is_spread_among_the_dated(tmp_path):
    folder = corpus(tmp_path, {"ham/1": dated(2, "c"), "ham/2": dated(1, "a"), "spam/1": "b"})
    assert [word for _, word in listed(folder)] == ["a", "b", "c"]


def test_a_split_is_seeded_stratified_and_keeps_the_order(tmp_path):
    sizes = {"many": 20, "some": 10, "two": 2, "one": 1}
    files = {f"{label}/{number}": "text" for label in sizes for number in range(sizes[label])}
    examples = read_corpus(corpus(tmp_path, files), pytest.fail)
    train, test = split(examples, 0.2, 1)
    assert Counter(label for label, _ in test) == {"many": 4, "some": 2, "two": 1}
    assert train == [example for example in examples if example not in test]
    assert split(examples, 0.2, 1) == (train, test) != split(examples, 0.2, 2)
    with pytest.raises(FilterdError, match="between 0 and 1"):
        split(examples, 20, 1)
    with pytest.raises(FilterdError, match="too little mail"):
        split(examples[:1], 0.2, 1)
