"""Connections and transactions.

One connection writes, and any number read. A failure that may pass (a lock, a full disk, a server
that is away) is `Unavailable`; any other is a `FilterdError`. Either way nothing was changed,
unless a server's connection was lost during the commit itself.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, Executable, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.sql.compiler import SQLCompiler

from filterd.errors import ConfigError, FilterdError, Unavailable
from filterd.store.files import create_private

WAIT_SECONDS = 3
_WRITER_LOCK = 0x66696C74  # any number, as long as every host uses the same


class Database:
    def __init__(self, location: str) -> None:
        """`location` is a SQLite file, made if it is missing, or a PostgreSQL URL."""
        self.location = location
        self.is_shared = "://" in location
        self.name = describe(location)
        if not self.is_shared:
            create_private(location)
        connect = _postgresql if self.is_shared else _sqlite
        self._writer, self._readers = connect(location, True), connect(location, False)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that no other writer, on any host, overlaps."""
        with self._explained(), self._writer.begin() as connection:
            if self.is_shared:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
            else:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent snapshot."""
        with self._explained(), self._readers.begin() as connection:
            if not self.is_shared:
                connection.exec_driver_sql("BEGIN")
            yield connection

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = str(error.orig).strip().splitlines()[0]
            if isinstance(error, OperationalError | InterfaceError):
                raise Unavailable(f"the database {self.name} is unavailable: {cause}") from error
            raise FilterdError(f"cannot use the database {self.name}: {cause}") from error


def describe(location: str) -> str:
    """Fit for a log: without the password."""
    if "://" not in location:
        return location
    try:
        return make_url(location).difference_update_query(["password"]).render_as_string()
    except (ArgumentError, ValueError):
        raise ConfigError("database: write the URL as postgresql://USER@HOST:PORT/NAME") from None


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


def execute_rows(
    connection: Connection, statement: Executable, rows: Sequence[tuple[Any, ...]]
) -> None:
    """Many rows, in the order of the statement's parameters, with no Python work for each."""
    if rows:
        compiled = statement.compile(connection)  # type: ignore[attr-defined]
        assert isinstance(compiled, SQLCompiler)
        connection.exec_driver_sql(str(compiled), rows)


def _sqlite(path: str, writes: bool) -> Engine:
    def connect() -> sqlite3.Connection:
        # With no isolation level, the module leaves BEGIN to us.
        return sqlite3.connect(path, WAIT_SECONDS, isolation_level=None, check_same_thread=False)

    engine = create_engine(
        "sqlite:///filterd", creator=connect, pool_size=1, max_overflow=0 if writes else -1
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
            PRAGMA journal_size_limit = 8000000; PRAGMA cache_size = -8000"""
            if writes
            else "PRAGMA query_only = ON"
        )

    return engine


def _postgresql(url: str, writes: bool) -> Engine:
    try:
        return create_engine(
            make_url(url).set(drivername="postgresql+psycopg"),
            paramstyle="format",
            isolation_level="READ COMMITTED" if writes else "REPEATABLE READ",
            pool_size=1,
            max_overflow=0 if writes else -1,
            pool_pre_ping=True,
            connect_args={
                "connect_timeout": WAIT_SECONDS,
                "tcp_user_timeout": 10_000,
                "keepalives_idle": 10,
                "options": "-c lock_timeout=20s -c idle_in_transaction_session_timeout=300s",
            },
        )
    except ImportError:
        raise FilterdError(
            "PostgreSQL needs filterd installed with its [postgresql] extra"
        ) from None
