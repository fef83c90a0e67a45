import inspect
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from msgspec import structs

from fleetpulse.schemas.actions import KINDS, Dispatch, Journal
from fleetpulse.schemas.vocabulary import DIMENSIONS
from fleetpulse.streams.client import Client
from fleetpulse.streams.client.backlog import MAX_BYTES, Backlog
from fleetpulse.streams.client.checking import Checked

ENVELOPE = {"id", "time", "tenant", "session", "agent", "run", "trace", "instance", "version"}
ENVELOPE |= {"attended"}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_a_method_that_passes_on_all_its_fields(kind, client, monkeypatch):
    passed = []
    monkeypatch.setattr(client, "_report", passed.append)
    monkeypatch.setattr(client._workload, "report", passed.append)
    fields = [field for field in structs.fields(KINDS[kind]) if field.name not in ENVELOPE]
    arguments = {field.name: object() for field in fields}
    getattr(client, kind)(**arguments)
    assert passed[0].items() >= {"kind": kind, **arguments}.items()
    parameters = inspect.signature(getattr(client, kind)).parameters
    for field in fields:
        assert (parameters[field.name].default is inspect.Parameter.empty) == field.required


def test_the_envelope_can_be_overridden(client, reported):
    envelope = {"id": "d-1", "agent": "other", "tenant": "beta", "session": "s"}
    client.dispatch("blocked", task="fix", time=datetime(1970, 1, 2, tzinfo=UTC), **envelope)
    assert reported == [Dispatch(outcome="blocked", task="fix", time=86_400_000, **envelope)]


def test_what_a_worker_forgives_is_forgiven(client, reported):
    client.dispatch("CLEAN", agent=" a ", id="")
    client.dispatch("clean", agent="a", task="cut \ud83d")
    assert [(a.outcome, a.agent, bool(a.id)) for a in reported] == [("clean", "a", True)] * 2
    assert reported[1].task == "cut \ufffd"


def test_each_action_gets_an_id_of_its_own(client, reported):
    client.heartbeat()
    client.maturity("code", dict.fromkeys(DIMENSIONS, 2))
    assert len({action.id for action in reported} - {None}) == 2
    assert {action.tenant for action in reported} == {"acme"}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda c: c.task("gren"), ValueError, "verdict must be one of"),
        (lambda c: c.surprise(float("nan")), ValueError, "level must be"),
        (lambda c: c.interaction(1, True, payoff=float("nan")), ValueError, "payoff must be"),
        (lambda c: c.signals({"yung": 1}), ValueError, "young"),
        (lambda c: c.maturity("code", {"intent": 1}), ValueError, "scores lacks"),
        (lambda c: c.heartbeat(time="2999-01-01"), ValueError, "10 minutes"),
        (lambda c: c.dispatch("clean", task="x" * 70_000), ValueError, "64 KiB"),
        (lambda c: c.task("green", iteration=2), TypeError, "'iteration'"),
        (lambda c: c.need("review", agent="a"), TypeError, "'agent'"),
        (lambda c: c.work(task_type="x" * 201), ValueError, "task_type has 201"),
        (lambda c: c.work().set_outcome("fine"), ValueError, "outcome must be"),
        (lambda _: Client().heartbeat(), ValueError, "agent is missing"),
        (lambda _: Client("127.0.0.1:port"), ValueError, "host:port"),
        (lambda _: Client(security_protocol="SASL_SSL"), ValueError, "sasl_username"),
        (lambda _: Client(buffer_size=0), ValueError, "buffer_size"),
    ],
)
def test_a_wrong_argument_raises_at_once(client, reported, call, error, words):
    with pytest.raises(error, match=words):
        call(client)
    assert not reported


def test_importing_the_client_loads_no_framework():
    code = "import sys, fleetpulse.streams.client; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "kafka" in modules
    assert not modules & {"faust", "aiokafka", "aiohttp", "rich", "click"}


def test_a_record_pushed_out_on_its_way_to_kafka_is_not_counted_as_lost():
    records = [Checked(Journal(time=n, agent="a"), 1) for n in range(6)]
    backlog = Backlog(3)
    for record in records:
        backlog.append(record)
    backlog.confirm(first=0, count=2)
    assert (backlog.dropped, backlog.peek(9)) == (1, records[3:])


def test_the_backlog_is_bounded_in_bytes_too():
    backlog, record = Backlog(1000), Checked(Journal(time=0, agent="a"), MAX_BYTES // 64)
    for _ in range(70):
        backlog.append(record)
    assert (len(backlog), backlog.dropped) == (64, 6)
