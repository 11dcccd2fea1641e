"""filterd and rspamd side by side, trained on the same mail and sent mail that neither has seen.

Usage: python -m benchmarks.speed CORPORA
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.corpus import Mail, load, only, print_table, train_arguments
from benchmarks.load import Endpoint, HttpClient, Run, SmtpClient, child, drive
from benchmarks.rspamd import rspamd
from tests.support.daemon import Site

TRAINING = 3000
MODES = {"a connection each": False, "reused": True}


def train_both(site: Site, learner: Endpoint, mail: Mail) -> list[float]:
    """Messages a second. Ours is the whole command, start-up included."""
    arguments = train_arguments(site.folder, mail)
    started = time.perf_counter()
    site.run("train", *arguments)
    ours = len(mail) / (time.perf_counter() - started)
    runs = [
        drive(learner, HttpClient(f"/learn{label}"), only(label, mail), clients=1)
        for label in ("spam", "ham")
    ]
    return [ours, len(mail) / sum(len(run.delays) / run.rate for run in runs)]


def cells(run: Run) -> list[str]:
    return [f"{sum(run.cpu):.2f}", f"{run.rate:,.0f}", f"{run.delay(50):.1f} / {run.delay(99):.1f}"]


def main(corpora: Path) -> None:
    known = load(corpora / "spamassassin")
    unseen = {"spamassassin": known[TRAINING:]} | {
        name: load(corpora / name) for name in ("modern-spam", "enron3")
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sink = stack.enter_context(child("benchmarks.load"))
        bare = stack.enter_context(child("benchmarks.bare_relay", sink.url))
        scanner, learner = stack.enter_context(rspamd(folder))
        site = stack.enter_context(Site(folder / "filterd")).serve(sink)
        filterd = Endpoint(site.address, [site.process.pid])
        training = train_both(site, learner, known[:TRAINING])
        for endpoint, client in (
            (filterd, SmtpClient()),
            (bare, SmtpClient()),
            (scanner, HttpClient("/checkv2")),
        ):
            drive(endpoint, client, [raw for _, raw in known[:TRAINING:10]])  # warm-up

        rows, ratios = [], {mode: [] for mode in MODES}
        for name, mail in unseen.items():
            for mode, reuse in MODES.items():
                messages = [raw for _, raw in mail[reuse::2]]  # so that nothing is sent twice
                ours = drive(filterd, SmtpClient(), messages, reuse)
                theirs = drive(scanner, HttpClient("/checkv2", reuse), messages, reuse)
                floor = drive(bare, SmtpClient(), messages, reuse)
                ratios[mode].append(sum(theirs.cpu) / sum(ours.cpu))
                over_floor = sum(ours.cpu) / sum(floor.cpu)
                rows.append(
                    [
                        name,
                        mode,
                        *cells(ours),
                        *cells(theirs),
                        f"{ratios[mode][-1]:.1f}",
                        f"{over_floor:.1f}",
                    ]
                )
        measures = ["CPU ms", "msg/s", "p50 / p99 ms"]
        sides = [f"{side} {measure}" for side in ("filterd", "rspamd") for measure in measures]
        print_table(
            ["Mail", "Connections", *sides, "rspamd ÷ filterd", "filterd ÷ bare relay"], rows
        )
        for mode, each in ratios.items():
            print(f"Geometric mean, {mode}: {statistics.geometric_mean(each):.2f}\n")
        print_table(
            ["", "filterd", "rspamd with Redis"],
            [
                ["Training, messages a second", *(f"{rate:,.0f}" for rate in training)],
                ["Memory, MB", *(f"{each.megabytes():.0f}" for each in (filterd, scanner))],
            ],
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
