"""What a request asks for. A value that makes no sense is a FilterdError that names it."""

import re
from collections.abc import Collection, Mapping

from aiohttp import web

from filterd import ids
from filterd.errors import FilterdError
from filterd.text import printable

_LONGEST_LINE = 200


class Fields:
    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values

    def line(self, name: str) -> str:
        text = self.text(name).strip()
        if len(text) > _LONGEST_LINE:
            raise FilterdError(f"that is too long: the limit is {_LONGEST_LINE} characters")
        return printable(text)

    def choice(self, name: str, choices: Collection[str], default: str = "") -> str:
        chosen = self.line(name) or default
        if chosen not in choices:
            raise FilterdError(f"{name} must be one of: {', '.join(filter(None, choices))}")
        return chosen

    def number(self, name: str) -> int:
        return int(self._matching(name, re.compile(r"[0-9]{1,7}"), "a whole number") or 0)

    def delivery_id(self, name: str) -> str:
        return self._matching(name, ids.PATTERN, "an X-Filterd-ID")

    def text(self, name: str) -> str:
        value = self._values.get(name)
        return value if isinstance(value, str) else ""

    def file(self, name: str) -> bytes:
        value = self._values.get(name)
        return value.file.read() if isinstance(value, web.FileField) else b""

    def _matching(self, name: str, pattern: re.Pattern[str], meaning: str) -> str:
        text = self.line(name)
        if text and not pattern.fullmatch(text):
            raise FilterdError(f"{text} is not {meaning}")
        return text
