import secrets
import sys

import click

from filterd.errors import FilterdError
from filterd.web.passwords import hash_password, hash_token

_SHORTEST = 12


@click.command("password")
@click.option("--metrics", is_flag=True, help="Make a token for Prometheus instead.")
def command(metrics: bool) -> None:
    """Print the line for [web] that sets the dashboard's password.

    It asks for the password, or reads one line from a pipe. Only a hash goes in the settings.

    \b
    Examples:
      filterd password
      filterd password --metrics
    """
    if metrics:
        token = secrets.token_urlsafe(32)
        click.echo(f"Give Prometheus this bearer token: {token}", err=True)
        print(f'metrics_token_hash = "{hash_token(token)}"')
        return
    if sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    if len(password) < _SHORTEST:
        raise FilterdError(f"the password is too short: use at least {_SHORTEST} characters")
    print(f'password_hash = "{hash_password(password)}"')
