"""What Slack and PagerDuty are sent, by the real Alertmanager with the shipped example."""

import json
import re
from contextlib import ExitStack
from datetime import UTC, datetime
from html import unescape
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from fleetpulse.scorers.liveness import DORMANT
from fleetpulse.streams.kafka.sending import send_actions
from tests.support.actions import act
from tests.support.prometheus import (
    ROUTING,
    running_alertmanager,
    running_prometheus,
    running_webhook,
)
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

pytestmark = pytest.mark.slow

KEY = "r0uting-key"
PAGE, RUNBOOK = "https://pulse.example.com/#tenant=acme", "https://git.example.com/runbooks.md#a"
ZERO_WIDTH = "\u200b"


@pytest.fixture
def channels(tmp_path):
    """An Alertmanager, and what the stand-ins for Slack and PagerDuty have been sent."""
    config = yaml.safe_load(ROUTING.read_text())
    for route in (config["route"], *config["route"]["routes"]):
        route |= {"group_wait": "0s", "group_interval": "1s"}
    example = ROUTING.with_name("receivers.yml").read_text()
    config |= yaml.safe_load(example.replace("/run/secrets", str(tmp_path)))
    with ExitStack() as stack:
        slack_url, slack = stack.enter_context(running_webhook())
        pagerduty_url, pagerduty = stack.enter_context(running_webhook())
        (tmp_path / "slack_url").write_text(slack_url)
        (tmp_path / "pagerduty_key").write_text(KEY)
        config["global"] = {"pagerduty_url": pagerduty_url}
        alertmanager = stack.enter_context(running_alertmanager(tmp_path, config))
        yield SimpleNamespace(alertmanager=alertmanager, slack=slack, pagerduty=pagerduty)


def alert(agent, tenant="acme", **times):
    labels = {"alertname": "FleetpulseWScoreGovernance", "severity": "critical"}
    return {
        "labels": labels | {"tenant": tenant, "agent": agent},
        "annotations": {
            "summary": "W is low.",
            "description": f"{agent} needs a decision.",
            "next_step": "Name an owner.",
            "runbook_url": RUNBOOK,
            "page_url": PAGE,
        },
        "startsAt": "2026-01-02T04:04:05+01:00",
        **times,
    }


def post(channels, *alerts):
    assert channels.alertmanager.request("/api/v2/alerts", list(alerts))[0] == 200


def attachment(channels, number):
    wait_for(lambda: len(channels.slack) > number, 30, "a message in Slack")
    [only] = channels.slack[number]["attachments"]
    return only


def links(text):
    return {name: unescape(url) for url, name in re.findall(r"<(.*?)\|(.*?)>", text)}


def test_a_message_says_what_who_since_when_and_what_next_and_its_end_claims_no_recovery(channels):
    post(channels, alert("coder"))
    first = attachment(channels, 0)
    assert (first["title"], first["title_link"]) == ("[acme] W is low.", PAGE)
    assert first["text"] == (
        f"• coder needs a decision. Firing since 2026-01-02 03:04 UTC. <{PAGE}|Open>\n"
        f"*Next:* Name an owner. <{RUNBOOK}|Runbook>\n"
    )
    [event] = wait_for(lambda: channels.pagerduty, 30, "an event in PagerDuty")
    assert (event["routing_key"], event["event_action"]) == (KEY, "trigger")
    assert {each["text"]: each["href"] for each in event["links"]} == {
        "Runbook": RUNBOOK,
        "Page": PAGE,
    }
    payload = event["payload"]
    assert payload["summary"] == "[acme] W is low. coder needs a decision."
    assert payload["severity"] == "critical"
    assert payload["custom_details"]["next_step"] == "Name an owner."
    assert "Firing since 2026-01-02 03:04 UTC." in payload["custom_details"]["firing"]

    post(channels, alert("coder", endsAt=datetime.now(UTC).isoformat()))
    last = attachment(channels, 1)
    assert (first["color"], last["color"]) == ("danger", "#808080")
    assert last["title"] == last["fallback"] == "[acme] Ended or muted: W is low."
    assert last["text"].startswith("*Ended or muted.*")
    [end] = wait_for(lambda: channels.pagerduty[1:], 30, "its end in PagerDuty")
    assert (end["event_action"], end["dedup_key"]) == ("resolve", event["dedup_key"])
    assert end["payload"]["summary"].startswith("[acme] Ended or muted: ")


