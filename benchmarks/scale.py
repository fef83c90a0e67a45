"""`python -m benchmarks.scale`: memory, scrapes and restarts of a worker with a large fleet."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice, takewhile
from threading import Event

import click

from benchmarks import fleet
from benchmarks.command import COUNT, tenant_option
from benchmarks.markers import Markers
from benchmarks.offsets import Offsets, committed_records
from benchmarks.records import Records
from benchmarks.rig import Rig, Worker, seeded_rig
from benchmarks.sender import outgoing, send
from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.tools.local.ports import free_port

_RATE = 1000
_CHUNK = 25_000
_CHUNKS_AHEAD = 2
_SAMPLE_SECONDS = 5
_IDLE_SHARE = 0.1  # of a core
_AGENTS_AN_IDLE_SECOND = 5000  # A worker rests long after a step over a large tenant.
_LOAD_SECONDS = 15  # Prometheus's interval, within which that many agents change
_ROOM_FOR_MARKERS = 10_000


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=COUNT, default=10_000, help="The size of the fleet.")
@click.option("--seconds", type=click.IntRange(min=0), default=70, help="Of full load.")
@click.option("--scrapes", type=COUNT, default=3, help="Steady ones, both idle and under load.")
@click.option("--crash-at-full-load", is_flag=True, help="Time a second kill -9, after that load.")
@click.option("--runs", is_flag=True, help="Agents that make runs of tool calls, as traces show.")
@tenant_option
@click.option("--seed", default=1)
def main(
    agents: int,
    seconds: int,
    scrapes: int,
    crash_at_full_load: bool,
    runs: bool,
    tenant: str | None,
    seed: int,
) -> None:
    """Measure one worker that holds a fleet with 90 days of history."""
    draw = fleet.runs if runs else fleet.actions
    with seeded_rig(agents, seed, draw, tenant) as rig:
        click.echo(f"Stored by the agent stage: {rig.seeded_bytes / agents:,.0f} bytes an agent")
        empty = _empty_worker_bytes(rig)
        settings = replace(rig.settings, max_agents=agents + _ROOM_FOR_MARKERS)
        with (
            closing(Worker(settings, rig.folder)) as worker,
            closing(Markers(rig, worker)) as marks,
        ):
            run = _Run(rig, worker, marks, agents, empty)
            actions = fleet.in_tenant(draw(agents, seed, now_ms(), 0.01), tenant)
            run.load()
            run.scrape("first", 1)
            run.scrape("idle", scrapes)
            run.memory("after scrapes")
            with _steady_load(rig, actions):
                run.scrape(f"at {_RATE:,} actions a second", scrapes, _LOAD_SECONDS)
                run.crash(f"at {_RATE:,} actions a second")
            run.until_idle()
            run.memory("after the restart")
            if seconds:
                run.full_load(actions, seconds)
            if crash_at_full_load:
                run.crash("at full load")
            run.stop()
        stored = _live_bytes(settings, Topics(settings.prefix).tenant_changelog)
        click.echo(f"Stored by the tenant stage: {stored / agents:,.0f} bytes an agent")


class _Run:
    def __init__(self, rig: Rig, worker: Worker, markers: Markers, agents: int, empty: int) -> None:
        self._rig, self._worker, self._markers = rig, worker, markers
        self._agents, self._empty = agents, empty
        self._topics = Topics(rig.settings.prefix)

    def load(self) -> None:
        self._until_scoring("First start", time.monotonic())
        # The tenant stage holds something of each agent too, once the summaries reach it.
        with closing(Offsets(self._rig.settings, self._topics.group)) as offsets:
            self._worker.wait_for(lambda: offsets.caught_up(*self._topics.inputs), "tenants")
        self.until_idle()
        click.echo(
            f"Memory at its highest while loading: {self._worker.peak_bytes() / 1e6:,.0f} MB"
        )
        self.memory("after loading")

    def until_idle(self) -> None:
        """A worker packs and ranks its agents when it has time, and then gives memory back."""
        seconds = max(_SAMPLE_SECONDS, self._agents / _AGENTS_AN_IDLE_SECOND)
        start, cpu = time.monotonic(), self._worker.cpu_seconds()
        while True:
            time.sleep(seconds)
            before, cpu = cpu, self._worker.cpu_seconds()
            if cpu - before <= _IDLE_SHARE * seconds:
                break
        click.echo(f"Idle after {time.monotonic() - start:.0f} s more")

    def memory(self, when: str) -> None:
        resident = self._worker.resident_bytes()
        each = (resident - self._empty) / self._agents
        click.echo(f"Memory {when}: {resident / 1e6:,.0f} MB, {each / 1e3:.1f} KB an agent")

    def scrape(self, when: str, times: int, pause: float = 0) -> None:
        seconds, stall = [], 0.0
        with ThreadPoolExecutor(1) as pool:
            for _ in range(times):
                time.sleep(pause)
                scraping = pool.submit(self._worker.seconds_to_answer, "/metrics")
                while not scraping.done():
                    stall = max(stall, self._worker.seconds_to_answer("/healthz"))
                    time.sleep(0.01)
                seconds.append(f"{scraping.result():.2f}")
        click.echo(f"/metrics, {when}: {', '.join(seconds)} s; longest stall {stall * 1e3:.0f} ms")

    def crash(self, when: str) -> None:
        start = time.monotonic()
        self._worker.crash_and_restart()
        self._until_scoring(f"kill -9 {when}", start)

    def full_load(self, actions: Iterator[AgentAction], seconds: int) -> None:
        records = ((action_key(each), encode_action(each, "json")) for each in actions)
        start, cpu = time.monotonic(), self._worker.cpu_seconds()
        sent, sample_at = 0, 0.0
        while (elapsed := time.monotonic() - start) < seconds:
            if elapsed >= sample_at:
                self.memory(f"{elapsed:.0f} s into full load")
                sample_at += _SAMPLE_SECONDS
            chunk = Records.write(self._rig.folder / "chunk", islice(records, _CHUNK))
            chunk.produce(self._rig.settings.broker, self._topics.actions)
            sent += chunk.count
            self._markers.send()
            self._markers.wait(but_last=_CHUNKS_AHEAD)
        self._markers.wait()
        wall, cpu = time.monotonic() - start, self._worker.cpu_seconds() - cpu
        self.memory("after full load")
        click.echo(
            f"Full load: {sent:,} actions in {wall:.0f} s, on {cpu / wall:.0%} of a core; "
            f"{sent / cpu:,.0f} a CPU-second"
        )

    def stop(self) -> None:
        start = time.monotonic()
        status = self._worker.terminate()
        click.echo(f"SIGTERM: {time.monotonic() - start:.1f} s, status {status}")
        for line in self._worker.warnings():
            click.echo(line)

    def _until_scoring(self, what: str, start: float) -> None:
        self._worker.wait_ready()
        click.echo(f"{what}: ready after {time.monotonic() - start:.1f} s")
        self._markers.send()
        self._markers.wait()
        click.echo(f"{what}: a new action scored after {time.monotonic() - start:.1f} s")


def _empty_worker_bytes(rig: Rig) -> int:
    settings = replace(rig.settings, prefix="empty", port=free_port())
    with closing(Worker(settings, rig.folder)) as worker:
        worker.wait_ready()
        worker.seconds_to_answer("/metrics")
        resident = worker.resident_bytes()
    click.echo(f"Memory with no agents: {resident / 1e6:,.0f} MB")
    return resident


@contextmanager
def _steady_load(rig: Rig, actions: Iterator[AgentAction]) -> Iterator[None]:
    over = Event()
    records = (outgoing(a, rig.settings) for a in takewhile(lambda _: not over.is_set(), actions))
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, rig.settings.broker, records, _RATE)
        try:
            yield
        finally:
            over.set()
        sending.result()


def _live_bytes(settings: Settings, topic: str) -> int:
    """What compaction would leave: each key with its last value."""
    sizes = {each.key: len(each.value or b"") for each in committed_records(settings, topic)}
    return sum(len(key) + size for key, size in sizes.items() if size)


if __name__ == "__main__":
    main()
