"""What filterd says about a message."""

from typing import Literal

import msgspec

Kind = Literal["spam", "ham", "unsure", "unscored"]


class Verdict(msgspec.Struct, frozen=True):
    verdict: Kind
    probability: float | None = None
    category: str | None = None
    category_probability: float | None = None


UNSCORED = Verdict("unscored")
