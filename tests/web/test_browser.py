"""The dashboard as a person uses it, in Chromium."""

import base64
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from filterd.store.browsing import STRETCH
from tests.support.mail import message, sample
from tests.support.smtp import PATIENCE
from tests.web.history import opened, record, remember
from tests.web.support import PASSWORD, Office, web_settings

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=PATIENCE * 1000)

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Logs in on the way to a page. Any script error or breach of the policy fails the test."""
    errors = []
    with browser.new_context() as context:

        def visit(office, path):
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.message))
            page.on("console", lambda line: "Policy" in line.text and errors.append(line.text))
            page.goto(office.admin.origin + path)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Log in").click()
            page.wait_for_url(office.admin.origin + path)
            return page

        yield visit
    assert errors == []


def test_find_a_message_read_its_clues_and_correct_it(office, visit):
    missed = message("Quarterly agenda", "meeting agenda minutes budget review thanks")
    assert office.verdict_on(missed) == "ham"
    office.relay(sample("ham", 50), sample("spam", 50))

    page = visit(office, "/")
    page.get_by_role("link", name="Messages", exact=True).click()
    page.get_by_label("Search").fill("QUARTERLY")
    page.keyboard.press("Enter")
    expect(page.locator("#deliveries li")).to_have_count(1)
    page.get_by_role("link", name="Quarterly agenda").click()
    clues = office.site.json("explain", "-", stdin=missed)["clues"]
    expect(page.locator("#clues tbody th")).to_have_text([each["token"] for each in clues[:15]])
    expect(page.locator("#now")).to_contain_text("ham")

    page.get_by_role("button", name="This is spam").click()
    expect(page.locator("#clues")).to_contain_text("because it was corrected as spam")
    assert office.verdict_on(missed) == "spam"

    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#now")).to_contain_text("ham")
    assert office.verdict_on(missed) == "ham"


def test_the_review_queue_by_keyboard(new_office, visit):
    new_office.relay(*(message(name, name) for name in ("third", "second", "first")))
    page = visit(new_office, "/review")
    expect(page.locator("#preview")).to_contain_text("Clues")
    for key in "shus":
        page.keyboard.press(key)
    expect(page.locator("#queue [data-answer=spam]")).to_have_count(2)
    assert new_office.corrections() == [("", "spam", "first"), ("", "spam", "second")]

    page.keyboard.press("Control+h")
    page.keyboard.press("k")
    page.keyboard.press("u")
    expect(page.get_by_role("status")).to_have_text("Taken back.")
    assert new_office.corrections() == [("", "spam", "first")]

    page.keyboard.press("h")
    page.locator("#queue li").last.get_by_role("button", name="Ham").click()
    expect(page.locator("#next")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()


def test_an_answer_that_fails_is_not_shown_as_learned(new_office, visit):
    new_office.relay(message("first", "first"))
    page = visit(new_office, "/review")
    expect(page.locator("#preview")).to_contain_text("Clues")
    new_office.site.stop()
    page.keyboard.press("s")
    expect(page.get_by_role("status")).to_contain_text("That did not work")
    expect(page.locator("[data-answer=spam]")).to_have_count(0)


def test_a_hostile_subject_stays_text_on_a_narrow_screen(new_office, visit):
    markup = '"></a><img src=x id=planted><script>throw 1</script>{{7*7}}'
    subject = base64.b64encode(f"{markup} \u202efdp.exe \x1b[2J {'w' * 90}".encode()).decode()
    hostile = message(f"=?utf-8?b?{subject}?=", markup, sender="<b id=planted>@example.org")
    (delivery_id,) = new_office.relay(hostile)
    page = visit(new_office, "/")
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/messages", "/review", f"/messages/{delivery_id}", "/lessons"):
        page.goto(new_office.admin.origin + path)
        expect(page.locator("main")).to_contain_text(rf"{markup} \u202efdp.exe \x1b[2J")
        expect(page.locator("#planted")).to_have_count(0)
        assert page.locator("html").evaluate("root => root.scrollWidth") == 360
        if delivery_id in path:
            page.get_by_role("button", name="This is spam").click()
            expect(page.locator("#now")).to_contain_text("spam")
    assert not {"\x1b", "\u202e"} & set(new_office.site.log)


def test_a_pasted_or_uploaded_message_is_explained_and_not_kept(office, visit):
    page, pasted = visit(office, "/try"), "Subject: prize\n\ncheap pills casino </textarea> jackpot"
    page.get_by_label("Paste a message").fill(pasted)
    page.get_by_role("button", name="Score it").click()
    expect(page.locator("#now")).to_contain_text("spam")
    expect(page.get_by_label("Paste a message")).to_have_value(pasted)
    upload = {"name": "a.eml", "mimeType": "message/rfc822", "buffer": sample("ham", 50)}
    page.get_by_label("Or choose a file").set_input_files(upload)
    page.get_by_role("button", name="Score it").click()
    expect(page.locator("#now")).to_contain_text("ham")
    assert office.admin.get("/messages").ids == [] == office.corrections()


def test_a_page_on_another_port_can_neither_read_nor_teach(new_office, visit, tmp_path):
    """The browser does send our cookie with that page's requests."""
    (delivery_id,) = new_office.relay(message("private", "notes"))
    address = f"{new_office.admin.origin}/messages/{delivery_id}"
    page = visit(new_office, "/review")
    token = page.locator("[name=token]").first.input_value()
    (tmp_path / "index.html").write_text(
        f'<form method=post action="{address}"><input name=token value="{token}">'
        "<button name=as value=spam>Send</button></form>"
    )
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    read = "url => fetch(url, {credentials: 'include'}).then(r => r.text(), () => 'refused')"
    assert page.evaluate(read, address) == "refused"
    page.get_by_role("button", name="Send").click()
    expect(page.locator("body")).to_contain_text("came from another site")
    assert new_office.corrections() == []


def test_a_search_goes_on_through_old_history_by_itself(site, next_hop, visit):
    with opened(site.database) as engine:
        filler = [record(number) for number in range(1, 2 * STRETCH + 2)]
        remember(engine, record(0, subject="the needle"), *filler)
    site.configure(web=web_settings())
    office = Office(site, next_hop)
    first = office.admin.get("/messages", q="needle")
    assert first.ids == [] and first.link("Search older") and "Nothing matches" not in first.text
    page = visit(office, "/messages?q=needle")
    expect(page.locator("#deliveries li")).to_contain_text(["the needle"])
    expect(page.locator("#ending")).to_have_text("Nothing older matches.")
