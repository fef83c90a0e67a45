"""`python -m benchmarks.history`: one agent's night among a million transitions, while scoring."""

import asyncio
import multiprocessing
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, islice
from math import ceil
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import urlencode

import click
from aiokafka import AIOKafkaProducer
from kafka import TopicPartition
from msgspec import json

from benchmarks import fleet
from benchmarks.command import COUNT
from benchmarks.offsets import Offsets, committed_records
from benchmarks.records import Records
from benchmarks.rig import Worker, seeded_rig
from benchmarks.sender import outgoing, send
from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.encoding import decode_transition, encode_transition
from fleetpulse.schemas.events import DORMANCY_TYPES, TRANSITION_TYPES, Transition
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.reading import committed_consumer
from fleetpulse.streams.kafka.tables import TableWriter
from fleetpulse.streams.kafka.topic_configs import HISTORY_MS
from fleetpulse.streams.kafka.topics import Topics, partition_for

_SPAN_MS = HISTORY_MS - DAY_MS
_NIGHT_MS = 12 * HOUR_MS
_BUSY_SHARE = 0.2  # of all transitions, which the first agent raises
_RECORDS_A_TRANSACTION = 1000
_PAUSE_SECONDS = 0.1
_SCANS = 10
_PROBES = count()

Query = dict[str, Any]


@click.command(context_settings={"show_default": True})
@click.option("--transitions", type=COUNT, default=1_000_000, help="How many are stored.")
@click.option("--agents", type=COUNT, default=1000, help="The size of the fleet.")
@click.option("--rate", type=COUNT, default=1000, help="Actions a second of the steady load.")
@click.option("--seconds", type=COUNT, default=30, help="How long each steady stretch lasts.")
@click.option("--burst", type=COUNT, default=300_000, help="Actions sent at once, to saturate.")
@click.option("--seed", default=1)
def main(transitions: int, agents: int, rate: int, seconds: int, burst: int, seed: int) -> None:
    """Time a rebuild of the history, searches of it, and scoring beside both."""
    with seeded_rig(agents, seed) as (settings, folder, _):
        settings, end = replace(settings, data_dir=str(folder)), now_ms()
        asyncio.run(_store(settings, _history(transitions, agents, seed, end)))
        start = time.monotonic()
        with closing(Worker(settings, folder)) as worker:
            run = _Run(settings, worker, folder, agents, Random(seed), end)
            worker.wait_ready()
            with _steady_load(settings, agents, rate, seed):
                click.echo(f"{transitions:,} transitions; {rate:,} actions a second")
                run.rebuild(start)
                run.steady(seconds)
            run.saturated(burst)
            run.scans()
            run.restarts(burst)
            for line in worker.warnings():
                click.echo(line)


