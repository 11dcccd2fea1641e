"""Each deployment, with real Postfix and Dovecot."""

import re
import smtplib
import socket
import ssl
import subprocess

import pytest

from tests.deployments.host import MAIL_USER
from tests.deployments.stack import DEPLOYMENTS, STRANGER, Letter, running
from tests.support.mail import message, sample, write_samples
from tests.support.postfix import SIZE_LIMIT
from tests.support.smtp import PATIENCE, Dialogue, wait_until


@pytest.fixture(scope="module", params=DEPLOYMENTS)
def stack(request):
    with running(request.param) as stack:
        yield stack


def test_ham_reaches_the_inbox_tagged_and_otherwise_unchanged(stack):
    letter = stack.send(sample("ham", 100) + ".\r\n..dots\r\nGrüße \r\n".encode(), "sales")
    copy = stack.only_copy(letter, "sales")
    assert copy.folder == "INBOX"
    [status] = copy.headers.get_all("X-Spam-Status")
    assert status.startswith("No, verdict=ham")
    assert copy.source.endswith(letter.source)
    assert f"[{STRANGER}]" in str(copy.headers.get_all("Received"))


def test_sieve_files_spam_into_junk(stack):
    assert stack.deliver(b"X-Spam-Flag: NO\r\n" + sample("spam", 100), "sales").folder == "Junk"
    gtube = stack.host.snippet("deploy/gtube.eml").replace("\n", "\r\n")
    assert stack.deliver(gtube.encode(), "sales").folder == "Junk"


def test_an_alias_arrives_once(stack):
    assert stack.only_copy(stack.send(sample("ham", 101), "info"), "sales").id


def test_a_forward_that_keeps_a_copy_arrives_once_in_each_place(stack):
    letter = stack.send(sample("ham", 102), "away")
    assert stack.only_copy(letter, "away").id
    assert [each.recipients for each in stack.sent_outside(letter)] == [["elsewhere@example.net"]]


def test_a_message_just_under_the_size_limit_arrives_once(stack):
    """The largest that is accepted, to within 64 bytes: less than our headers add."""
    head = sample("ham", 103)
    for size in range(SIZE_LIMIT, SIZE_LIMIT - 2000, -64):
        lines, rest = divmod(size - len(Letter(head).source) - 2, 100)
        letter = Letter(head + (b"x" * 98 + b"\r\n") * lines + b"x" * rest + b"\r\n")
        with Dialogue(stack.host.address(25), source=STRANGER) as client:
            reply = client.send(letter.source, ["support@example.org"])
        if not reply.startswith("552"):
            break
    assert reply.startswith("250")
    # Where Postfix queues a message first, its own records count towards the limit.
    assert size == SIZE_LIMIT or stack.deployment in ("after-queue", "lmtp")
    copy = stack.only_copy(letter, "support")
    assert copy.id
    assert copy.source.endswith(letter.source)


def test_a_message_over_the_size_limit_is_refused_at_the_door(stack):
    with Dialogue(stack.host.address(25), source=STRANGER) as client:
        assert client.say(f"MAIL FROM:<sender@example.com> SIZE={SIZE_LIMIT + 1}")[:3] == "552"


def test_outgoing_mail_is_not_tagged(stack):
    submitted = stack.submit("sales", sample("spam", 104), "customer@example.net")
    piped = Letter(sample("spam", 105))
    sendmail = ["/usr/sbin/sendmail", "-C", stack.postfix.config, "customer@example.net"]
    subprocess.run(sendmail, input=piped.source, check=True)
    for letter in (submitted, piped):
        [sent] = wait_until(lambda letter=letter: stack.sent_outside(letter))
        assert not re.search(rb"(?i)X-Spam|X-Filterd", sent.data)


@pytest.mark.parametrize(
    "recipient", ["victim@example.net", "victim%example.net@example.org", "unknown@example.org"]
)
def test_a_stranger_reaches_only_our_mailboxes(stack, recipient):
    with stack.connect() as client, pytest.raises(smtplib.SMTPRecipientsRefused) as refusal:
        client.sendmail("sender@example.com", recipient, sample("ham", 106))
    assert refusal.value.recipients[recipient][0] >= 500


def test_recipients_of_one_message_get_their_own_verdicts_where_the_guide_says_so(stack):
    newsletter = sample("ham", 107)
    stack.filterd.run("correct", "spam", "-", "--user", "support@example.org", stdin=newsletter)
    letter = stack.send(newsletter, "sales", "support")
    is_personal = stack.deployment in ("after-queue", "lmtp")
    assert stack.only_copy(letter, "sales").folder == "INBOX"
    assert stack.only_copy(letter, "support").folder == ("Junk" if is_personal else "INBOX")


def test_mail_waits_while_filterd_is_down(stack):
    ham = sample("ham", 108)
    if stack.deployment == "internet":  # in the backlog of systemd's socket
        with stack.filterd.stopped():
            waiting = socket.create_connection(stack.host.address(25), PATIENCE)
        with waiting:
            assert waiting.recv(4) == b"220 "
        letter = stack.send(ham, "sales")
    elif stack.deployment == "before-queue":  # in its sender's queue
        with stack.filterd.stopped(), Dialogue(stack.host.address(25), source=STRANGER) as client:
            assert client.begin(["sales@example.org"]).startswith("4")
        letter = stack.send(ham, "sales")
    else:
        with stack.filterd.stopped():
            letter = stack.send(ham, "sales")
            wait_until(lambda: "status=deferred" in stack.postfix.log)
    assert stack.only_copy(letter, "sales").id


def test_port_25_offers_tls_where_filterd_answers_it(stack):
    with stack.connect() as client:
        client.ehlo()
        assert client.has_extn("STARTTLS") == (stack.deployment == "internet")
        if stack.deployment == "internet":
            certificate = stack.host.path("/etc/filterd/fullchain.pem")
            client.starttls(context=ssl.create_default_context(cafile=certificate))
        letter = Letter(sample("ham", 109))
        client.sendmail("sender@example.com", "sales@example.org", letter.source)
    assert stack.only_copy(letter, "sales").id


def test_sieve_files_by_category(stack):
    for topic in ("receipts", "travel"):
        samples = write_samples(stack.filterd.folder / topic, topic, 20)
        stack.filterd.run("correct", topic, samples, "--new")
        stack.filterd.run("train", "--ham", samples)
    script = stack.host.folder("/home/support", MAIL_USER) / ".dovecot.sieve"
    script.write_text(stack.host.snippet("sieve/categories.sieve"))
    try:
        assert stack.deliver(sample("receipts", 100), "support").folder == "Receipts"
        assert stack.deliver(sample("travel", 100), "support").folder == "Travel"
    finally:
        script.unlink()


def test_a_forwarded_report_teaches_and_needs_a_login(stack):
    missed = sample("ham", 110)
    quoted = message("Fwd", f"X-Filterd-ID: {stack.deliver(missed, 'away').id}")
    for source in (STRANGER, "127.0.0.1"):
        with Dialogue(stack.host.address(25), source=source) as client:
            assert client.say("MAIL FROM:<away@example.org>").startswith("250")
            assert client.say("RCPT TO:<spam@report.example.org>").startswith("554")
    stack.submit("away", quoted, "spam@report.example.org")
    wait_until(lambda: "user=away@example.org" in stack.filterd.log)
    assert stack.deliver(missed, "away").folder == "Junk"
