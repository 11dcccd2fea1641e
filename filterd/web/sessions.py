"""Who is logged in, and who has tried too often. In memory, so a restart logs everyone out."""

import secrets
import time
from collections import deque
from typing import NamedTuple

from filterd.web.passwords import hash_token

SESSION_SECONDS = 12 * 3600
THROTTLE_SECONDS = 60
MOST_SESSIONS = 100
TRIES_FROM_ONE_CLIENT = 5
TRIES_FROM_ALL = 30


class Session(NamedTuple):
    form_token: str  # every form sends it back, which a page from elsewhere cannot
    ends_at: float


class Sessions:
    def __init__(self) -> None:
        self._by_hash: dict[str, Session] = {}

    def start(self) -> str:
        """Returns the value for the cookie."""
        if len(self._by_hash) >= MOST_SESSIONS:
            del self._by_hash[next(iter(self._by_hash))]
        cookie = secrets.token_urlsafe(32)
        session = Session(secrets.token_urlsafe(32), time.time() + SESSION_SECONDS)
        self._by_hash[hash_token(cookie)] = session
        return cookie

    def find(self, cookie: str) -> Session | None:
        session = self._by_hash.get(hash_token(cookie))
        return session if session and time.time() < session.ends_at else None

    def end(self, cookie: str) -> None:
        self._by_hash.pop(hash_token(cookie), None)


class Throttle:
    """A try counts from before its password is checked, so that many at once gain nothing."""

    def __init__(self) -> None:
        self._tries: deque[tuple[float, str]] = deque()

    def admits(self, client: str) -> bool:
        now = time.monotonic()
        while self._tries and self._tries[0][0] <= now - THROTTLE_SECONDS:
            self._tries.popleft()
        own = sum(each == client for _, each in self._tries)
        if own >= TRIES_FROM_ONE_CLIENT or len(self._tries) >= TRIES_FROM_ALL:
            return False
        self._tries.append((now, client))
        return True

    def forgive(self, client: str) -> None:
        self._tries = deque(each for each in self._tries if each[1] != client)