def test_names_are_text_and_a_long_list_is_cut(channels):
    names = ["@channel", "<!channel>", "<@U123>", "<http://x|y>", "www.x.com", "a&lt;b", ":fire:"]
    names += ["two\nlines", "\u202eevil"]
    post(channels, *(alert(name, tenant=name) for name in names))
    post(channels, *(alert(f"agent-{n}", tenant="many") for n in range(12)))
    wait_for(lambda: "of 12" in str(channels.slack), 30, "the long list")
    wait_for(lambda: len(channels.slack) > len(names) < len(channels.pagerduty), 30, "the rest")
    *_, many = (each for each in channels.slack if "[many]" in str(each))
    assert many["attachments"][0]["title"] == "[many] W is low. (12 alerts)"
    assert many["attachments"][0]["text"].count("•") == 10

    live = r"@\w|<[!@#\w]|://|\w\.\w|:\w+:|\u202e"
    titles = set()
    for message in (each for each in channels.slack if "[many]" not in str(each)):
        assert not message.get("link_names")
        [shown] = message["attachments"]
        assert shown["text"].count("\n") == 2
        own = shown["text"].replace(f"<{PAGE}|Open>", "").replace(f"<{RUNBOOK}|Runbook>", "")
        assert not re.search(f"[<>]|{live}", " ".join((own, shown["title"], shown["fallback"])))
        titles.add(unescape(shown["title"]).replace(ZERO_WIDTH, ""))
    assert titles == {f"[{name}] W is low." for name in (*names[:-2], "two lines", "evil")}
    for payload in (each["payload"] for each in channels.pagerduty):
        listed = payload["custom_details"]["firing"].replace(PAGE, "")
        assert not re.search(live, f"{payload['summary']} {listed}")


def test_a_worker_s_trouble_reaches_slack_with_working_links_and_a_mute_quiets_it(
    cluster, settings, channels, tmp_path
):
    worker = cluster.worker(grace_seconds=1)
    who = {"tenant": "R&D west", "agent": "<!channel> a+b"}
    now = now_ms()
    send_actions(
        settings, [act("profile", now, silence_seconds=1, **who), act("heartbeat", now, **who)]
    )
    options = {"alertmanager": channels.alertmanager, "env": {"FLEETPULSE_PAGE_URL": worker.url}}
    with running_prometheus(tmp_path, [worker.url], **options) as prometheus:
        text = attachment(channels, 0)["text"]
        assert DORMANT.next_step in text
        assert set(links(text)) == {"Open", "Runbook"}
        page, runbook = (urlsplit(links(text)[name]) for name in ("Open", "Runbook"))
        assert f"http://{page.netloc}" == worker.url
        assert parse_qs(page.fragment) == {key: [name] for key, name in who.items()}
        assert runbook.netloc == prometheus.address
        assert f'id="{runbook.fragment}"'.encode() in prometheus.request(runbook.path)[1]
        [held] = json.loads(channels.alertmanager.request("/api/v2/alerts")[1])
        assert set(held["labels"]) == {"alertname", "severity", "tenant", "agent"}

        mute = json.dumps({"agent": who["agent"], "seconds": 600})
        assert (
            worker.request("POST", "/v1/mutes", mute, {"Content-Type": "application/json"})[0]
            == 201
        )
        assert "Ended or muted" in attachment(channels, 1)["title"]
        worker.kill()
        wait_for(lambda: prometheus.query("up offset 1s == 0"), what="failed scrapes")
        assert prometheus.query("fleetpulse:agent_dormant")
        assert not prometheus.query('ALERTS{alertname="FleetpulseAgentDormant"}')
        assert len(channels.slack) == 2


@pytest.mark.thorough
def test_a_mute_outlasts_a_restart_ends_when_lifted_and_ends_by_itself(cluster, settings, tmp_path):
    worker = cluster.worker(grace_seconds=1)
    now = now_ms()
    send_actions(settings, [act("profile", now, silence_seconds=1), act("heartbeat", now)])
    alerts = 'ALERTS{alertname="FleetpulseAgentDormant"}'

    def mute(seconds):
        body = json.dumps({"concern": DORMANT.name, "seconds": seconds})
        assert (
            worker.request("POST", "/v1/mutes", body, {"Content-Type": "application/json"})[0]
            == 201
        )
        wait_for(lambda: not prometheus.query(alerts), 10, "the mute to hold")

    with running_prometheus(tmp_path, [worker.url]) as prometheus:
        wait_for(lambda: prometheus.query(alerts), what="the alert")
        mute(600)
        muted_at = now_ms()
        worker.kill()
        wait_for(lambda: prometheus.query("up == 0"), what="a failed scrape")
        worker.start()
        wait_for(lambda: prometheus.query("fleetpulse_worker_ready == 1"), what="its return")
        wait_for(lambda: prometheus.query("min_over_time(up[3s]) == 1"), what="a few scrapes")
        assert not prometheus.query(f"count_over_time({alerts}[{now_ms() - muted_at}ms])")

        assert worker.request("DELETE", f"/v1/mutes?concern={DORMANT.name}")[0] == 200
        wait_for(lambda: prometheus.query(alerts), 10, "the lifted mute to end")
        mute(6)
        worker.kill()
        wait_for(lambda: prometheus.query(alerts), 15, "the mute to end by itself")
