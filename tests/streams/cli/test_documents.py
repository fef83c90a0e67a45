"""`report` and `explain`, from files and from a worker."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from fleetpulse.schemas.encoding import action_to_json, encode_action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.http_client import own_url
from tests.support.actions import T0, act, tasks
from tests.support.documents import by_hand
from tests.support.runs import troubled_fleet
from tests.support.transcripts import SAMPLES, jsonl
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

EMPTY = b'{"at": "2026-01-01T00:00:00.000Z", "partial": true, "tenants": {}}'


@pytest.fixture
def log(tmp_path):
    actions = [
        *tasks("blocked", 10),
        *tasks("green", 10, tenant="beta"),
        act("dispatch", agent="plugin:review:Security", outcome="clean"),
    ]
    (tmp_path / "log.jsonl").write_bytes(jsonl(*map(action_to_json, actions)))
    return str(tmp_path / "log.jsonl")


@contextmanager
def stub(status: int, body: bytes = b"") -> Iterator[tuple[str, list]]:
    """A server with one answer. Yields its URL, and the path and token of each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Authorization"]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def test_a_report_in_markdown(log, capsys):
    assert run(["report", log, "--markdown", "--at", str(T0 + 3_600_000)]) == 0
    out = capsys.readouterr().out
    assert out.startswith("# Fleet report\n\nAs of 2026-01-01 01:00Z.\n\n## Needs attention")
    assert "1. **Dormant (2)**\n   - acme/builder: silent for 60 min" in out
    assert "**Run:** fleetpulse explain builder FILE..." in out


def test_a_name_is_explained_in_each_tenant_unless_one_is_chosen(log, capsys):
    assert run(["explain", "builder", log]) == 0
    assert capsys.readouterr().out.count("builder in tenant") == 2
    assert run(["explain", "builder", log, "--tenant", "beta"]) == 0
    out = capsys.readouterr().out
    assert out.startswith("builder in tenant beta")
    assert "acme" not in out


@pytest.mark.parametrize(
    ("args", "sentence"),
    [
        (["bilder"], "There is no agent 'bilder'; did you mean builder?"),
        (["secur"], "did you mean plugin:review:Security?"),
        (["zzz"], "There is no agent 'zzz', only builder and plugin:review:Security."),
        (["builder", "--tenant", "acne"], "There is no tenant 'acne', only acme and beta."),
    ],
)
def test_an_unknown_name_gets_near_ones(log, capsys, args, sentence):
    assert run(["explain", *args, log]) == 1
    assert capsys.readouterr().err.endswith(sentence + "\n")


def test_the_sample_transcripts(capsys):
    assert run(["explain", "Explore", str(SAMPLES)]) == 0
    assert by_hand(capsys.readouterr().out)["error ratio"] == 2 / 8


@pytest.mark.parametrize(
    "args", [["--at", "2026-01-01"], ["--days", "3"], ["--format", "actions"], ["log.jsonl"]]
)
def test_what_only_files_can_do_is_refused_with_a_url(args):
    with stub(200, EMPTY) as (url, requests):
        assert run(["report", "--url", url, *args]) == 2
    assert requests == []


@pytest.mark.parametrize("form", ["ftp://{}", "http://me:hunter2@{}", "http://{}x", "http://"])
def test_a_url_that_cannot_be_used(form, capsys):
    with stub(200, EMPTY) as (url, _):
        assert run(["report", "--url", form.format(url.removeprefix("http://"))]) == 2
    assert "hunter2" not in capsys.readouterr().err


def test_the_token_is_sent_and_a_partial_answer_is_marked(capsys, monkeypatch):
    monkeypatch.setenv("FLEETPULSE_TOKEN", "s3cret")
    with stub(200, EMPTY) as (url, requests):
        assert run(["report", "--url", f"{url}/pulse/"]) == 0
        assert run(["explain", "builder", "--url", url]) == 1
    assert requests[0] == ("/pulse/v1/scorecard", "Bearer s3cret")
    out, err = capsys.readouterr()
    assert "This answer is partial" in out
    assert "another worker may hold it" in err


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, b"", "wants a token"),
        (302, b"", "HTTP 302"),
        (200, b"<html>", "not a fleetpulse worker"),
        (200, b'{"at": "now", "tenants": {"a": {}}}', "not a fleetpulse worker"),
    ],
)
def test_a_wrong_answer_gets_one_sentence(status, body, words, capsys):
    with stub(status, body) as (url, requests):
        assert run(["report", "--url", url]) == 1
    [sentence] = capsys.readouterr().err.splitlines()
    assert words in sentence
    assert len(requests) == 1


def test_so_does_no_answer(capsys):
    with socket.socket() as held:  # Bound, so that it is nobody else's; but not listening.
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        assert run(["report", "--port", str(port)]) == 1
    [sentence] = capsys.readouterr().err.splitlines()
    assert f"No worker answers at http://127.0.0.1:{port} (Connection refused)" in sentence


@pytest.mark.parametrize(("host", "reached"), [("0.0.0.0", "127.0.0.1"), ("::", "[::1]")])
def test_a_worker_that_listens_everywhere_is_asked_on_loopback(host, reached):
    assert own_url(Settings(host=host, port=7)) == f"http://{reached}:7"


def test_a_real_worker_is_explained_with_its_own_weights(cluster, settings, capsys):
    send_actions(settings, tasks("blocked", 10, now_ms()))
    worker = cluster.worker(rs_usage_weight=0.8)

    def relevance():
        agents = worker.scorecard()["tenants"].get("acme", {}).get("agents", {})
        card = agents.get("builder")
        return card and card["w"]["actions"] == 10 and card["relevance"]

    score = wait_for(relevance, what="the agent's RS")["score"]
    assert run(["explain", "builder", "--url", worker.url]) == 0
    assert by_hand(capsys.readouterr().out)["RS"] == pytest.approx(score) == 90
    assert run(["report", "--port", str(worker.settings.port)]) == 0
    out = capsys.readouterr().out
    assert "builder: W 0.05 over 10 actions" in out
    assert "partial" not in out


def test_score_and_report_show_the_cards_concerns_and_link_to_their_traces(tmp_path, capsys):
    file = tmp_path / "runs.jsonl"
    actions = [each for each in troubled_fleet() if each.time < T0 + 106 * MINUTE_MS]
    file.write_bytes(b"\n".join(encode_action(each, "json") for each in actions))

    def output(*words):
        assert run([*words, str(file), "--set", "trace_url=https://ph.example/t (1)/{trace}"]) == 0
        return " ".join(capsys.readouterr().out.split())

    tenant = json.loads(output("score", "--json"))["tenants"]["acme"]
    concerns = [each for card in (tenant, *tenant["agents"].values()) for each in card["concerns"]]
    assert {each["name"] for each in concerns} >= {"tool.failing", "run.hung", "agent.overdue"}
    score, report, markdown = output("score"), output("report"), output("report", "--markdown")
    for concern in concerns:
        assert concern["next_step"] in report
    for url in (each["evidence"][0]["url"] for each in concerns):
        assert url in score
        assert url in report
        assert f"]({url.replace('t (1)', 't%20%281%29')})" in markdown
