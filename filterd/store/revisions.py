"""Which schema a database has, and Alembic's steps from one to the next."""

from sqlalchemy import Connection, inspect, text

from filterd.errors import FilterdError
from filterd.shipped import shipped
from filterd.store import schema

VERSION_TABLE = "filterd_version"


def read_revision(connection: Connection, name: str) -> str | None:
    """None for an empty database. Refuses another program's, and a newer release's."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    revision: str | None = None
    if VERSION_TABLE in tables:
        revision = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision is None:
        raise FilterdError(f"{name} holds another program's tables, not filterd's")
    if revision > schema.REVISION:
        raise FilterdError(f"{name} was written by a newer filterd: upgrade this one to open it")
    return revision


def upgrade(connection: Connection, revision: str = "head") -> None:
    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise FilterdError(f"cannot migrate the database: {error}") from error
