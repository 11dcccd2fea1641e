"""What the web server knows of the daemon that it runs in."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from filterd.control.service import Service

_THREADS = 4
_NICENESS = 5  # behind mail, but not so far that a busy host cannot be looked at

Result = TypeVar("Result")


@dataclass
class Daemon:
    service: Callable[[], Service]  # raises Unavailable until the database is open
    problem: Callable[[], str]
    working: Callable[[], int]
    threads: ThreadPoolExecutor = field(
        default_factory=lambda: ThreadPoolExecutor(_THREADS, initializer=lambda: os.nice(_NICENESS))
    )

    async def in_thread(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """For all that blocks or computes. On Linux, niceness belongs to the thread."""
        return await asyncio.wrap_future(self.threads.submit(work, *arguments))

    def troubles(self) -> list[str]:
        idle = "" if self.working() else "no mail worker is running"
        return [trouble for trouble in (self.problem(), idle) if trouble]
