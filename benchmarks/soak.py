"""Send mail through real Postfix and filterd while everything around filterd fails.

Usage, as root: unshare --mount python -m benchmarks.soak [MESSAGES]

Exits 1 if a message is lost, bounced, altered, or doubled by anything but a crash. The private
mount namespace holds the small disk that the database lives on.
"""

import random
import re
import signal
import smtplib
import sqlite3
import subprocess
import sys
import time
import tomllib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

import psutil

from tests.deployments.host import Host, what_is_missing
from tests.support.daemon import Site
from tests.support.mail import sample, train
from tests.support.postfix import MASTER, Postfix
from tests.support.smtp import DROP, EXTENSIONS, STALL, XFORWARD, NextHop, wait_until

STEPS = ("CONNECT", "EHLO", "XFORWARD", "MAIL", "RCPT", "DATA", "BODY", "DOT")
SENDERS = 4
MESSAGES_A_ROUND = 2500  # each round has every fault once
LEAST_MESSAGES = 500
DRAIN_SECONDS = 120
CRASH_SECONDS = 1  # how long before a crash a 250 may have been on its way


def letter(number: int) -> bytes:
    """Mostly small; one in a hundred is large enough to be cut off midway."""
    lines = 20_000 if number % 100 == 0 else random.Random(number).randrange(200)
    padding = f".dotted, and 8-bit: Grüße {number}\r\n".encode() * lines
    mail = sample("ham" if number % 3 else "spam", number)
    head = f"Message-ID: <{number}@example.com>\r\nDate: Mon, 4 Jan 2027 09:00:00 +0000\r\n"
    return head.encode() + mail + padding + b".\r\nThe end\r\n"


class Copy(NamedTuple):
    time: float
    connection: tuple[int, int]
    is_whole: bool
    is_scored: bool


