"""The `filterd` command. A subcommand's module is imported only when it runs."""

import importlib
import io
import os
import sys
from typing import Any

import click

from filterd.errors import FilterdError
from filterd.text import printable

_COMMANDS = os.path.join(os.path.dirname(__file__), "commands")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (name.removesuffix(".py") for name in os.listdir(_COMMANDS))
        return sorted(name for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.commands.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            failure = FilterdError(
                f"{error.filename}: {error.strerror}" if error.filename else error
            )
        except FilterdError as error:
            failure = error
        click.echo(f"filterd: {printable(str(failure))}", err=True)
        raise click.exceptions.Exit(failure.exit_code)


@click.group("filterd", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="filterd")
def filterd() -> None:
    """A spam-filtering SMTP proxy that learns from each correction at once.

    Start with `filterd demo`. Each command's --help has examples.
    """


def main() -> None:
    # No array here is large enough for threads to pay, and idle ones burn CPU.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    filterd(prog_name="filterd")
