import os
import stat
from contextlib import closing, suppress
from pathlib import Path

import click

from filterd.cli.options import with_settings
from filterd.config.settings import Settings
from filterd.errors import FilterdError
from filterd.store.files import stem_for, time_stamp
from filterd.text import printable

_DATED = "filterd-????????T??????.???Z.db"


@click.command("backup")
@click.argument("file", metavar="FILE|FOLDER", type=click.Path(readable=False))
@click.option(
    "--keep",
    metavar="N",
    type=click.IntRange(1),
    help="In a FOLDER, delete all but the newest N dated backups.",
)
@with_settings
def command(settings: Settings, file: str, keep: int | None) -> None:
    """Write what was learned to one private file, while mail flows.

    The file is a SQLite filterd database with the counts, lessons, undo and personal layers, and
    without the history of recent mail. In a FOLDER, it is named by the time.

    \b
    Examples:
      filterd backup /var/backups/filterd.db
      filterd backup /var/lib/filterd-backups --keep 7
    """
    if file in ("", "-"):
        raise click.UsageError("name a file or a folder")
    if keep or file.endswith("/") or os.path.isdir(file):
        file = os.path.join(file, f"filterd-{time_stamp()}.db")
    _refuse_unless_replaceable(file, settings.database)

    from filterd.store.backup import write_backup
    from filterd.store.database import Database
    from filterd.store.revisions import read_revision

    # A reader needs no lock and no daemon.
    with closing(Database(settings.database, create=False)) as database:
        with database.peeking() as connection:
            read_revision(connection, database.name)
        with database.reading() as connection:
            write_backup(database, connection, file)
    print(f"Wrote {printable(file)} ({os.path.getsize(file) / 1e6:,.1f} MB).")
    if keep:
        _thin_out(Path(file), keep)


def _refuse_unless_replaceable(file: str, database: str) -> None:
    endings = "", "-wal", "-shm", "-journal", ".lock", ".sock"
    if os.path.realpath(file) in (os.path.realpath(stem_for(database) + each) for each in endings):
        raise FilterdError(f"{file} is the database itself, or part of it: choose another name")
    if os.path.exists(file + "-wal"):
        raise FilterdError(f"{file} is a database in use: choose another name")
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(os.lstat(file).st_mode):
            raise FilterdError(f"{file} is not a plain file: choose another name")


def _thin_out(newest: Path, keep: int) -> None:
    """Also removes what a backup that was killed left behind."""
    others = sorted(set(newest.parent.glob(_DATED)) - {newest}, reverse=True)
    unfinished = [each for each in newest.parent.glob(_DATED + ".partial-*") if each < newest]
    for path in others[keep - 1 :] + unfinished:
        path.unlink(missing_ok=True)