class Soak:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.acknowledged: list[int] = []
        self.copies: dict[int, list[Copy]] = defaultdict(list)
        self.faults: Counter[str] = Counter()
        self.kills: list[float] = []
        self.restarts: list[float] = []
        self.script = {step: [] for step in STEPS}
        self.start_next_hop()
        host.callback(lambda: self.next_hop.close())

        self.disk = host.folder("/disk")
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "soak", self.disk], check=True)
        host.callback(subprocess.run, ["umount", "--lazy", self.disk])
        self.database = self.disk / "filterd.db"
        smtp = tomllib.loads(host.snippet("deploy/after-queue.toml"))["smtp"]
        smtp |= {"relay_seconds": 1, "delivery_seconds": 4}  # so that stalls end soon
        self.filterd = Site(host.folder("/etc/filterd"), database=str(self.database), smtp=smtp)
        host.enter_context(train(self.filterd)).start()

        main, master = (
            host.snippet(f"postfix/after-queue.{each}.cf") for each in ("main", "master")
        )
        master = master.partition("# Back from filterd")[0]  # the failing next hop takes its place
        self.postfix = Postfix(host, [main], [master]).start()

    def start_next_hop(self) -> None:
        address = self.host.address(10026)
        self.next_hop = NextHop(self.script, extensions=(*EXTENSIONS, XFORWARD), address=address)
        self.next_hop.messages = _Inbox(self.copies, len(self.restarts))

    def send(self, numbers: range) -> None:
        with smtplib.SMTP(*self.host.address(25), "client.example.com", 60) as client:
            for number in numbers:
                client.sendmail("sender@example.com", f"sales+{number}@example.org", letter(number))
                self.acknowledged.append(number)

    def run(self, messages: int) -> None:
        faults = {
            "filterd is killed": self.kill_everything,
            "its worker is killed": self.kill_worker,
            "the next hop restarts": self.restart_next_hop,
            **{
                f"the next hop {verb} at {step}": partial(self.fail_at, step, action)
                for verb, action in (("drops", DROP), ("stalls", STALL))
                for step in STEPS
            },
            "the database is locked": self.lock_database,
            "its disk fills": self.fill_disk,
        }
        turns = list(faults.items()) * max(1, messages // MESSAGES_A_ROUND)
        with ThreadPoolExecutor(SENDERS) as senders:
            for turn, (name, fault) in enumerate(turns):
                share = range(turn * messages // len(turns), (turn + 1) * messages // len(turns))
                with fault(share):
                    sending = [senders.submit(self.send, share[n::SENDERS]) for n in range(SENDERS)]
                for each in sending:
                    each.result()
                self.faults[name] += 1
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline:
            if len(self.copies) == messages and self.postfix.is_idle():
                return
            time.sleep(0.1)

    def await_arrivals(self, share: range, part: float) -> None:
        wait_until(lambda: sum(number in self.copies for number in share) >= len(share) * part)

    # Each fault yields when its share of the mail should start to flow.

    @contextmanager
    def kill_everything(self, share: range):
        workers = psutil.Process(self.filterd.process.pid).children()
        yield
        self.await_arrivals(share, 0.3)
        self.kills.append(time.monotonic())
        for worker in workers:
            worker.kill()
        self.filterd.stop(signal.SIGKILL)
        wait_until(lambda: not any(map(_is_alive, workers)))
        self.filterd.start()

    @contextmanager
    def kill_worker(self, share: range):
        [worker] = psutil.Process(self.filterd.process.pid).children()
        yield
        self.await_arrivals(share, 0.3)
        self.kills.append(time.monotonic())
        worker.kill()

    @contextmanager
    def restart_next_hop(self, share: range):
        yield
        self.await_arrivals(share, 0.3)
        self.restarts.append(time.monotonic())
        self.next_hop.close()
        time.sleep(0.2)
        self.start_next_hop()

    @contextmanager
    def fail_at(self, step: str, action: str, share: range):
        self.script[step].append(action)
        if step in ("CONNECT", "EHLO"):  # else filterd would keep to the connections that it has
            self.script["MAIL"].append(DROP)
        yield
        wait_until(lambda: not self.script[step])

    @contextmanager
    def lock_database(self, share: range):
        with closing(sqlite3.connect(self.database, timeout=20)) as rival:
            rival.execute("BEGIN IMMEDIATE")
            yield
            self.expect_mail_but_no_lessons(share, "locked")

    @contextmanager
    def fill_disk(self, share: range):
        with closing(sqlite3.connect(self.database, timeout=20)) as rival:
            # Else the log has room to spare. It is emptied once the daemon has nothing to write.
            wait_until(lambda: not rival.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
        ballast = self.disk / "ballast"
        with suppress(OSError), open(ballast, "wb", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass
        yield
        self.expect_mail_but_no_lessons(share, "full")
        ballast.unlink()

    def expect_mail_but_no_lessons(self, share: range, cause: str) -> None:
        refusal = self.filterd.run("correct", "ham", "-", stdin=letter(share[1]), status=75)
        assert cause in refusal.stderr, refusal.stderr
        self.await_arrivals(share, 1)

    def duplicates(self) -> Counter[str]:
        """Each copy that was followed by another, by what kept its 250 from Postfix."""
        cut_off = re.findall(r"to=<sales\+(\d+)@.*lost connection.* end of data", self.postfix.log)
        unanswered = Counter(map(int, cut_off))
        everything = sorted(chain.from_iterable(self.copies.values()))
        last_on_connection = {copy.connection: copy for copy in everything}
        causes: Counter[str] = Counter()
        for number, copies in self.copies.items():
            for copy in copies[:-1]:
                if unanswered[number] and _is_near(copy.time, self.kills):
                    unanswered[number] -= 1
                    causes["filterd"] += 1
                elif last_on_connection[copy.connection] is copy and _is_near(
                    copy.time, self.restarts
                ):
                    causes["next hop"] += 1
                else:
                    causes["none"] += 1
        return causes

    def report(self) -> bool:
        """Prints the counts. Returns whether all is well."""
        copies = list(chain.from_iterable(self.copies.values()))
        duplicates, log = self.duplicates(), self.postfix.log
        self.filterd.run("correct", "spam", "-", stdin=sample("garden", 0))
        self.filterd.stop()
        with closing(sqlite3.connect(self.database)) as database:
            damage = [row for row in database.execute("PRAGMA integrity_check") if row != ("ok",)]
        facts = {
            "acknowledged": len(self.acknowledged),
            "arrived": len(self.copies),
            "deferred, and tried again": log.count("status=deferred"),
            "arrived unscored": sum(not copy.is_scored for copy in copies),
            "doubled: filterd crashed after the next hop's 250": duplicates["filterd"],
            "doubled: the next hop crashed before its 250 was read": duplicates["next hop"],
        }
        missing = set(self.acknowledged) - self.copies.keys()
        for number in sorted(missing)[:10]:
            print(*re.findall(rf".*to=<sales\+{number}@.*", log)[-3:], sep="\n", file=sys.stderr)
        failures = {
            "doubled otherwise": duplicates["none"],
            "lost, or stuck in the queue": len(missing),
            "bounced": len(re.findall("status=(?:bounced|expired)", log)),
            "cut short or altered": sum(not copy.is_whole for copy in copies),
            "faults in the database": len(damage),
        }
        for name, count in self.faults.items():
            print(f"{count:7} times {name}")
        for name, count in (facts | failures).items():
            print(f"{count:7} {name}")
        return not any(failures.values())


class _Inbox(NamedTuple):
    """Stands in for a next hop's list of messages, and keeps only what is needed of each."""

    copies: dict[int, list[Copy]]
    generation: int

    def append(self, received) -> None:
        number = int(received.recipients[0].removeprefix("sales+").partition("@")[0])
        _, found, rest = received.data.partition(b"Message-ID:")
        is_whole = found + rest == letter(number)
        is_scored = received.header("X-Spam-Probability") is not None
        connection = self.generation, received.connection
        self.copies[number].append(Copy(time.monotonic(), connection, is_whole, is_scored))


def _is_near(moment: float, crashes: list[float]) -> bool:
    return any(abs(moment - crash) < CRASH_SECONDS for crash in crashes)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def main() -> None:
    messages = int(sys.argv[1]) if sys.argv[1:] else 20_000
    if why := what_is_missing(MASTER):
        sys.exit(why)
    if messages < LEAST_MESSAGES:
        sys.exit(f"send at least {LEAST_MESSAGES} messages, so that every fault meets some")
    with Host() as host:
        soak = Soak(host)
        soak.run(messages)
        sys.exit(not soak.report())


if __name__ == "__main__":
    main()
