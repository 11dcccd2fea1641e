"""The real `filterd` command and daemon, as child processes on a database of their own."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.smtp import PATIENCE, Dialogue, wait_until

FILTERD = [sys.executable, "-m", "filterd"]


def toml(settings):
    """A dictionary value becomes a section."""
    plain = [
        f"{json.dumps(key)} = {json.dumps(value)}\n"
        for key, value in settings.items()
        if not isinstance(value, dict)
    ]
    sections = [
        f"[{key}]\n{toml(value)}" for key, value in settings.items() if isinstance(value, dict)
    ]
    return "".join(plain + sections)


class Site:
    """One installation: a folder with a configuration, a database and a log."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config, self.database = self.folder / "filterd.toml", self.folder / "filterd.db"
        self.environment = os.environ | {"XDG_DATA_HOME": str(self.folder)}
        self.process = self.address = None
        self.configure(**settings)

    def configure(self, **settings):
        self.config.write_text(toml({"database": str(self.database)} | settings))

    def command(self, *arguments):
        return [*FILTERD, *map(str, arguments), "--config", str(self.config)]

    def run(self, *arguments, stdin=b"", status=0):
        """Returns the finished process, with its output as text."""
        done = subprocess.run(
            self.command(*arguments),
            input=stdin,
            capture_output=True,
            env=self.environment,
            timeout=120,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, stdin=b""):
        return json.loads(self.run(*arguments, "--json", stdin=stdin).stdout)

    def start(self, *arguments, **popen_options):
        """Runs `serve`, and returns once it takes mail."""
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                self.command("serve", *arguments),
                stderr=log,
                **{"env": self.environment} | popen_options,
            )

        def listening():
            assert self.process.poll() is None, self.log
            return re.search(r"^listening on ([^,]+),", self.log, re.MULTILINE)

        host, _, port = wait_until(listening)[1].rpartition(":")
        self.address = port if host == "unix" else (host.strip("[]"), int(port))
        return self

    def serve(self, next_hop, *arguments, **popen_options):
        return self.start(
            "--listen", "127.0.0.1:0", "--relay", next_hop.url, *arguments, **popen_options
        )

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def send(self, message, recipients=("user@example.net",)):
        with Dialogue(self.address) as client:
            return client.send(message, recipients)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        process, self.process = self.process, None
        if process:
            process.send_signal(how)
            try:
                return process.wait(PATIENCE)
            finally:
                process.kill()
        return None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