class _Run:
    def __init__(
        self, settings: Settings, worker: Worker, folder: Path, agents: int, rng: Random, end: int
    ) -> None:
        self._settings, self._worker, self._folder, self._rng = settings, worker, folder, rng
        self._names, self._end, self._topics = fleet.names(agents), end, Topics(settings.prefix)

    def rebuild(self, start: float) -> None:
        worker, last_hour = self._worker, {"since": self._end - HOUR_MS, "until": self._end}
        with self._probing("during the rebuild"):
            worker.wait_for(lambda: bool(self._ask(last_hour)["transitions"]), "the last hour")
            click.echo(f"Start to the first of the last hour: {time.monotonic() - start:.1f} s")
            with _timing("A night, during the rebuild", lambda: self._ask(self._night())):
                self._wait_whole()
            click.echo(f"Start to a whole history: {time.monotonic() - start:.0f} s")
        disk = sum(file.stat().st_size for file in (self._folder / "history").iterdir())
        click.echo(f"Disk: {disk / 1e6:.0f} MB. Worker's peak: {worker.peak_bytes() / 1e6:.0f} MB")

    def steady(self, seconds: int) -> None:
        with self._probing("with no search"):
            time.sleep(seconds)
        with self._probing("beside searches"), _timing("A night", lambda: self._ask(self._night())):
            time.sleep(seconds)
        tenant, agent = self._names[0]
        first_day = {"until": self._end - _SPAN_MS + DAY_MS, "order": "emitted"}
        others: dict[str, Callable[[], Query]] = {
            "A night of the busiest agent": lambda: (
                self._night() | {"tenant": tenant, "agent": agent}
            ),
            "A night of the fleet, 1,000 a page": lambda: (
                self._night() | {"tenant": "", "agent": ""}
            ),
            "The latest 100": dict,
            "The latest 100 of one type": lambda: {"type": "tenant.outage"},
            "The fleet's first day, by order=emitted": lambda: first_day,
        }
        for what, query in others.items():
            with _timing(what, partial(self._ask_anew, query)):
                time.sleep(seconds / len(others))
        click.echo(f"Worker's memory: {self._worker.resident_bytes() / 1e6:.0f} MB")

    def saturated(self, actions: int) -> None:
        self._score(self._burst(actions), "with no search")
        records = self._burst(actions)
        with _timing("A night, saturated", lambda: self._ask(self._night())):
            self._score(records, "beside searches")

    def scans(self) -> None:
        """The peer is Kafka alone. It also shows that the index finds the same."""
        narrow = []
        for _ in range(_SCANS):
            night, start = self._night(), time.monotonic()
            self._check(night, self._scan_partition(night))
            narrow.append(time.monotonic() - start)
        _show("Peer: a scan of the agent's partitions, from the night on", narrow)
        start = time.monotonic()
        self._check(night, committed_records(self._settings, *self._topics.events))
        click.echo(f"Peer: a scan of both topics: {time.monotonic() - start:.1f} s")

    def restarts(self, actions: int) -> None:
        worker, records, start = self._worker, self._burst(actions), time.monotonic()
        worker.crash_and_restart()
        worker.wait_ready()
        self._wait_whole()
        click.echo(f"Kill to a whole history, with its file: {time.monotonic() - start:.1f} s")
        worker.close()
        shutil.rmtree(self._folder / "history")
        worker.crash_and_restart()
        worker.wait_ready()
        self._score(records, "during a rebuild")
        if not self._ask({"limit": 1})["partial"]:
            click.echo("The rebuild ended first, so that figure is too high.")

    def _night(self) -> Query:
        tenant, agent = self._rng.choice(self._names)
        since = self._end - self._rng.randrange(_NIGHT_MS, _SPAN_MS)
        times = {"since": since, "until": since + _NIGHT_MS}
        return {"tenant": tenant, "agent": agent, "limit": 1000, **times}

    def _ask(self, query: Query) -> Any:
        answer = json.decode(self._worker.get(f"/v1/transitions?{urlencode(query)}"))
        if "error" in answer:
            raise Failure(f"A search failed: {answer['error']}")
        return answer

    def _ask_anew(self, query: Callable[[], Query]) -> None:
        self._ask(query())

    def _wait_whole(self) -> None:
        self._worker.wait_for(lambda: not self._ask({"limit": 1})["partial"], "the history", 3600)

    @contextmanager
    def _probing(self, when: str) -> Iterator[None]:
        """Time a new agent's heartbeat, from the produce call until the agent has a card."""
        with closing(TableWriter(self._settings, self._topics.actions)) as writer:

            def probe() -> None:
                agent = f"probe-{next(_PROBES)}"
                record = outgoing(
                    Heartbeat(time=now_ms(), tenant="probes", agent=agent), self._settings
                )
                writer.write([(record.key, record.value)], record.partition)
                while not self._worker.answers(f"/v1/agent?tenant=probes&agent={agent}"):
                    time.sleep(0.002)

            with _timing(f"Action to card, {when}", probe, 2 * _PAUSE_SECONDS):
                yield

    def _burst(self, actions: int) -> Records:
        drawn = fleet.actions(len(self._names), self._rng.getrandbits(32), now_ms(), 0.001)
        records = (outgoing(each, self._settings) for each in islice(drawn, actions))
        return Records.write(self._folder / "burst", ((each.key, each.value) for each in records))

    def _score(self, records: Records, when: str) -> None:
        with closing(Offsets(self._settings, self._topics.group)) as offsets:
            start = time.monotonic()
            records.produce(self._settings.broker, self._topics.actions)
            self._worker.wait_for(lambda: offsets.caught_up(self._topics.actions), "the burst")
            rate = records.count / (time.monotonic() - start)
        click.echo(f"Saturated, {when}: {rate:,.0f} actions a second")

    def _scan_partition(self, night: Query) -> Iterator[Any]:
        """To the end, since an import may have raised an event of that night at any time since."""
        key = routing_key(night["tenant"], night["agent"])
        number = partition_for(key, self._settings.partitions)
        partitions = [TopicPartition(topic, number) for topic in self._topics.events]
        with closing(committed_consumer(self._settings, fetch_max_wait_ms=10)) as consumer:
            consumer.assign(partitions)
            ends = consumer.end_offsets(partitions)
            firsts = consumer.offsets_for_times(dict.fromkeys(partitions, night["since"]))
            for tp, first in firsts.items():
                consumer.seek(tp, first.offset if first else ends[tp])
            while any(consumer.position(tp) < end for tp, end in ends.items()):
                for batch in consumer.poll(timeout_ms=100, max_records=10_000).values():
                    yield from batch

    def _check(self, night: Query, records: Iterator[Any]) -> None:
        key = routing_key(night["tenant"], night["agent"])
        own = (decode_transition(record.value) for record in records if record.key == key)
        scanned = {each.id for each in own if night["since"] <= each.time < night["until"]}
        found, page = set(), {"next": ""}
        while page["next"] is not None:
            page = answer = self._ask(night | {"cursor": page["next"]})
            found |= {each["id"] for each in answer["transitions"]}
        if found != scanned:
            raise Failure(f"The index has {len(found)} for {night}, and Kafka {len(scanned)}.")


