"""A private Dovecot, which also checks logins for the private Postfix.

`host` is a tests.deployments.host.Host, which stops it. Any name is a user, with one password.
"""

import imaplib
import os
import subprocess

from filterd.shipped import shipped
from tests.deployments.host import MAIL_USER, PASSWORD, end

PROGRAMS = (
    "/usr/sbin/dovecot",
    "/usr/lib/dovecot/imap",
    "/usr/lib/dovecot/lmtp",
    "/usr/bin/sievec",
)

_BASE = """\
base_dir = {run}
state_dir = {state}
log_path = {log}
hostname = mail.example.org
postmaster_address = postmaster@example.org
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={user} home={homes}/%n allow_all_users=yes
}}
namespace inbox {{
  inbox = yes
  mailbox Rubbish {{
    auto = create
    special_use = \\Trash
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {imap}
  }}
}}
service lmtp {{
  unix_listener {queue}/private/dovecot-lmtp {{
    user = postfix
  }}
}}
service auth {{
  unix_listener {queue}/private/auth {{
    user = postfix
  }}
}}
"""


class Dovecot:
    def __init__(self, host, queue, snippets):
        self._host, self._log = host, host.path("/dovecot.log")
        self.homes = host.folder("/home", MAIL_USER)
        self._config = host.folder("/etc/dovecot") / "dovecot.conf"
        base = _BASE.format(
            run=host.folder("/run/dovecot"),
            state=host.folder("/var/lib/dovecot"),
            log=self._log,
            password=PASSWORD,
            user=MAIL_USER,
            homes=self.homes,
            imap=host.port(143),
            queue=queue,
        )
        self._config.write_text("\n".join([base, *snippets]))
        # Told its own name, it does not ask DNS.
        self._environment = os.environ | {"DOVECOT_HOSTDOMAIN": "mail.example.org"}
        for script in (shipped("config") / "sieve").iterdir():
            host.install(f"sieve/{script.name}", "/etc/dovecot/sieve")

    def start(self):
        process = subprocess.Popen([PROGRAMS[0], "-F", "-c", self._config], env=self._environment)
        self._host.callback(end, process)
        self._host.await_listener(143, process, lambda: self.log)
        compiler = ["sievec", "-c", self._config, self._host.path("/etc/dovecot/sieve")]
        subprocess.run(compiler, env=self._environment, check=True)
        return self

    @property
    def log(self):
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def login(self, user):
        client = imaplib.IMAP4(*self._host.address(143), timeout=60)
        client.login(user, PASSWORD)
        return client

    def find(self, user, text):
        """The folder and the content of each of the user's messages that holds `text`."""
        found = []
        for path in (self.homes / user / "Maildir").glob("**/*,S=*"):
            if path.parent.name != "tmp" and text in (content := path.read_bytes()):
                folder = path.parent.parent.name
                found.append((folder[1:] if folder.startswith(".") else "INBOX", content))
        return found
