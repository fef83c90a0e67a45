"""The trace stage with no broker: restarts, batching, expiry and caps."""

import random
import sys
from operator import attrgetter

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.stages import feed
from fleetpulse.streams.stages.traces import FINISHED_MS
from tests.support.parity import replayable, tenant_differences
from tests.support.reading import read_bytes
from tests.support.spans import (
    MARKER,
    OPENAI,
    START_MS,
    as_json,
    as_protobuf,
    run,
    span,
    step,
    tool,
)
from tests.support.stages import Driver
from tests.support.strain import RECORD_BYTES
from tests.support.traces import TraceDriver

SETTINGS = Settings()
CRASHED = {"code": 2, "message": MARKER}
UNNAMED = "unnamed agent of unknown_service"
SHAPES = ("ids", "names", "turns", "unnamed")


def one_run(trace, shape, calls=2, crashes=False):
    """It starts `trace` seconds in, and may have a nested run. Spans are in order of their ends."""
    agent = f"agent-{shape}"
    ids = {"gen_ai.agent.call.id": "a"} if shape == "ids" else {}
    own = {"agent": None if shape == "unnamed" else agent, "trace": trace}
    spans, at = [], trace
    for number in range(1, calls + 1):
        turn = 10 * number if shape in ("turns", "unnamed") else 1
        used = ids | {"gen_ai.usage.input_tokens": 100 + trace}
        spans.append(step(10 * number + 1, turn, at, at + 0.01, used, **own))
        if number == 2:
            spans.append(run(2, at + 0.01, at + 0.015, agent="inner", parent=22, trace=trace))
        spans.append(tool(10 * number + 2, turn, at + 0.01, at + 0.02, ids, **own))
        spans += [span(turn, 1, at, at + 0.02, trace=trace)] * (turn != 1)
        at += 0.02
    status = {"status": CRASHED} if crashes else {}
    return [*spans, run(1, trace, at + 0.01, ids, agent=agent, trace=trace, **status)]


def fleet():
    """Each shape of trace, with crashes at the end, and a loop where steps have names."""
    traces = [one_run(n, SHAPES[n % 4], crashes=n > 16) for n in range(1, 41)]
    traces += [one_run(41 + n, shape, calls=12) for n, shape in enumerate(SHAPES[:3])]
    return [each for spans in traces for each in spans]


def in_batches(items, rng):
    while items:
        size = rng.choice((1, 2, 5, 40))
        yield items[:size]
        items = items[size:]


def records_of(spans, **options):
    return pack(decode_spans(as_json(*spans, **options), "json", SETTINGS).spans)


def by_id(actions):
    return sorted(actions, key=attrgetter("id"))


@pytest.fixture
def from_files(tmp_path):
    return read_bytes(tmp_path, as_json(*fleet()))[0]


@pytest.mark.parametrize("seed", range(10))
def test_any_batching_and_any_crashes_give_the_actions_of_files_once(from_files, seed):
    rng, driver = random.Random(seed), TraceDriver(SETTINGS)
    for batch in in_batches(fleet(), rng):
        driver.append(records_of(batch) * rng.choice((1, 1, 2)))  # An exporter may retry.
        if rng.random() < 0.5:
            driver.commit(checkpoint=rng.random() < 0.1)
        if rng.random() < 0.2:
            driver.move_to(driver.now + FINISHED_MS)
        if rng.random() < 0.3:
            driver.crash()
    driver.commit()
    assert by_id(driver.actions) == by_id(from_files)


def scored(actions):
    driver = Driver(SETTINGS, START_MS + 60_000)
    driver.send(actions, feed.TRACED)
    driver.settle()
    return driver


@pytest.mark.parametrize("seed", range(5))
def test_traces_that_overtake_each_other_give_the_scores_of_files(from_files, seed):
    rng, traces = random.Random(seed), {}
    for batch in in_batches(fleet(), rng):
        rng.shuffle(batch)
        for record in records_of(batch):
            traces.setdefault(record[0], []).append(record)
    turns = [trace_id for trace_id, records in traces.items() for _ in records]
    rng.shuffle(turns)
    driver = TraceDriver(SETTINGS)
    driver.append(traces[trace_id].pop(0) for trace_id in turns)
    live = scored(driver.commit())
    expected = replay(from_files, SETTINGS, at=live.now)
    assert tenant_differences(live.cards(), expected.tenants) == []
    assert replayable(live.transitions()) == replayable(expected.transitions)
    assert {"agent.failing", "run.looping"} <= {each.type for each in expected.transitions}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_traces_own_spans_in_any_order_lose_no_call_and_leave_no_run_open(shape):
    for seed in range(50):
        spans, driver = one_run(1, shape, calls=3), TraceDriver(SETTINGS)
        random.Random(seed).shuffle(spans)
        for each in spans:
            driver.send(each)
        card = scored(driver.actions).cards()["default"]["agents"][f"agent-{shape}"]
        assert (card["liveness"]["state"], card["runs"]["open"]) == ("idle", 0)
        assert (card["runs"]["clean"], card["tokens"]["input"]) == (1, 303)


