"""What the self-check has to say."""

from typing import Literal

import msgspec


class Finding(msgspec.Struct, frozen=True):
    status: Literal["ok", "warning", "failure"]
    topic: str
    text: str
    fix: str = ""


class Topic:
    def __init__(self, name: str) -> None:
        self._name = name

    def ok(self, text: str) -> Finding:
        return Finding("ok", self._name, text)

    def warning(self, text: str, fix: str) -> Finding:
        return Finding("warning", self._name, text, fix)

    def failure(self, text: str, fix: str) -> Finding:
        return Finding("failure", self._name, text, fix)
