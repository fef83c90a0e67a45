"""`python -m benchmarks.latency`: how soon a transition is read, and what an idle worker costs."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from math import ceil
from random import Random

import click

from benchmarks import fleet
from benchmarks.command import COUNT
from benchmarks.listener import Listener
from benchmarks.rig import Worker, seeded_rig
from benchmarks.sender import Outgoing, outgoing, send
from fleetpulse.schemas.actions import Heartbeat, Profile, Status
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics, ensure_topics

_BARE = Topics("bare")
_TENANT = "sleepers"
_PROBES_A_SECOND = 10
_REPARTITIONED = 50
_SILENCE_SECONDS = 2
_WARM_UP_SECONDS = 2
_TIMEOUT_SECONDS = 30


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=COUNT, default=1000, help="The size of the fleet.")
@click.option("--rate", type=click.IntRange(min=10), default=1000, help="Actions a second.")
@click.option("--seconds", type=COUNT, default=35, help="How long the load lasts.")
@click.option("--idle-seconds", type=COUNT, default=15, help="How long the idle worker is timed.")
@click.option("--seed", default=1)
def main(agents: int, rate: int, seconds: int, idle_seconds: int, seed: int) -> None:
    """Time transitions under a steady load, dormancy on a quiet topic, and an idle worker."""
    with seeded_rig(agents, seed) as (settings, folder, _):
        heard = (Topics(settings.prefix).dormancy, _BARE.actions)
        with closing(Worker(settings, folder)) as worker:
            ensure_topics(replace(settings, prefix=_BARE.prefix, partitions=1))
            with closing(Listener(settings.broker, folder, *heard)) as listener:
                load = (
                    outgoing(each, settings) for each in fleet.actions(agents, seed, now_ms(), 0.1)
                )
                sleepers = [f"keyed-{n}" for n in range(seconds * _PROBES_A_SECOND)]
                warm_up = list(islice(load, rate * _WARM_UP_SECONDS))
                worker.wait_ready()
                send(settings.broker, warm_up, rate)
                _dormancy(settings, worker, listener, sleepers)
                records = list(_with_probes(settings, load, rate * seconds, sleepers, seed))
                _transitions(settings, worker, listener, records, len(records) / seconds)
                _idle(worker, idle_seconds)
                for line in worker.warnings():
                    click.echo(line)


def _dormancy(settings: Settings, worker: Worker, listener: Listener, keyed: list[str]) -> None:
    repartitioned = [f"repartitioned-{n}" for n in range(_REPARTITIONED)]
    names, topic = keyed + repartitioned, Topics(settings.prefix).dormancy
    Random(0).shuffle(names)

    def last_words() -> Iterator[Outgoing]:
        for name in names:
            now = now_ms()
            profile = Profile(
                time=now, tenant=_TENANT, agent=name, silence_seconds=_SILENCE_SECONDS
            )
            for action in (profile, Heartbeat(time=now, tenant=_TENANT, agent=name)):
                yield outgoing(action, settings, misplaced=name in repartitioned)

    # Spread over several of the worker's ticks, and all sent before the first deadline.
    send(settings.broker, last_words(), 2 * len(names) / (0.8 * _SILENCE_SECONDS))
    worker.wait_for(lambda: listener.count(topic) >= len(names), "dormancy", _TIMEOUT_SECONDS)
    events = listener.transitions(topic, "agent.dormant")
    for kind, group in (("keyed", keyed), ("repartitioned", repartitioned)):
        delays = (at - event.time for at, event in map(events.__getitem__, group))
        _show(f"Deadline to agent.dormant, {kind}", delays)


def _with_probes(
    settings: Settings, load: Iterator[Outgoing], actions: int, sleepers: list[str], seed: int
) -> Iterator[Outgoing]:
    """A probe wakes a dormant agent. Beside it goes a record that the listener reads directly."""
    places = dict(zip(Random(seed).sample(range(actions), len(sleepers)), sleepers, strict=True))
    for place in range(actions):
        if name := places.get(place):
            back = Status(time=now_ms(), tenant=_TENANT, agent=name, state="idle")
            yield outgoing(back, settings)._replace(label=name)
            yield Outgoing(_BARE.actions, 0, b"", name.encode())
        else:
            yield next(load)


def _transitions(
    settings: Settings, worker: Worker, listener: Listener, records: list[Outgoing], rate: float
) -> None:
    topic = Topics(settings.prefix).dormancy
    before, cpu, start = listener.count(topic), worker.cpu_seconds(), time.monotonic()
    sent = send(settings.broker, records, rate)
    cpu, wall = worker.cpu_seconds() - cpu, time.monotonic() - start
    worker.wait_for(
        lambda: min(listener.count(topic) - before, listener.count(_BARE.actions)) >= len(sent),
        "the probes",
        _TIMEOUT_SECONDS,
    )
    events = listener.transitions(topic, "agent.resumed")
    _show("Produce to transition", (events[name][0] - at for name, at in sent.items()))
    bare = listener.values(_BARE.actions)
    _show("Produce to consume, bare", (at - sent[name.decode()] for at, name in bare))
    actual = (len(records) - len(sent)) / wall
    click.echo(f"Worker at {actual:,.0f} actions a second: {cpu / wall:.1%} of a core")


def _idle(worker: Worker, seconds: int) -> None:
    time.sleep(1)
    cpu = worker.cpu_seconds()
    time.sleep(seconds)
    click.echo(f"Idle worker: {(worker.cpu_seconds() - cpu) / seconds:.1%} of a core")


def _show(what: str, delays_ms: Iterable[float]) -> None:
    ranked = sorted(delays_ms)
    p50, p99, most = (ranked[ceil(share * len(ranked)) - 1] for share in (0.5, 0.99, 1))
    click.echo(f"{what}: p50 {p50:.0f}, p99 {p99:.0f}, max {most:.0f} ms, of {len(ranked)}")


if __name__ == "__main__":
    main()