def test_files_also_give_up_on_an_unnamed_run(tmp_path):
    spans = step(2, 1, 0, 1, agent=None), run(1, 5000, 5001, trace=2)
    actions, tally = read_bytes(tmp_path, as_json(*spans, scope=OPENAI))
    [event] = [t for t in replay(actions, SETTINGS).transitions if t.type == "agent.dormant"]
    assert (event.agent, tally.pending) == (UNNAMED, 0)


def test_an_unnamed_run_hangs_by_its_tenants_limit():
    driver = TraceDriver(Settings(overrides=({"tenant": "*", "silence_seconds": 300},)))
    assert driver.send(step(2, 1, 0, 1, agent=None), scope=OPENAI) == []
    assert driver.move_to(START_MS + 299_000) == []
    assert driver.move_to(START_MS + 300_000)


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize(
    ("request_", "left"),
    [
        (Forget("another"), {"parent", "child", UNNAMED}),
        (Forget("default", "parent"), {"child", UNNAMED}),
        (Forget("default", UNNAMED), {"parent", "child", UNNAMED}),  # It could be anybody.
        (Forget("default"), {"child"}),
    ],
)
def test_an_open_trace_brings_back_nobody_who_was_forgotten(request_, left, crashes):
    driver = TraceDriver(SETTINGS)
    driver.send(step(2, 1, 0, 1, agent="parent"), step(4, 3, 2, 3, agent="child"))
    driver.send(step(2, 1, 0, 1, agent=None, trace=2), scope=OPENAI)
    sent = len(driver.actions)
    driver.forget(request_)
    driver.commit()
    if crashes:
        driver.crash()
    driver.send(step(5, 3, 8, 9, agent="child"))
    driver.move_to(START_MS + DAY_MS)
    assert {each.agent for each in driver.actions[sent:]} == left
    assert driver.dead_letters == []


def test_a_replay_does_not_forget_what_came_after_the_request():
    driver = TraceDriver(SETTINGS)
    driver.forget(Forget("default"))
    driver.send(step(2, 1, 0, 1, agent=None), scope=OPENAI)
    driver.crash()
    assert {each.agent for each in driver.move_to(START_MS + DAY_MS)} == {UNNAMED}


def unnamed_step(trace, tools):
    return step(2, 1, 0, 1, {"llm.tools.0.tool.json_schema": tools}, agent=None, trace=trace)


def learn(driver, trace, agent, tools):
    driver.send(unnamed_step(trace, tools), scope=OPENAI)
    driver.send(run(1, 0, 2, agent=agent, trace=trace))


@pytest.mark.parametrize(("twin", "left"), [(False, {"stayer"}), (True, {"stayer", "twin"})])
def test_every_partition_knows_a_forgotten_agents_waiting_steps(twin, left):
    first = TraceDriver(SETTINGS)
    second = TraceDriver(SETTINGS, beside=first)
    learn(first, 1, "leaver", "saw")
    learn(first, 2, "stayer", "drill")
    if twin:
        learn(second, 3, "twin", "saw")
    second.send(unnamed_step(4, "saw"), unnamed_step(5, "drill"), scope=OPENAI)
    request = Forget("default", "leaver")
    first.forget(request)
    second.forget(request)
    assert first.counters.spans.ignored_for("forgotten") == (not twin)
    woken = {each.agent for each in second.move_to(START_MS + DAY_MS)}
    assert woken == left


def test_nothing_of_a_forgotten_agent_stays_once_its_traces_have_expired():
    driver = TraceDriver(SETTINGS)
    learn(driver, 1, "leaver", "saw")
    learn(driver, 2, "stayer", "drill")
    driver.forget(Forget("default", "leaver"))
    driver.move_to(START_MS + FINISHED_MS)
    stored = b"".join(driver.changelog.values())
    assert b"stayer" in stored and b"leaver" not in stored


def test_traces_expire_with_tombstones_and_a_replay_does_not_revive_them():
    driver = TraceDriver(SETTINGS)
    driver.send(*one_run(1, "ids"), *(step(n, 1, 0, 1, agent=None, trace=2) for n in (2, 3)))
    sent = len(driver.actions)
    for time, left in ((FINISHED_MS - 1, 2), (FINISHED_MS, 1), (2 * DAY_MS, 0)):
        driver.move_to(START_MS + time)
        driver.crash()
        assert len(driver.stage.traces) == len(driver.changelog) == left
    driver.commit()
    assert (len(driver.actions), driver.counters.spans.ignored_for("unowned")) == (sent, 2)


