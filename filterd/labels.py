"""What a message can be taught as: spam, ham, or the name of a category."""

import re

from filterd.errors import FilterdError

SPAM_LABELS = ("ham", "spam")  # in the order of their columns

_CATEGORY_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")  # it goes into a header as it is


def is_category(label: str) -> bool:
    return label not in SPAM_LABELS


def plain_label(name: str) -> str:
    """Spam and ham may be written in any case."""
    return name.lower() if name.lower() in SPAM_LABELS else name


def check_category(name: str) -> None:
    if not _CATEGORY_NAME.fullmatch(name) or name.lower() in SPAM_LABELS:
        raise FilterdError(
            f"{name!r} cannot name a category: use up to 64 ASCII letters, digits, dots, dashes "
            "and underscores, and neither spam nor ham"
        )
