"""The index against a plain list."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import product
from random import Random

import pytest

from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.serve.history import index as module
from fleetpulse.streams.serve.history.index import Index, Unusable
from fleetpulse.streams.serve.history.layout import Progress, Row
from fleetpulse.streams.serve.history.location import claim
from fleetpulse.streams.serve.history.search import COLUMNS, Search, statement

TENANTS, AGENTS = ["acme", "a\0b", "é"], ["bot", "acme", None]
TYPES = ["w.low", "w.recovered", "agent.dormant", "from.a.later.release"]


@pytest.fixture
def index(tmp_path):
    with closing(Index(tmp_path / "index")) as opened:
        yield opened


def row(offset, source=0, written=0, **fields):
    usual = {"time": offset, "emitted": offset, "type": "w.low", "tenant": "acme", "summary": ""}
    each = Transition(id=f"{source}/{offset}", **usual | fields)
    return Row.of(each, source, offset, written, encode_transition(each))


def ids(index, **search):
    return [each.transition.id for each in index.search(Search(limit=10_000, **search)).found]


@pytest.mark.parametrize("seed", range(5))
def test_paging_under_ties_and_arrivals_loses_and_repeats_nothing(seed, index):
    random, held = Random(seed), []
    other = Index(None)  # Another worker, which reads the same records in another order.

    def arrive(count):
        new = []
        for offset in range(len(held), len(held) + count):
            fields = {
                "time": random.randrange(8),
                "emitted": random.choice([None, 9, 10, 11]),
                "tenant": random.choice(TENANTS),
                "agent": random.choice(AGENTS),
                "type": random.choice(TYPES),
            }
            new.append(row(offset, source := random.randrange(3), **fields))
            fields["emitted"] = fields["emitted"] or fields["time"]
            held.append({**fields, "id": f"{source}/{offset}", "place": (source, offset)})
        index.add(new, Progress())
        other.add(new[::-1], Progress())

    def expected(search):
        matching = [
            each
            for each in held
            if search.tenant in (None, each["tenant"])
            and search.agent in (None, each["agent"])
            and each["type"] in (search.types or TYPES)
            and (search.since or 0) <= each["time"] < (99 if search.until is None else search.until)
        ]
        matching.sort(key=lambda each: [each[name] for name in COLUMNS[search.order]], reverse=True)
        return [each["id"] for each in matching]

    arrive(200)
    for _ in range(40):
        search = Search(
            limit=random.choice([3, 20, 1000]),
            order=random.choice(list(COLUMNS)),
            tenant=random.choice([None, None, "nobody", *TENANTS]),
            agent=random.choice([None, *AGENTS]),
            types=frozenset(random.sample(TYPES, random.randrange(3))),
            since=random.choice([None, 0, 2, 5]),
            until=random.choice([None, None, 0, 5, 7]),
        )
        at_first, seen = expected(search), []
        while True:
            page = random.choice([index, other]).search(search)
            seen += [each.transition.id for each in page.found]
            if page.next is None:
                break
            assert len(page.found) == search.limit
            search = replace(search, before=page.next)
            arrive(1)
        assert seen == [each for each in expected(search) if each in {*seen, *at_first}]


@pytest.mark.parametrize("order", COLUMNS)
def test_a_resolution_at_the_time_of_its_opening_is_the_newer(order, index):
    at = {"time": 5, "emitted": 5}
    index.add([row(1, **at), row(2, type="w.recovered", **at), row(3, **at)], Progress())
    assert ids(index, order=order) == ["0/3", "0/2", "0/1"]


def test_no_search_scans_the_table(index, tmp_path):
    with closing(sqlite3.connect(tmp_path / "index")) as db:
        for order, tenant, agent, types, since, until, paged in product(
            COLUMNS, [None, "a"], [None, "b"], [[], TYPES], [None, 1], [None, 9], [False, True]
        ):
            search = Search(
                **{"limit": 5, "order": order, "tenant": tenant, "agent": agent},
                **{"types": frozenset(types), "since": since, "until": until},
                before=(5,) * len(COLUMNS[order]) if paged else None,
            )
            plan = [step[3] for step in db.execute(f"EXPLAIN QUERY PLAN {statement(search)}")]
            reads = [step for step in plan if "transitions" in step]
            assert reads and all("COVERING INDEX" in s or "(rowid=?)" in s for s in reads), plan
            assert not any(step.startswith("SCAN") for step in reads), plan


def test_age_counts_from_when_it_was_written_and_not_from_its_time(index):
    assert index.search(Search(limit=1)).oldest is None
    old = [row(n, written=100, time=5000) for n in range(1500)]
    index.add([*old, row(1500, written=900, time=1), row(0, 1, written=100)], Progress())
    assert index.search(Search(limit=1)).oldest == 0
    assert [index.expire([0, 1], before=500) for _ in range(3)] == [1001, 500, 0]
    assert ids(index) == ["0/1500"]
    assert index.search(Search(limit=1)).oldest == 500


def test_at_the_cap_the_busiest_tenant_loses_its_oldest(index, monkeypatch):
    monkeypatch.setattr(module, "MEMORY_BYTES", 0)
    monkeypatch.setattr(module, "MAX_BYTES", 400_000)
    quiet = row(0, tenant="quiet", type="agent.dormant")
    index.add([quiet, *(row(n, summary="x" * 200) for n in range(1, 3000))], Progress())
    while index.evict():
        pass
    kept = ids(index, tenant="acme")
    assert 500 < len(kept) < 1500
    assert kept == [f"0/{n}" for n in range(2999, 2999 - len(kept), -1)]
    assert ids(index, tenant="quiet") == ["0/0"]
    assert index.search(Search(limit=1, tenant="acme")).oldest == 3000 - len(kept)
    assert index.search(Search(limit=1, tenant="quiet")).oldest == 0


def test_rows_and_progress_outlast_the_process(tmp_path):
    progress = Progress([("cluster", "topic", "id")], {0: 2})
    with closing(Index(tmp_path / "index")) as index:
        index.add([row(1)], progress)
    with closing(Index(tmp_path / "index")) as index:
        assert (ids(index), index.progress()) == (["0/1"], progress)


@pytest.mark.parametrize(
    "harm",
    [
        "PRAGMA user_version = 999",
        "PRAGMA user_version = 0",
        "DROP INDEX fleet_emitted",
        "UPDATE transitions SET value = x'ff'",
        "UPDATE progress SET json = x'ff'",
        "DELETE FROM progress",
        slice(0, 100),
        slice(4096, None),
    ],
)
def test_a_harmed_file_is_unusable(harm, tmp_path):
    file = tmp_path / "index"
    with closing(Index(file)) as index:
        index.add([row(1)], Progress())
    if isinstance(harm, str):
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.execute(harm)
    else:
        content = bytearray(file.read_bytes())
        content[harm] = b"\xff" * len(content[harm])
        file.write_bytes(content)
    with pytest.raises(Unusable), closing(Index(file)) as index:
        index.progress()
        ids(index)


def test_workers_on_one_machine_get_a_file_each(tmp_path):
    settings = Settings(data_dir=str(tmp_path), prefix="a.b")
    names = [claim(each).name for each in (settings, settings, replace(settings, prefix="a.c"))]
    assert names == ["a.b.0.sqlite", "a.b.1.sqlite", "a.c.0.sqlite"]
