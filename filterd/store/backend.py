"""What differs between SQLite and PostgreSQL: how to connect, lock and read an error."""

from typing import Literal, Protocol

from sqlalchemy import Engine

from filterd.errors import FilterdError

WAIT_SECONDS = 3

Purpose = Literal["write", "read", "peek", "draft"]


class Backend(Protocol):
    name: str  # fit for a log
    begin_writing: str

    def engine(self, purpose: Purpose) -> Engine: ...

    def explain(self, error: BaseException) -> FilterdError: ...


class Missing(FilterdError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"there is no database at {name}: `filterd train` or `filterd serve` makes one"
        )
        self.name = name


class Damaged(FilterdError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(
            f"{name} is damaged ({cause}): stop filterd, then `filterd restore` a backup"
        )
        self.cause = cause