def test_a_trace_that_is_evicted_and_comes_again_in_one_transaction_is_stored():
    driver = TraceDriver(Settings(otel_max_spans=1))
    for trace, id in ((1, 2), (2, 2), (1, 3)):
        driver.append(records_of([step(id, 1, 0, 1, agent=None, trace=trace)]))
    driver.commit()
    driver.crash()
    assert [each.kind for each in driver.send(run(1, 0, 2))] == ["model_call", "dispatch", "status"]


def test_another_programs_record_is_one_dead_letter_without_its_bytes():
    driver = TraceDriver(SETTINGS)
    driver.append([(None, as_protobuf(run(1, 0, 1))), (bytes(16), b"\3" + MARKER.encode())])
    driver.commit()
    driver.crash()
    driver.commit()
    found = [(each.topic, each.code, each.key, each.value) for each in driver.dead_letters]
    assert found == [("fleetpulse.span-feed", "undecodable", None, None)] * 2


def test_a_newer_releases_record_stops_the_worker():
    [(key, value)] = records_of([run(1, 0, 1)])
    with pytest.raises(Failure, match="upgrade fleetpulse"):
        TraceDriver(SETTINGS).append([(key, b"\x7f" + value[1:])])


def test_the_longest_names_still_fit_a_record():
    name = "\U0001f600" * 200
    values = dict.fromkeys(("session.id", "service.version", "gen_ai.tool.name"), name)
    records = records_of(tool(2 + n, 1, 0, 1, values, agent=name) for n in range(1000))
    assert max(len(value) for _, value in records) < RECORD_BYTES


def test_a_flood_of_traces_costs_the_finished_first_and_then_the_quietest():
    driver = TraceDriver(Settings(otel_max_spans=100))
    driver.send(step(2, 1, 0, 1, agent=None))
    for trace in range(2, 500):
        driver.send(run(1, 0, 1, trace=trace))
    assert (len(driver.send(run(1, 0, 2))), driver.counters.overflow) == (3, {})
    for trace in range(500, 1000):
        driver.send(step(2, 1, 0, 1, agent=None, trace=trace))
    assert len(driver.changelog) == driver.stage.size == 100
    assert driver.counters.overflow == {"otel_max_spans": 400}
    assert [len(driver.send(run(1, 0, 2, trace=trace))) for trace in (999, 500)] == [3, 2]


def changing(n):
    return {"output.value": str(n)}


ENDLESS = {
    "named": lambda n: [tool(n, 1, n, n, {"gen_ai.agent.call.id": "a"})],
    "unnamed": lambda n: [tool(n, 1, n, n, changing(n), agent=None)],
    "no agent's": lambda n: [step(n, 1, n, n, agent=None)],
    "turns": lambda n: [tool(n, n + 10**6, n, n), span(n + 10**6, 1, n, n)],
    "orphans": lambda n: [tool(n, n + 10**6, n, n, agent=None)],
    "open runs": lambda n: [step(n, n + 10**6, n / 1000, n / 1000, agent=f"agent-{n % 7}")],
    "ended runs": lambda n: [run(n, n, n, {"gen_ai.agent.call.id": str(n)}, parent=1)],
    "a chain": lambda n: [span(n, n + 1, n, n)],
}


def lines_run(call):
    """A measure of work that no other process disturbs."""
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        call()
    finally:
        sys.settrace(before)
    return lines


@pytest.mark.parametrize("flood", ENDLESS)
def test_one_endless_trace_takes_bounded_room_and_work(flood):
    driver = TraceDriver(Settings(otel_max_spans=200))

    def send(start, stop):
        for first in range(start, stop, 50):
            driver.send(*(each for n in range(first, first + 50) for each in ENDLESS[flood](n)))

    def cost(start):
        before = driver.written_bytes
        lines = lines_run(lambda: send(start, start + 300))
        driver.commit(checkpoint=True)
        return lines, driver.written_bytes - before

    send(2, 602)
    early = cost(602)
    send(902, 3002)
    late = cost(3002)
    assert late[0] < 1.3 * early[0] and late[1] < 2 * early[1]
    assert driver.stage.size <= 200 and sum(map(len, driver.changelog.values())) < 100_000
    lossy = flood in ("unnamed", "no agent's", "orphans", "open runs")
    assert ("otel_max_spans" in driver.counters.overflow, driver.dead_letters) == (lossy, [])


@pytest.mark.parametrize("turns", [False, True])
@pytest.mark.parametrize("agent", ["builder", None])
def test_a_loop_is_found_after_any_number_of_other_calls(agent, turns):
    driver = TraceDriver(Settings(otel_max_spans=100))
    for n in range(2, 402):
        turn, at = 1000 + n if turns else 1, n / 100
        driver.send(tool(n, turn, at, at, changing(min(n, 392)), agent=agent))
        if turns:
            driver.send(span(turn, 1, at, at))
    [looping] = scored(driver.actions).transitions("run.looping")
    assert looping.details["evidence"][0]["trace"] == f"{1:032x}"
