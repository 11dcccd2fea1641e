"""Bring a database to this release's schema, after a backup. If that fails, it is as it was."""

import logging

from filterd.store import schema
from filterd.store.backup import keep_copy
from filterd.store.database import Database
from filterd.store.revisions import read_revision, upgrade

log = logging.getLogger("filterd")


def migrate(database: Database) -> None:
    with database.peeking() as connection:
        if read_revision(connection, database.name) == schema.REVISION:
            return
    with database.writing() as connection:
        revision = read_revision(connection, database.name)  # another host may have been first
        if revision not in (None, schema.REVISION):
            kept = keep_copy(database, connection, f"schema-{revision}")
            log.warning("migrating %s; the model as it was is in %s", database.name, kept)
        upgrade(connection)
