"""Every setting, with its default. config/filterd.toml and docs/settings.md describe them."""

from typing import Annotated

import msgspec
from msgspec import Meta, field

from filterd.config.smtp import Smtp
from filterd.config.web import Web

Probability = Annotated[float, Meta(ge=0, le=1)]
Days = Annotated[float, Meta(ge=0, le=3650)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Verdicts(Section, frozen=True):
    spam_threshold: Probability = 0.8
    ham_threshold: Probability = 0.3
    category_threshold: Probability = 0.6

    def __post_init__(self) -> None:
        if self.ham_threshold >= self.spam_threshold:
            raise ValueError("set ham_threshold below spam_threshold")


class Learning(Section, frozen=True):
    user_daily_influence: Annotated[float, Meta(ge=0)] = 0.6
    learn_from_silence: bool = True
    silence_days: Days = 3.0
    max_tokens: Annotated[int, Meta(ge=1000)] = 2_000_000
    max_undoable_lessons: Annotated[int, Meta(ge=10)] = 50_000


class History(Section, frozen=True):
    days: Days = 14.0
    max_megabytes: Annotated[float, Meta(gt=0)] = 1000.0


class Users(Section, frozen=True):
    default_domain: Annotated[str, Meta(pattern=r"^[^@\s]*$")] = ""
    aliases: dict[str, str] = field(default_factory=dict)


class Settings(Section, frozen=True):
    database: str = ""
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    spool: str = ""
    smtp: Smtp = field(default_factory=Smtp)
    verdicts: Verdicts = field(default_factory=Verdicts)
    learning: Learning = field(default_factory=Learning)
    history: History = field(default_factory=History)
    users: Users = field(default_factory=Users)
    web: Web = field(default_factory=Web)