def _history(total: int, agents: int, seed: int, end: int) -> Iterator[Transition]:
    """Evenly over 89 days, of every type, each about as large as an incident with a trace."""
    rng, names = Random(seed), fleet.names(agents)
    for number in range(total):
        tenant, agent = names[0] if rng.random() < _BUSY_SHARE else rng.choice(names)
        at = end - _SPAN_MS + number * _SPAN_MS // total
        evidence = {"trace": f"{rng.getrandbits(128):032x}", "error_type": "TimeoutError"}
        yield Transition(
            id=f"{rng.getrandbits(128):032x}",
            time=at,
            emitted=at + rng.randrange(1000),
            type=rng.choice(TRANSITION_TYPES),
            tenant=tenant,
            agent=agent,
            from_="succeeding",
            to="failing",
            value=rng.random(),
            trigger=f"{rng.getrandbits(128):032x}",
            summary=f"{agent} is failing: 14 of its last 20 runs errored, against a usual 2%",
            details={"errored": 14, "runs": 20, "usual": 0.02, "evidence": [evidence]},
        )


async def _store(settings: Settings, transitions: Iterator[Transition]) -> None:
    topics = Topics(settings.prefix)
    options = {"bootstrap_servers": settings.broker, "max_batch_size": 2**18}
    async with AIOKafkaProducer(**options, transactional_id="benchmark") as producer:
        while batch := list(islice(transitions, _RECORDS_A_TRANSACTION)):
            async with producer.transaction():
                for each in batch:
                    topic = topics.dormancy if each.type in DORMANCY_TYPES else topics.transitions
                    key = routing_key(each.tenant, each.agent)
                    await producer.send(topic, encode_transition(each), key, None, each.emitted)


@contextmanager
def _steady_load(settings: Settings, agents: int, rate: int, seed: int) -> Iterator[None]:
    """From another process, so that it does not delay the timing."""
    context = multiprocessing.get_context("spawn")
    sender = context.Process(target=_send, args=(settings, agents, rate, seed), daemon=True)
    sender.start()
    try:
        yield
        if not sender.is_alive():
            raise Failure("The steady load ended early.")
    finally:
        sender.kill()
        sender.join()


def _send(settings: Settings, agents: int, rate: int, seed: int) -> None:
    actions = fleet.actions(agents, seed + 1, now_ms(), 1000 / rate)
    send(settings.broker, (outgoing(each, settings) for each in actions), rate)


@contextmanager
def _timing(what: str, call: Callable[[], object], pause: float = _PAUSE_SECONDS) -> Iterator[None]:
    """Time one call after another, for the length of the block."""
    seconds: list[float] = []
    going = True

    def repeat() -> None:
        while going or not seconds:
            start = time.monotonic()
            call()
            seconds.append(time.monotonic() - start)
            time.sleep(pause)

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            going = False
        repeating.result()
    _show(what, seconds)


def _show(what: str, seconds: list[float]) -> None:
    ranked = sorted(1000 * each for each in seconds)
    p50, p99, most = (ranked[ceil(share * len(ranked)) - 1] for share in (0.5, 0.99, 1))
    click.echo(f"{what}: p50 {p50:.1f}, p99 {p99:.1f}, max {most:.1f} ms, of {len(ranked)}")


if __name__ == "__main__":
    main()
