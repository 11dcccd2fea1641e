"""The `X-Filterd-ID` of a delivery: its time in milliseconds, then 80 random bits, in hex.

IDs sort by time, so history needs no other index, and an ID alone shows whether it has expired.
"""

import os
import re
import time

PATTERN = re.compile(r"[0-9a-f]{32}")


def first_id_at(moment: float) -> str:
    """A bound that sorts before every ID issued at or after `moment`."""
    return f"{max(0, int(moment * 1000)):012x}"


def new_id(moment: float | None = None) -> str:
    return first_id_at(time.time() if moment is None else moment) + os.urandom(10).hex()


def issued_at(delivery_id: str) -> float:
    return int(delivery_id[:12], 16) / 1000
