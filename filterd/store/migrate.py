"""Bring a database to this release's schema, or refuse it untouched."""

from sqlalchemy import Connection, inspect, text

from filterd.errors import FilterdError
from filterd.shipped import shipped
from filterd.store.database import Database
from filterd.store.schema import REVISION


def migrate(database: Database) -> None:
    with database.reading() as connection:
        revision = read_revision(connection, database.name)
    if revision == REVISION:
        return
    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
    with database.writing() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def read_revision(connection: Connection, name: str) -> str | None:
    """None for an empty database."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    if "filterd_version" not in tables:
        raise FilterdError(f"{name} holds another program's tables, not filterd's")
    revision: str = connection.execute(text("SELECT version_num FROM filterd_version")).scalar_one()
    if revision > REVISION:
        raise FilterdError(f"{name} was written by a newer filterd: upgrade this one to open it")
    return revision
