"""Apprise's own plugins, with each service's host replaced by a server on loopback."""

import email
import email.policy
import json
import socketserver
import subprocess
import threading
from urllib.parse import parse_qs

import pytest
import requests
from apprise import URLBase

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_settings
from fleetpulse.streams.notify.channel import Channel, channels
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.actions import T0
from tests.support.notices import PAGE, Listener, ending, event
from tests.support.processes import FLEETPULSE
from tests.support.webhook import SECRET, Webhook

SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
TEAMS = "workflows://teams.invalid:443/0123456789abcdef/signature"
DISCORD = f"discord://{'1' * 24}/{'t' * 64}"
PAGERDUTY = "pagerduty://integrationkey@apikey"
TRACE = "https://traces.example/t/4bf9_a"
LOUD_NAMES = [
    *("@channel", "<!channel>", "<@U0123>", "x@everyone", "<at>boss</at>", "<!subteam^S1|@ops>"),
    *("<https://evil.example|click>", "[click](https://evil.example)", "a\nNext: rm -rf"),
]


@pytest.fixture
def hook(monkeypatch):
    with Webhook() as running:
        request = requests.Session.request

        def to_loopback(session, method, url, **options):
            return request(session, method, f"http://{running.address}/", **options)

        monkeypatch.setattr(requests.Session, "request", to_loopback)
        monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
        yield running


def story(agent="night_builder", **settings):
    """The message of a crashing agent, and its resolution."""
    details = {
        "evidence": [{"run": "r-2"}, {"run": "r-1", "trace": "4bf9_a", "url": TRACE}],
        "changed": {"model": ["m-1", "m-2"]},
    }
    failing = event("agent.failing", T0, agent, summary=f"{agent} keeps crashing", details=details)
    end = ending(failing, T0 + 600_000, summary=f"{agent} is well")
    listener = Listener(**settings)
    listener.play(failing, end, then_seconds=1)
    return listener.messages


def send(url, messages):
    channel = Channel(url, 1)
    for each in messages:
        channel.send(each)


def test_a_webhook_is_told_what_since_when_what_changed_what_next_and_where(hook):
    send(hook.url, story())
    told, resolved = hook.messages
    assert (told["type"], told["title"]) == ("warning", "Failing: night_builder in acme")
    assert told["message"].splitlines() == [
        "night_builder keeps crashing",
        "Since: 2026-01-01 00:00:00Z",
        "Changed: the model went from m-1 to m-2",
        "Next: Read the error in a crashed run's trace, and undo what changed.",
        f"Page: {PAGE}#tenant=acme&agent=night_builder",
        f"Trace: {TRACE}",
    ]
    assert (resolved["type"], resolved["title"]) == ("success", f"Resolved: {told['title']}")
    assert "Lasted: 10 min, from 2026-01-01 00:00:00Z" in resolved["message"]


@pytest.mark.parametrize(
    ("settings", "links", "line"),
    [
        ({}, [], "Trace: a/b"),
        ({"trace_url": "http://t/{trace}"}, [("Trace", "http://t/a%2Fb")], ""),
    ],
)
def test_a_trace_that_the_worker_did_not_link(settings, links, line):
    listener = Listener(**settings)
    evidence = [{"trace": "a/b", "url": "javascript:alert(1)"}]
    listener.play(event("run.hung", details={"evidence": evidence}), then_seconds=60)
    [message] = listener.messages
    assert message.links[1:] == links
    assert "".join(message.lines[3:]) == line


def test_pagerduty_resolves_the_incident_that_it_opened(hook):
    first, second = story(), story("other")
    send(PAGERDUTY, [first[0], second[0], first[1]])
    opened, other, resolved = hook.messages
    assert [each["event_action"] for each in hook.messages] == ["trigger", "trigger", "resolve"]
    assert opened["dedup_key"] == resolved["dedup_key"] != other["dedup_key"]
    assert TRACE in opened["payload"]["summary"]


def test_slack_and_teams_get_links_that_are_whole(hook):
    send(SLACK, story()[:1])
    send(TEAMS, story()[:1])
    slack, teams = hook.messages
    assert f"Trace: {TRACE}" in slack["attachments"][0]["text"]
    assert f"[Trace]({TRACE})" in teams["attachments"][0]["content"]["body"][-1]["text"]


@pytest.mark.parametrize("url", [SLACK, f"{SLACK}?blocks=yes", TEAMS, DISCORD])
def test_a_name_pings_nobody_and_links_nowhere(hook, url):
    for name in LOUD_NAMES:
        send(url, story(name)[:1])
    assert len(hook.messages) == len(LOUD_NAMES)
    sent = json.dumps(hook.messages, ensure_ascii=False).replace("\\\\", "")
    active = ["@channel", "@everyone", "@ops", "<!", "<@", "<at>", "https://evil", "\\nNext: rm"]
    assert [each for each in [*active, "mention"] if each in sent] == []
    assert "channel" in sent


@pytest.mark.parametrize("name", [*LOUD_NAMES, "claude@web", "v1.", "é ü/+&#"])
def test_the_link_to_the_page_names_the_agent_exactly(name):
    link = story(name)[0].links[0][1]
    assert parse_qs(link.partition("#")[2]) == {"tenant": ["acme"], "agent": [name]}
    assert link[-1].isalnum()


def test_an_ordinary_name_with_an_at_sign_can_be_copied():
    assert story("claude@web")[0].title == "Failing: claude@web in acme"


def test_email():
    mails = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    mails.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(
                    b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n"
                )

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        port = server.server_address[1]
        send(f"mailto://127.0.0.1:{port}?from=a@example.com&to=b@example.com", story()[:1])
    [mail] = mails
    assert mail["Subject"] == "Failing: night_builder in acme"
    assert f"Trace: {TRACE}" in mail.get_body(["plain"]).get_content()


def test_the_variable_holds_several_urls_and_a_url_may_hold_a_comma():
    urls = f"mailto://127.0.0.1?from=a@example.com&to=b@example.com,c@example.com {SLACK},{TEAMS}"
    settings = load_settings({}, {"FLEETPULSE_NOTIFY_URLS": urls})
    assert [each.label[:11] for each in channels(settings)] == [
        "URL 1 (E-Ma",
        "URL 2 (Slac",
        "URL 3 (Powe",
    ]
    assert "slack" not in repr(settings)
    assert (
        len({each.id_with("p") for each in channels(Settings(notify_urls=(SLACK, TEAMS, SLACK)))})
        == 2
    )


def fleetpulse(*arguments):
    """In a process of its own, since pytest would catch what Apprise logs."""
    done = subprocess.run([*FLEETPULSE, *arguments], capture_output=True, text=True)
    assert SECRET not in done.stdout + done.stderr
    return done


def test_a_sample_goes_to_each_url_and_a_failure_shows_no_secret():
    with Webhook(403) as refusing, Webhook() as taking:
        closed = f"json://user:{SECRET}@127.0.0.1:{free_port()}/{SECRET}"
        done = fleetpulse("notify", "--test", refusing.url, closed, taking.url)
    assert taking.titles == ["A test of fleetpulse notify"]
    assert (done.returncode, done.stdout) == (1, "Sent a sample to URL 3 (JSON).\n")
    assert all(each in done.stderr for each in ("URL 1 (JSON)", "403", "URL 2 (JSON)"))


@pytest.mark.parametrize("arguments", [["notify", f"slack://{SECRET}"], ["up", "--notify", SECRET]])
def test_a_url_that_apprise_cannot_use_is_refused_and_not_shown(arguments):
    done = fleetpulse(*arguments)
    assert done.returncode == 2 and "cannot use URL 1" in done.stderr
