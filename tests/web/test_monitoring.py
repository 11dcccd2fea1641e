import re
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from filterd.shipped import shipped
from tests.support.mail import message, sample
from tests.support.postgresql import Postgresql
from tests.support.smtp import DROP, wait_until
from tests.web.support import Office, Visitor, web_settings


def metrics(visitor):
    families = text_string_to_metric_families(visitor.scrape().html)
    return {
        " ".join([each.name.removeprefix("filterd_"), *each.labels.values()]): each.value
        for family in families
        for each in family.samples
    }


def test_metrics_count_mail_and_hold_none_of_it(office):
    office.relay(sample("spam", 50), sample("ham", 50), sample("ham", 51))
    office.site.run("correct", "ham", "-", "--user", "user@example.net", stdin=message("a", "b"))
    found = metrics(office.admin)
    verdicts = [found[f"messages_total {each}"] for each in ("spam", "ham", "unsure", "unscored")]
    assert verdicts == [1, 2, 0, 0]
    assert found["delay_seconds_count"] == found["delay_seconds_bucket 120.0"] == 3
    assert found["delay_seconds_sum"] > 0 == found["relay_failures_total"]
    assert (found["lessons spam"], found["lessons ham"], found["taught_total"]) == (40, 41, 81)
    assert found["model_ready"] == found["database_up"] == found["workers"] == 1
    assert found["database_bytes"] > found["history_bytes"] > 0 < found["tokens"]
    assert not re.search("@|example", office.admin.scrape().html)

    office.next_hop.script["DOT"] = DROP
    assert office.site.send(sample("ham", 52)).startswith("4")
    wait_until(lambda: metrics(office.admin)["relay_failures_total"])
    assert metrics(office.admin)["messages_total ham"] == 2


def test_the_alerts_and_the_manual_name_real_metrics(new_office):
    def names(text):
        return {
            re.sub("_(bucket|sum|count)$", "", each) for each in re.findall(r"filterd_\w+", text)
        }

    served = names(new_office.admin.scrape().html)
    assert set() < names((shipped("config") / "prometheus/alerts.yml").read_text()) <= served
    assert names((Path(__file__).parents[2] / "docs/monitoring.md").read_text()) == served


def test_while_the_database_is_away(site, next_hop):
    with Postgresql() as server:
        site.configure(database=server.new_url(), web=web_settings())
        with server.away():
            admin = Office(site, next_hop).admin
            stranger = Visitor(site)
            health = stranger.get("/health")
            assert (health.status, health.html) == (200, "degraded\n")
            assert site.send(sample("ham", 0)).startswith("250")
            wait_until(lambda: metrics(stranger)["messages_total unscored"] == 1)
            assert metrics(stranger)["database_up"] == 0
            page = admin.get("/")
            assert page.status == 503 and "Needs attention" in page.text
            assert "is unavailable" in page.text and "open-sesame" not in page.html
        wait_until(lambda: stranger.get("/health").html == "ok\n")
        assert metrics(stranger)["database_up"] == 1 and admin.get("/").status == 200
        with server.hung():
            found = metrics(stranger)
        assert (found["database_up"], found["messages_total unscored"]) == (0, 1)
        site.stop()


def test_health_fails_while_no_worker_runs(new_office):
    (worker,) = psutil.Process(new_office.site.process.pid).children()
    worker.kill()
    wait_until(lambda: new_office.admin.get("/health")[::2] == (503, "down\n"))
    wait_until(lambda: new_office.admin.get("/health")[::2] == (200, "ok\n"))
