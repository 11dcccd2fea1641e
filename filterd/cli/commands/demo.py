import click


@click.command("demo")
@click.option("--wait", is_flag=True, help="Stay up afterwards, for mail of your own.")
def command(wait: bool) -> None:
    """Watch filterd tag a message, take a correction, and tag it again.

    This runs the real daemon on a scratch database, with a mailbox behind it. Nothing leaves this
    machine, and nothing is kept.

    \b
    Examples:
      filterd demo
      filterd demo --wait
    """
    from filterd.cli.demonstration import demonstrate

    demonstrate(wait)
