"""Run by filterd itself, inside the transaction that it passes in."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="filterd_version"
)
context.run_migrations()
