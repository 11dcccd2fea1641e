"""Corrections from a mail client, with the daemon, the mail and the pipe under three users."""

import os
import pwd
import smtplib
import subprocess
from email.message import EmailMessage

import pytest

from tests.deployments.host import MAIL_USER, SERVICE_USER, as_user
from tests.deployments.stack import running
from tests.support.mail import message, sample
from tests.support.smtp import wait_until


@pytest.fixture(scope="module")
def stack():
    with running("after-queue") as stack:
        yield stack


@pytest.fixture
def imap(stack):
    """A bare login, in another case than the address. What it teaches is forgotten afterwards."""
    earlier = len(stack.dovecot.log)
    with stack.dovecot.login("Sales") as client:
        yield client
    drained(stack)
    stack.filterd.run("forget", "--user", "sales@example.org")
    assert "Error" not in stack.dovecot.log[earlier:]


def move(imap, source, target, which="*"):
    imap.create(f'"{target}"')
    imap.select(f'"{source}"')
    assert imap.xatom("MOVE", which, f'"{target}"')[0] == "OK"


def drained(stack):
    stack.settle()
    wait_until(lambda: not os.listdir(stack.filterd.spool))


def taught(stack, user="sales@example.org"):
    drained(stack)
    lessons = stack.filterd.json("lessons", "--user", user, "--limit", 1000)
    return [each["label"] for each in lessons]


def forward(*attachments, text="This one was misfiled."):
    wrapper = EmailMessage()
    wrapper["Subject"] = "Fwd"
    wrapper.set_content(text)
    for source in attachments:
        wrapper.add_attachment(source, "application", "octet-stream", filename="message.eml")
    return wrapper.as_bytes().replace(b"\n", b"\r\n")


def test_moving_into_junk_and_out_again_corrects_the_next_copy(stack, imap):
    newsletter = sample("ham", 200)
    assert stack.deliver(newsletter, "sales").folder == "INBOX"
    move(imap, "INBOX", "Junk")
    assert taught(stack) == ["spam"]
    assert stack.deliver(newsletter, "sales").folder == "Junk"
    assert stack.deliver(newsletter, "support").folder == "INBOX"
    move(imap, "Junk", "Archive")
    assert taught(stack) == ["ham"]
    assert stack.deliver(newsletter, "sales").folder == "INBOX"


def test_moves_made_while_the_daemon_is_down_are_learned_in_order(stack, imap):
    wanted = sample("spam", 201)
    assert stack.deliver(wanted, "sales").folder == "Junk"
    with stack.filterd.stopped():
        for source, target in [("Junk", "INBOX"), ("INBOX", "Junk"), ("Junk", "INBOX")]:
            move(imap, source, target)
        owners = [report.owner() for report in stack.filterd.spool.iterdir()]
        assert owners == [MAIL_USER] * 3
    assert taught(stack) == ["ham"]
    assert stack.deliver(wanted, "sales").folder == "INBOX"


def test_deleting_spam_teaches_nothing(stack, imap):
    # Rubbish is known only by its special-use flag.
    for trash in (
        "Trash",
        "Deleted Items",
        "Deleted Messages",
        "Trash.Old",
        "INBOX.Trash",
        "Gel&APY-schte Elemente",
        "Rubbish",
        "Spam",
    ):
        stack.deliver(sample("spam", 202), "sales")
        move(imap, "Junk", trash)
    move(imap, "Trash", "Archive")
    assert taught(stack) == []


def test_uploading_into_junk_teaches(stack, imap):
    assert imap.append("Junk", None, None, sample("ham", 203))[0] == "OK"
    assert taught(stack) == ["spam"]
    assert stack.deliver(sample("ham", 203), "sales").folder == "Junk"


def test_200_messages_moved_at_once_are_all_learned(stack, imap):
    imap.create("Bulk")
    for seed in range(1000, 1200):
        imap.append("Bulk", None, None, sample("garden", seed))
    move(imap, "Bulk", "Junk", "1:*")
    assert taught(stack) == ["spam"] * 200


