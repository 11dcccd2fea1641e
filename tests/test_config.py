import re

import pytest

from filterd.config.loading import load_settings, setting_names
from filterd.errors import ConfigError
from filterd.shipped import shipped


def load(tmp_path, text, **overrides):
    (tmp_path / "filterd.toml").write_bytes(text.encode())
    return load_settings(str(tmp_path / "filterd.toml"), overrides)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (
            "[verdicts]\nspam_treshold = 0.9",
            "verdicts.spam_treshold: did you mean verdicts.spam_threshold?",
        ),
        ('listen = "127.0.0.1:1"', "did you mean smtp.listen?"),
        ("[smpt]", "did you mean smtp?"),
        ("zzz = 1", "unknown setting zzz: remove it"),
        ("[verdicts]\nspam_threshold = 90", "verdicts.spam_threshold: expected `float` <= 1"),
        ("[verdicts]\nham_threshold = 0.9", "set ham_threshold below spam_threshold"),
        ('workers = "two"', "workers: expected `int`, got `str`"),
        ('[smtp]\nrelay = "mx"', "write it like smtp://"),
        ('database = "mysql://x"', "postgresql:// URL"),
        ("workers = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, text, advice):
    with pytest.raises(ConfigError, match=re.escape(advice)):
        load(tmp_path, text)


def test_a_windows_editors_file_reads_the_same(tmp_path):
    assert load(tmp_path, "\ufeffworkers = 2\r\n") == load(tmp_path, "workers = 2\n")


def test_paths_are_relative_to_the_file_and_options_win(tmp_path):
    assert load(tmp_path, 'database = "a.db"').database == str(tmp_path / "a.db")
    assert load(tmp_path, 'database = "a.db"', database="/b.db").database == "/b.db"


def test_the_example_names_every_setting_with_its_default(tmp_path):
    example = (shipped("config") / "filterd.toml").read_text()
    assert load(tmp_path, re.sub(r"(?m)^#(?=\w)", "", example)) == load(tmp_path, "")
    assert {name.rpartition(".")[2] for name in setting_names()} == set(
        re.findall(r"(?m)^#(\w+) =", example)
    )
