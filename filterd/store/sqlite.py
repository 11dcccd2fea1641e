"""Connections to a SQLite file, and what its errors mean."""

import os
import sqlite3
from urllib.parse import quote

from sqlalchemy import Engine, create_engine, event

from filterd.errors import FilterdError, Unavailable
from filterd.store.backend import WAIT_SECONDS, Damaged, Missing, Purpose
from filterd.store.files import create_private

_PRAGMAS = {
    "write": """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
        PRAGMA journal_size_limit = 8000000; PRAGMA cache_size = -16000""",
    "read": "PRAGMA query_only = ON",
    "peek": "",
    "draft": "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
}
_MAY_PASS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
}


class Sqlite:
    begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, path: str, create: bool) -> None:
        self.name = path
        if create:
            create_private(path)
        try:
            os.stat(path)
        except FileNotFoundError:
            raise Missing(path) from None

    def engine(self, purpose: Purpose) -> Engine:
        mode = "rw"
        if purpose == "peek":
            # Even a reader makes a write-ahead log, unless it is told that there can be none.
            mode = "ro" if os.path.exists(self.name + "-wal") else "ro&immutable=1"
        uri = f"file://{quote(os.fsencode(os.path.abspath(self.name)))}?mode={mode}"

        def connect() -> sqlite3.Connection:
            # With no isolation level, the module leaves BEGIN to us.
            return sqlite3.connect(
                uri, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )

        overflow = 0 if purpose == "write" else -1
        engine = create_engine(
            "sqlite:///filterd", creator=connect, pool_size=1, max_overflow=overflow
        )

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            connection.executescript(_PRAGMAS[purpose])

        return engine

    def explain(self, error: BaseException) -> FilterdError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
        if code in _MAY_PASS:
            return Unavailable(f"the database {self.name} is unavailable: {error}")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return Damaged(self.name, str(error))
        return FilterdError(f"cannot use the database {self.name}: {error}")
