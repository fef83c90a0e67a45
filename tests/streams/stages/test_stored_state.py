"""State that a release has written opens whole in every later one.

Each format version keeps a fixture. Write the current one, once, before it is released:
`python -m tests.streams.stages.test_stored_state`.
"""

import gzip
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import pytest
from msgspec import json, msgpack, structs

from fleetpulse.schemas.actions import Dispatch, ToolCall
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS, SECOND_MS
from fleetpulse.streams.engine.entries import FORMAT_VERSION
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.stages.feed import TRACED
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import T0, tasks
from tests.support.parity import differences
from tests.support.runs import INCIDENTS, troubled_fleet
from tests.support.stages import Driver, Record

FIXTURES = Path(__file__).parents[2] / "fixtures"


def fixture_path(version):
    return FIXTURES / f"state-v{version}.msgpack.gz"


def plain(cards):
    return json.decode(json.encode(cards))


def lost(cards, stored):
    """What a later release says differently. It may say more."""
    return [each for each in differences(plain(cards), stored) if each[2] != "absent"]


def load(version):
    return msgpack.decode(gzip.decompress(fixture_path(version).read_bytes()))


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return load(request.param)


def test_the_tables_give_the_scores_that_they_were_written_with(stored):
    driver = Driver(Settings(), stored["now"], stored["tables"], stored["offsets"])
    assert lost(driver.cards(), stored["cards"]) == []


def test_stored_ids_are_still_repeats(stored):
    driver = Driver(Settings(), stored["now"], stored["tables"], stored["offsets"])
    start = stored["offsets"][0]
    records = [Record(start + n, stored["now"], None, v) for n, v in enumerate(stored["repeats"])]
    driver.agents.apply(records, stored["now"], stored["now"])
    assert driver.context.counters.duplicates == len(records) > 0


def test_a_table_in_which_only_some_entries_were_written_again_opens_whole(stored):
    driver = Driver(Settings(), stored["now"], stored["tables"], stored["offsets"])
    tenant, agent = next(name for name, each in driver.agents.agents.items() if each.state.w)
    news = [
        Dispatch(time=stored["now"], tenant=tenant, agent=agent, id=f"new-{n}", outcome="blocked")
        for n in range(200)
    ]
    driver.send(news)
    after = driver.restarted()
    assert plain(after.cards()) == plain(driver.cards())
    after.send(news)
    assert after.context.counters.duplicates == len(news)


def test_the_tenant_feed_is_still_read(stored):
    driver = Driver(Settings(), stored["now"])
    records = [Record(n, stored["now"], None, value) for n, value in enumerate(stored["feed"])]
    driver.tenants.apply(records, stored["now"], stored["now"])
    for name, card in driver.cards().items():
        kept = {key: stored["cards"][name][key] for key in ("lifecycle", "dispatches")}
        assert lost(card, kept) == []
    assert driver.cards().keys() == stored["cards"].keys()


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_incidents_that_were_stored_open_are_each_resolved_once(version):
    stored = load(version)
    assert set(stored["open"].values()) == set(INCIDENTS)
    driver = Driver(Settings(), stored["now"], stored["tables"], stored["offsets"])
    play(
        driver, [ActionDecoder().decode(value, stored["now"] + DAY_MS) for value in stored["rest"]]
    )
    resolved = [each.resolves for each in driver.transitions() if each.resolves in stored["open"]]
    assert sorted(resolved) == sorted(stored["open"])


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_calls_that_were_stored_on_their_way_each_count_once(version):
    stored = load(version)
    driver = Driver(Settings(), stored["now"], **stored["waiting"])
    driver.settle()
    tools = driver.cards()["acme"]["tools"]
    counts = {name: (each["calls"], each["errors"]) for name, each in tools.items()}
    assert counts == {"held": (3, 1), "traced": (3, 1), "unsent": (3, 1)}


def calls_on_their_way(now):
    """Some in each place where a call waits: the tenant's buffer, the agent's, and its reports."""

    def calls(tool):
        envelope = {"time": now, "tenant": "acme", "agent": "builder", "tool": tool}
        return [ToolCall(outcome=outcome, **envelope) for outcome in ("ok", "error", "ok")]

    driver = Driver(Settings(), now)
    driver.send(calls("held"))
    driver.send(calls("traced"), TRACED)
    unsent = enumerate(map(encode_action, calls("unsent")), driver.offsets[0])
    driver.agents.apply([Record(offset, now, None, value) for offset, value in unsent], now, now)
    driver.offsets[0] += 3
    driver.checkpoint()
    return {"tables": driver.tables, "offsets": driver.offsets}


def play(driver, actions):
    """In real time, so that deadlines pass between the actions."""
    for time, batch in groupby(actions, attrgetter("time")):
        driver.now = max(driver.now, time)
        driver.send(list(batch))
        driver.move_to(driver.now)
    driver.settle()


def write_fixture():
    now = 20_400 * DAY_MS
    actions = simulate(seed=1, end_ms=now - 130 * MINUTE_MS, per_day=6)
    driver = Driver(Settings(), now - 130 * MINUTE_MS)
    driver.send(actions)
    # Each tenant is stopped at another point of its story, so that every incident is open.
    stories = sorted(
        (
            structs.replace(action, tenant=f"stopped-at-{seconds}")
            for seconds in (3630, 4500, 6480)
            for action in troubled_fleet(now - seconds * SECOND_MS)
        ),
        key=attrgetter("time"),
    )
    play(driver, [action for action in stories if action.time < now])
    cut, now = now, driver.now
    driver.checkpoint()
    opened = [each for each in driver.transitions(*INCIDENTS) if each.tenant.startswith("stopped")]
    resolved = {each.resolves for each in driver.transitions()}
    repeats = [action for action in actions[-500:] if action.id and hasattr(action, "agent")]
    feed = driver.sinks.tenant_feed
    content = {
        "now": now,
        "tables": driver.tables,
        "offsets": driver.offsets,
        "cards": plain(driver.cards()),
        "repeats": [encode_action(action) for action in repeats],
        "feed": [each.value for each in driver.outputs if each.topic == feed],
        "open": {each.id: each.type for each in opened if each.id not in resolved},
        "rest": [encode_action(action) for action in stories if action.time >= cut],
        "waiting": calls_on_their_way(now),
    }
    fixture_path(FORMAT_VERSION).write_bytes(gzip.compress(msgpack.encode(content), mtime=0))


def test_entries_are_those_of_the_moment_at_which_they_were_asked_for():
    def entries(move_on):
        driver = Driver(Settings(), T0)
        driver.send([*tasks("green", 20, agent="a"), *tasks("green", 20, agent="b")])
        values = (*driver.agents.agents.values(), *driver.tenants.tenants.values())
        asked_for = [value.entries() for value in values]
        if move_on:
            driver.send(tasks("blocked", 20, agent="a"))
            driver.forget(Forget("acme", "b"))
            driver.move_to(T0 + 40 * DAY_MS)
        return [dict(each) for each in asked_for]

    assert entries(move_on=True) == entries(move_on=False)


if __name__ == "__main__":
    write_fixture()
