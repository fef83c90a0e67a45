import json

import pytest

from fleetpulse.schemas.mutes import Mute, Mutes, Scope
from fleetpulse.schemas.times import parse_duration
from fleetpulse.scorers.muting import MAX_MUTES, new_mute, scope_of
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("30 min", 1800), ("1h30m", 5400), (" 1.5H ", 5400), ("2 days", 172_800)],
)
def test_lengths_of_time(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "h", "-1h", "1h30", "1 month", "1e3s", "soon 2h"])
def test_what_is_no_length_of_time(text):
    with pytest.raises(ValueError, match="is not a length of time"):
        parse_duration(text)


def test_names_are_cleaned_as_an_actions_are_and_a_concern_may_go_by_its_alert():
    scope = scope_of(" acme ", "cafe\u0301", "FleetpulseAgentDormant")
    assert scope == Scope("acme", "caf\u00e9", "agent.dormant")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--for", "2h"], "name an agent, a tenant or a concern"),
        (["--end"], "name an agent, a tenant or a concern"),
        (["--concern", "agent.dormnt"], "did you mean 'agent.dormant'?"),
        (["--agent", "a", "--concern", "tenant.outage"], "leave the agent out"),
        (["--agent", " "], "agent"),
        (["--agent", "a", "--for", "2"], "expected the form 30m"),
        (["--agent", "a", "--end", "--for", "2h"], "neither --for nor --note"),
    ],
)
def test_a_wrong_mute_is_refused_before_kafka_is_asked(capsys, arguments, cause):
    assert run(["mute", "--broker", f"127.0.0.1:{free_port()}", *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_the_limits():
    full = Mutes(Mute(agent=f"a{n}", since=0, until=10) for n in range(MAX_MUTES))
    assert new_mute(Scope(agent="a0"), 60, "", 5, full).until == 60_005
    assert new_mute(Scope(agent="new"), 60, "", 10, full).until == 60_010
    for seconds, note, held, cause in [
        (60, "", full, "1,000 mutes already"),
        (0, "", Mutes(), "from a second to 90 days"),
        (float("inf"), "", Mutes(), "from a second to 90 days"),
        (60, "x" * 501, Mutes(), "501 characters"),
    ]:
        with pytest.raises(ValueError, match=cause):
            new_mute(Scope(agent="new"), seconds, note, 5, held)


def test_a_mute_holds_on_every_worker_survives_a_restart_and_ends_by_itself(cluster, capsys):
    one, two = workers = cluster.worker(wait=False), cluster.worker(wait=False)

    def notes(worker):
        answer = json.loads(worker.get("/v1/mutes"))
        return None if answer["partial"] else [each["note"] for each in answer["mutes"]]

    def post(**fields):
        status, body = one.request("POST", "/v1/mutes", json.dumps(fields))
        return status, json.loads(body)

    def mute(*arguments):
        settings = cluster.settings
        status = run(["mute", "--broker", settings.broker, "--prefix", settings.prefix, *arguments])
        return status, capsys.readouterr().out

    for worker in workers:
        wait_for(lambda w=worker: w.status("/v1/mutes") and notes(w) == [], 90, "the mutes")
    status, out = mute(
        "--tenant", "acme", "--agent", "bot", "--for", "2h", "--note", "\x1b[2Jdeploy"
    )
    assert status == 0 and out.endswith(": bot in tenant acme (\\x1b[2Jdeploy)\n")
    cluster.produce([{"key": b"x", "value": b"not a mute"}], cluster.topics.mutes)
    assert post(concern="w.low", seconds=3600, note="known")[0] == 201
    assert "known" in notes(one)  # at once, for the page that set it
    both = ["known", "\x1b[2Jdeploy"]
    wait_for(lambda: notes(one) == notes(two) == both, what="both workers")

    two.kill()
    two.start(wait=False)
    wait_for(lambda: two.status("/v1/mutes") and notes(two) == both, 90, "the restarted worker")
    series = 'fleetpulse_mute_end_timestamp_seconds{agent="bot",concern="",tenant="acme"}'
    assert series in two.get("/metrics")
    assert [json.loads(line)["note"] for line in mute("--json")[1].splitlines()] == both

    assert two.request("DELETE", "/v1/mutes?concern=w.low")[0] == 200
    written = len(cluster.records(cluster.topics.mutes))
    assert two.request("DELETE", "/v1/mutes?concern=w.low")[0] == 404
    assert len(cluster.records(cluster.topics.mutes)) == written + 1, "it may not have read of one"
    assert mute("--concern", "w.low", "--end")[0] == 1
    assert post(tenant="acme", agent="bot", seconds=3, note="shorter")[0] == 201
    wait_for(lambda: notes(two) in (["shorter"], []), what="the new end")
    wait_for(lambda: notes(one) == notes(two) == [], what="the mute to end")
    assert series not in two.get("/metrics") and "fleetpulse_mutes 0.0" in two.get("/metrics")

    for fields, cause in [
        ({"agent": "a"}, "seconds"),
        ({"agent": "a", "seconds": 60, "tennant": "x"}, "tennant"),
        ({"seconds": 60}, "name an agent"),
        ({"agent": "a", "seconds": 60, "note": "x" * 20_000}, "at most 16,384 bytes"),
    ]:
        status, answer = post(**fields)
        assert status in (400, 413) and cause in answer["error"]
