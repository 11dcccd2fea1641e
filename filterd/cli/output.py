"""Print results. Text from mail stays text: nothing in it can steer the terminal."""

import time
import unicodedata
from collections.abc import Sequence

import msgspec

from filterd.text import printable


def print_json(value: object) -> None:
    import json  # escapes all but ASCII, so the output is valid in any locale

    print(json.dumps(msgspec.to_builtins(value)))


def print_table(rows: Sequence[Sequence[object]], align: str) -> None:
    """`align` has `<` or `>` for each column."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - _width(cell))
            if side == "<"
            else " " * (width - _width(cell)) + cell
            for cell, width, side in zip(row, widths, align, strict=True)
        )
        print("  ".join(padded).rstrip())


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def listed(numbers: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in numbers.items())


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(each) in "WF" for each in text)
