"""Tokens with their counts and weights, as `explain` and `words` show them."""

from collections.abc import Sequence

from filterd.cli.output import print_table
from filterd.verdict import Clue


def print_clues(clues: Sequence[Clue], *totals: tuple[float, str]) -> None:
    """Each of `totals` is a further row with a weight and its meaning."""
    rows = [("weight", "token", "counts")]
    for clue in clues:
        counts = ", ".join(f"{label} {count:g}" for label, count in clue.counts.items())
        rows.append((f"{clue.weight:+.3f}", clue.token, counts))
    print_table(rows + [(f"{weight:+.3f}", meaning, "") for weight, meaning in totals], "><<")
