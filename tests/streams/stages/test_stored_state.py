"""State that a release has written opens whole in every later one.

Each format version keeps a fixture. Write the current one, once, before it is released:
`python -m tests.streams.stages.test_stored_state`.
"""

import gzip
from pathlib import Path

import pytest
from msgspec import json, msgpack

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from fleetpulse.streams.engine.entries import FORMAT_VERSION
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.parity import differences
from tests.support.stages import Driver, Record

FIXTURES = Path(__file__).parents[2] / "fixtures"


def fixture_path(version):
    return FIXTURES / f"state-v{version}.msgpack.gz"


def plain(cards):
    return json.decode(json.encode(cards))


def lost(cards, stored):
    """What a later release says differently. It may say more."""
    return [each for each in differences(plain(cards), stored) if each[2] != "absent"]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return msgpack.decode(gzip.decompress(fixture_path(request.param).read_bytes()))


def test_the_tables_give_the_scores_that_they_were_written_with(stored):
    driver = Driver(Settings(), stored["now"], stored["tables"], stored["offsets"])
    assert lost(driver.cards(), stored["cards"]) == []


def test_stored_ids_are_still_repeats(stored):
    driver = Driver(Settings(), stored["now"], stored["tables"], stored["offsets"])
    start = stored["offsets"][0]
    records = [Record(start + n, stored["now"], None, v) for n, v in enumerate(stored["repeats"])]
    driver.agents.apply(records, stored["now"])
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
    driver.tenants.apply(records, stored["now"])
    for name, card in driver.cards().items():
        kept = {key: stored["cards"][name][key] for key in ("lifecycle", "dispatches")}
        assert lost(card, kept) == []
    assert driver.cards().keys() == stored["cards"].keys()


def write_fixture():
    now = 20_400 * DAY_MS
    actions = simulate(seed=1, end_ms=now - 20 * MINUTE_MS, per_day=6)
    driver = Driver(Settings(), now - 20 * MINUTE_MS)
    driver.send(actions)
    driver.move_to(now)
    driver.checkpoint()
    repeats = [action for action in actions[-500:] if action.id and hasattr(action, "agent")]
    feed = driver.sinks.tenant_feed
    content = {
        "now": now,
        "tables": driver.tables,
        "offsets": driver.offsets,
        "cards": plain(driver.cards()),
        "repeats": [encode_action(action) for action in repeats],
        "feed": [each.value for each in driver.outputs if each.topic == feed],
    }
    fixture_path(FORMAT_VERSION).write_bytes(gzip.compress(msgpack.encode(content), mtime=0))


if __name__ == "__main__":
    write_fixture()