def test_a_full_spool_does_not_stop_a_move(stack):
    letter = stack.send(sample("ham", 204), "support")
    stack.only_copy(letter, "support")
    ballast = stack.filterd.spool / "ballast"
    with open(ballast, "wb") as file, stack.dovecot.login("support") as imap:
        os.posix_fallocate(file.fileno(), 0, 256 << 20)
        try:
            move(imap, "INBOX", "Junk")
        finally:
            ballast.unlink()
    assert stack.only_copy(letter, "support").folder == "Junk"
    assert taught(stack, "support@example.org") == []
    wait_until(lambda: "is full" in stack.dovecot.log)


def test_forwarding_teaches_the_attached_messages_and_not_the_wrapper(stack, imap):
    missed = [sample("ham", 205), sample("ham", 206)]
    copies = [stack.deliver(each, "sales") for each in missed]
    assert [each.folder for each in copies] == ["INBOX"] * 2
    stack.submit("sales", forward(*(each.source for each in copies)), "spam@report.example.org")
    assert taught(stack) == ["spam"] * 2
    assert [stack.deliver(each, "sales").folder for each in missed] == ["Junk"] * 2


def test_a_forward_sent_while_the_daemon_is_down_is_learned(stack, imap):
    wanted = sample("spam", 207)
    copy = stack.deliver(wanted, "sales")
    assert copy.folder == "Junk"
    with stack.filterd.stopped():
        stack.submit("sales@example.org", forward(copy.source), "Ham+tag@report.example.org")
        stack.settle()
    assert taught(stack) == ["ham"]
    assert stack.deliver(wanted, "sales").folder == "INBOX"


def test_a_forward_of_nothing_is_explained(stack, imap):
    stack.submit("sales", forward(text="cheap pills"), "spam@report.example.org")
    assert taught(stack) == []
    assert "quotes no X-Filterd-ID" in stack.filterd.log
    assert "sales@example.org: a forward has no attached" in stack.filterd.run("status").stdout


def test_a_misspelt_report_address_is_refused(stack):
    with pytest.raises(smtplib.SMTPRecipientsRefused, match="Forward to spam@ or ham@"):
        stack.submit("sales", message("Fwd", "text"), "junk@report.example.org")


def test_the_spools_group_can_reach_nothing_else(stack):
    group = pwd.getpwnam(SERVICE_USER).pw_gid

    def may(test, path, *groups):
        return not subprocess.run(["test", test, path], **as_user(MAIL_USER, *groups)).returncode

    assert may("-w", stack.filterd.spool, group)
    assert not may("-r", stack.filterd.spool)
    private = [path for path in stack.filterd.state.iterdir() if path != stack.filterd.spool]
    assert {"filterd.db", "filterd.db.sock"} <= {path.name for path in private}
    assert not any(may(test, path, group) for test in ("-r", "-w") for path in private)


def test_root_corrects_the_services_database_and_leaves_no_file_of_its_own(stack):
    def correct(seed):
        stack.filterd.run("correct", "spam", "-", stdin=sample("travel", seed))
        assert {path.owner() for path in stack.filterd.state.iterdir()} == {SERVICE_USER}

    assert os.stat(f"/proc/{stack.filterd.process.pid}").st_uid != 0
    correct(1)
    with stack.filterd.stopped():
        correct(2)
    for seed in (1, 2):
        copy = stack.deliver(sample("travel", seed), "support")
        assert float(copy.headers["X-Spam-Probability"]) >= 0.9999
    stack.filterd.run("correct", "ham", copy.id)
    assert stack.deliver(sample("travel", 2), "support").folder == "INBOX"


def test_a_report_that_the_daemon_cannot_read_blocks_nothing(stack, imap):
    (stack.filterd.spool / "1.1").touch(0o600)
    imap.append("Junk", None, None, sample("ham", 208))
    assert taught(stack) == ["spam"]
    assert "report 1.1 was dropped: Permission denied" in stack.filterd.log
