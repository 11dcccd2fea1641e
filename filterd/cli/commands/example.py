import click

from filterd.errors import FilterdError
from filterd.shipped import shipped


@click.command("example")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """Print a configuration file, unit or script that comes with filterd.

    With no NAME, list them.

    \b
    Examples:
      filterd example
      filterd example filterd.toml | sudo tee /etc/filterd/filterd.toml
    """
    files = {
        str(path.relative_to(folder)): path
        for folder in (shipped("config"), shipped("systemd"))
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    if name is None:
        print("\n".join(files))
    elif name in files:
        print(files[name].read_text("utf-8"), end="")
    else:
        raise FilterdError(f"there is no example {name!r}: `filterd example` lists them")
