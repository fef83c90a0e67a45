"""`python -m benchmarks.handover`: how long transitions wait while two workers come and go."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count
from threading import Event

import click

from benchmarks import fleet
from benchmarks.command import COUNT, tenant_option
from benchmarks.listener import Listener
from benchmarks.offsets import Offsets
from benchmarks.rig import Worker, seeded_rig
from benchmarks.sender import Outgoing, outgoing, send
from fleetpulse.schemas.actions import AgentAction, Heartbeat, Maturity, Profile, Status
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.schemas.vocabulary import DIMENSIONS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.tools.local.ports import free_port

_PROBES_A_SECOND, _TENANT_PROBES_A_SECOND = 20, 10
_SILENCE_SECONDS = 15
_ROOM_FOR_PROBES = 100_000
_AFTERMATH_SECONDS = 10


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=COUNT, default=100_000, help="The size of the fleet.")
@click.option("--rate", type=click.IntRange(min=100), default=1000, help="Actions a second.")
@click.option("--seconds", type=COUNT, default=35, help="Of steady load, before each fault.")
@tenant_option
@click.option("--seed", default=1)
def main(agents: int, rate: int, seconds: int, tenant: str | None, seed: int) -> None:
    """Time transitions through a rolling restart, and then through a kill -9."""
    with seeded_rig(agents, seed, tenant=tenant) as (settings, folder, _), ExitStack() as stack:
        settings, topics = (
            replace(settings, max_agents=agents + _ROOM_FOR_PROBES),
            Topics(settings.prefix),
        )
        workers = []
        for port in (settings.port, free_port()):
            workers.append(
                stack.enter_context(closing(Worker(replace(settings, port=port), folder)))
            )
            workers[-1].wait_ready()
            with closing(Offsets(settings, topics.group)) as offsets:
                workers[-1].wait_for(lambda: offsets.caught_up(*topics.inputs), "the summaries")
        outputs = topics.dormancy, topics.transitions
        listener = stack.enter_context(closing(Listener(settings.broker, folder, *outputs)))
        over, phases = Event(), {}
        with ThreadPoolExecutor(1) as pool:
            actions = fleet.in_tenant(
                fleet.actions(agents, seed, now_ms(), SECOND_MS / rate), tenant
            )
            sending = pool.submit(send, settings.broker, _load(settings, actions, rate, over), rate)
            try:
                phases["Steady"] = now_ms()
                time.sleep(seconds)
                phases["Rolling restart"] = now_ms()
                for worker in workers:
                    _restart(worker)
                time.sleep(_AFTERMATH_SECONDS)
                phases["Steady again"] = now_ms()
                time.sleep(seconds)
                # A probe that was sent just before may be caught by it.
                phases[f"kill -9, with a session of {settings.session_timeout_seconds:g} s"] = (
                    now_ms() - 2 * SECOND_MS
                )
                workers[0].close()
                time.sleep(settings.session_timeout_seconds + 2 * _AFTERMATH_SECONDS)
            finally:
                over.set()
            sent = sending.result()
        back = sum(name.startswith("back-") for name in sent)
        workers[1].wait_for(lambda: listener.count(topics.dormancy) >= 3 * back, "the probes")
        _show(phases, sent, listener, topics)
        for line in (line for worker in workers for line in worker.warnings()):
            click.echo(line)


def _restart(worker: Worker) -> None:
    """As an orchestrator does it: the next is stopped as soon as this one is ready."""
    start = time.monotonic()
    worker.terminate()
    stopped = time.monotonic()
    worker.crash_and_restart()
    worker.wait_ready()
    click.echo(
        f"Stopped in {stopped - start:.1f} s, and ready {time.monotonic() - stopped:.1f} s later"
    )


def _load(
    settings: Settings, actions: Iterator[AgentAction], rate: int, over: Event
) -> Iterator[Outgoing]:
    """The fleet's actions, with probes: agents that come back or die, and tenants that mature."""
    for number in count():
        if over.is_set():
            return
        now, back, dying = now_ms(), f"back-{number}", f"dying-{number}"
        long_ago = now - round((settings.silence_seconds + 1) * SECOND_MS)
        resumed = Status(time=now, tenant="probes", agent=back, state="idle")
        profile = Profile(time=now, tenant="probes", agent=dying, silence_seconds=_SILENCE_SECONDS)
        probes = [
            outgoing(Heartbeat(time=long_ago, tenant="probes", agent=back), settings),
            outgoing(resumed, settings)._replace(label=back),
            outgoing(profile, settings),
            outgoing(Heartbeat(time=now, tenant="probes", agent=dying), settings),
        ]
        if not number % (_PROBES_A_SECOND // _TENANT_PROBES_A_SECOND):
            probes += _maturing(f"maturing-{number}", now, settings)
        yield from probes
        for _ in range(rate // _PROBES_A_SECOND - len(probes)):
            yield outgoing(next(actions), settings)


def _maturing(tenant: str, now: int, settings: Settings) -> Iterator[Outgoing]:
    for score in (1, 2):
        scores = dict.fromkeys(DIMENSIONS, score)
        action = Maturity(time=now, tenant=tenant, family="probes", scores=scores)
        yield outgoing(action, settings)._replace(label=tenant)


def _show(
    phases: dict[str, int], sent: dict[str, float], listener: Listener, topics: Topics
) -> None:
    resumed = listener.transitions(topics.dormancy, "agent.resumed")
    dormant = listener.transitions(topics.dormancy, "agent.dormant")
    matured = listener.transitions(topics.transitions, "maturity.changed")
    if missing := sent.keys() - resumed.keys() - matured.keys():
        raise click.ClickException(f"{len(missing):,} probes raised nothing.")
    waits: dict[str, list[tuple[float, float]]] = {
        "of an action": [(at, resumed[n][0] - at) for n, at in sent.items() if n in resumed],
        "of a deadline": [
            (event.time, at - event.time)
            for name, (at, event) in dormant.items()
            if name not in sent
        ],
        "of a tenant": [(at, matured[n][0] - at) for n, at in sent.items() if n in matured],
    }
    starts = list(phases.values())
    for (phase, start), end in zip(phases.items(), [*starts[1:], now_ms()], strict=True):
        for kind, all_waits in waits.items():
            if ranked := sorted(wait / SECOND_MS for at, wait in all_waits if start <= at < end):
                click.echo(
                    f"{phase}, transitions {kind}: median {ranked[len(ranked) // 2]:.2f} s, "
                    f"longest {ranked[-1]:.2f} s, of {len(ranked):,}"
                )


if __name__ == "__main__":
    main()
