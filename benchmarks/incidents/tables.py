"""Each table of the benchmark, as rows of text under a header."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, starmap
from math import log
from random import Random

from msgspec import msgpack

from benchmarks.incidents import product
from benchmarks.incidents.peers import PageHinkley, Peer, RatioCusum, TripleCusum, tuned
from benchmarks.incidents.sources import (
    TOKEN_SHAPES,
    Conversations,
    Source,
    calls,
    failing,
    log_normal,
    times,
    tool,
)
from benchmarks.incidents.trials import (
    Change,
    aftermath,
    by_tool,
    delays,
    false_alarms,
    lasting,
    lives,
)
from benchmarks.incidents.watchers import Build, Crashes, Tokens, Tools
from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.scorers.incidents.detectors.crashes import CrashDetector
from fleetpulse.scorers.incidents.detectors.tokens import TokenDetector
from fleetpulse.scorers.incidents.detectors.tools import ToolDetector

Table = Iterator[Sequence[object]]
Steady = list[list[int]]

_CRASH_RATIOS = (0, 0.02, 0.05, 0.1, 0.15, 0.2)


@dataclass(frozen=True)
class Plan:
    conversations: Conversations
    scale: int
    seed: str

    @property
    def halves(self) -> tuple[Conversations, Conversations]:
        """The half that parameters are chosen on, and the half that is held out."""
        return self.conversations[::2], self.conversations[1::2]

    @property
    def busiest(self) -> list[str]:
        counts = Counter(call.tool for call in chain.from_iterable(self.conversations))
        return [name for name, _ in counts.most_common(2)]

    def delay(self, build: Build, change: Change) -> object:
        return delays(build, change, 200 * self.scale, self.seed)


def quiet_crashes(plan: Plan) -> Table:
    yield "Crashes: false alarms in 10,000 runs", *(f"At {each:.0%}" for each in _CRASH_RATIOS)
    for life in (100, 200, 2000):
        fleets = (lives(failing(r), life, 300_000 * plan.scale, plan.seed) for r in _CRASH_RATIOS)
        yield f"Lives of {life:,} runs", *(false_alarms(Crashes, each) for each in fleets)


def crash_delays(plan: Plan) -> Table:
    histories = (10, 20, 50, 100, 200, 500)
    yield "Crashes, after a past of", *(f"{each} runs" for each in histories)
    for ratio in (0, 0.02, 0.05):
        changes = (Change(failing(ratio), each, failing(1)) for each in histories)
        waits = (delays(Crashes, each, 500 * plan.scale, plan.seed) for each in changes)
        yield f"{ratio:.0%} → 100%: told by the 5th", *(f"{each.within(5):.0%}" for each in waits)
    for ratio, risen in ((0.02, 0.3), (0.2, 0.6)):
        changes = (Change(failing(ratio), each, failing(risen)) for each in histories)
        yield f"{ratio:.0%} → {risen:.0%}: runs", *(plan.delay(Crashes, each) for each in changes)


def token_figures(plan: Plan) -> Table:
    yield (
        "Tokens",
        *(f"False alarms in 10,000, lives of {life:,}" for life in (100, 2000)),
        *(f"Runs to tell ×3, after {history}" for history in (30, 200)),
    )
    for name, shape in TOKEN_SHAPES.items():
        fleets = (lives(shape, life, 100_000 * plan.scale, plan.seed) for life in (100, 2000))
        yield (
            name,
            *(false_alarms(Tokens, each) for each in fleets),
            *(plan.delay(Tokens, Change(shape, each, times(3, shape))) for each in (30, 200)),
        )


def quiet_tools(plan: Plan) -> Table:
    yield "Tools: false alarms in 10,000 calls", "Chosen on", "Held out", "All"
    parts = (*plan.halves, plan.conversations)
    for name, agents, life in (
        ("One after another", 1, 50_000),
        ("Four agents at once", 4, 50_000),
        ("From a cold start, 1,000 calls each", 1, 1000),
    ):
        fleets = (_tenants(part, agents, life, 300_000 * plan.scale, plan.seed) for part in parts)
        yield name, *(false_alarms(Tools, each) for each in fleets)
    rates = (false_alarms(Tools, by_tool(chain.from_iterable(part))) for part in parts)
    yield "In the file's order", *(f"{each.alarms} in {each.observations:,}" for each in rates)


def tool_delays(plan: Plan) -> Table:
    histories = (0, 30, 200, 1000)
    yield "Tools: calls to tell, after a past of", *(f"{each:,} calls" for each in histories)
    for name in plan.busiest:
        for risen in (1, 0.7, 0.3):
            changes = (Change(tool(name, plan.halves[1]), n, failing(risen)) for n in histories)
            yield f"{name} → {risen:.0%}", *(plan.delay(Tools, each) for each in changes)


def endings(plan: Plan) -> Table:
    yield (
        "Incident",
        "To open",
        "To close",
        "To open again",
        "If it lasts: told twice",
        "If it lasts: open after 1,000",
    )
    shell, usual = plan.busiest[0], log_normal(0.6)
    cases: dict[str, tuple[Build, Change]] = {}
    for risen in (1, 0.7, 0.5, 0.3):
        cases[f"Crashes, 2% → {risen:.0%}"] = Crashes, Change(failing(0.02), 500, failing(risen))
    for risen in (1, 0.7, 0.5, 0.3):
        change = Change(tool(shell, plan.halves[1]), 500, failing(risen))
        cases[f"{shell} → {risen:.0%}"] = Tools, change
    for factor in (10, 3):
        cases[f"Tokens, σ 0.6, ×{factor}"] = Tokens, Change(usual, 200, times(factor, usual))
    for name, (build, change) in cases.items():
        shares = lasting(build, change, 1000, 100 * plan.scale, plan.seed)
        yield (
            name,
            plan.delay(build, change),
            *aftermath(build, change, 100, 100 * plan.scale, plan.seed),
            *(f"{each:.1%}" for each in shares),
        )


def crash_peers(plan: Plan) -> Table:
    def fleet(seed: str) -> Steady:
        sources = map(failing, _CRASH_RATIOS)
        return [
            life
            for number, each in enumerate(sources)
            for life in lives(each, 1000, 40_000 * plan.scale, f"{plan.seed} {seed} {number}")
        ]

    changes = {
        "2% → 30%": Change(failing(0.02), 500, failing(0.3)),
        "2% → 100%": Change(failing(0.02), 500, failing(1)),
        "20% → 60%": Change(failing(0.2), 500, failing(0.6)),
    }
    hinkleys = {delta: partial(PageHinkley, delta, float) for delta in (0.05, 0.1, 0.2)}
    yield "Crashes", "False alarms in 10,000", *changes
    cases = list(changes.values())
    yield from _contest(plan, Crashes, hinkleys, partial(RatioCusum, 0.3), fleet, cases, cases[0])


def tool_peers(plan: Plan) -> Table:
    def fleet(seed: str) -> Steady:
        half = plan.halves[seed == "report"]
        return _tenants(half, 1, 10_000, 200_000 * plan.scale, plan.seed)

    (shell, other), (practice, held_out) = plan.busiest, plan.halves
    changes = {
        f"{shell} → 70%": Change(tool(shell, held_out), 500, failing(0.7)),
        f"{other} → 70%": Change(tool(other, held_out), 500, failing(0.7)),
        "A new tool at 70%": Change(failing(0), 0, failing(0.7)),
    }
    hinkleys = {delta: partial(PageHinkley, delta, float) for delta in (0.1, 0.2, 0.3)}
    yield "Tools", "False alarms in 10,000", *changes
    cusum, goal = partial(RatioCusum, 0.7), Change(tool(shell, practice), 500, failing(0.7))
    yield from _contest(plan, Tools, hinkleys, cusum, fleet, list(changes.values()), goal)


def token_peers(plan: Plan) -> Table:
    def fleet(seed: str) -> Steady:
        return [
            life
            for name, each in TOKEN_SHAPES.items()
            for life in lives(each, 1000, 20_000 * plan.scale, f"{plan.seed} {seed} {name}")
        ]

    shapes = {name: TOKEN_SHAPES[name] for name in islice(TOKEN_SHAPES, 1, None, 2)}
    changes = [Change(each, 200, times(3, each)) for each in shapes.values()]
    hinkleys = {delta: partial(PageHinkley, delta, log) for delta in (0.25, 0.5)}
    yield "Tokens ×3", "False alarms in 10,000", *shapes
    yield from _contest(plan, Tokens, hinkleys, TripleCusum, fleet, changes, changes[1])


def token_peers_on_one_shape(plan: Plan) -> Table:
    """The peers at their best: tuned to one shape of agent, which is the one they are tried on."""
    shape = log_normal(0.6)

    def fleet(seed: str) -> Steady:
        return list(lives(shape, 1000, 200_000 * plan.scale, f"{plan.seed} {seed}"))

    change = Change(shape, 200, times(3, shape))
    hinkleys = {delta: partial(PageHinkley, delta, log) for delta in (0.25, 0.5)}
    yield "Tokens, σ 0.6 only", "False alarms in 10,000", "×3"
    yield from _contest(plan, Tokens, hinkleys, TripleCusum, fleet, [change], change)


def cost(plan: Plan) -> Table:
    yield "Cost", "µs of CPU an update", "Bytes stored"
    settings, rng = DetectorSettings(), Random(plan.seed)
    crash, calm, real, size = CrashDetector(), ToolDetector(), ToolDetector(), TokenDetector()
    shell = tool(plan.busiest[0], plan.conversations)
    cases: dict[str, tuple[object, Callable[..., bool], Source]] = {
        "Crashes, 2%": (crash, crash.update, failing(0.02)),
        "A tool that succeeds": (calm, calm.update, failing(0)),
        plan.busiest[0]: (real, real.update, shell),
        "Tokens, σ 0.6": (size, size.update, log_normal(0.6)),
    }
    for name, (detector, update, source) in cases.items():
        updates = [(each, settings) for each in islice(source(rng), 100_000)]
        start = time.process_time()
        deque(starmap(update, updates), maxlen=0)
        seconds = (time.process_time() - start) / len(updates)
        yield name, f"{seconds * 1e6:.1f}", len(msgpack.encode(detector))


def whole_product(plan: Plan) -> Table:
    yield "Incidents", "Out of", *(f"`{each}`" for each in product.INCIDENTS)
    rng, whole = Random(plan.seed), plan.conversations
    drawn = [rng.choices(whole, k=150) for _ in range(5 * plan.scale)]
    for name, tenants in (("in the file's order", [whole]), ("drawn at random", drawn)):
        total = sum(map(len, chain.from_iterable(tenants)))
        for signed in (True, False):
            events = product.incidents(product.talking(each, signed, rng) for each in tenants)
            label = f"Conversations {name}, {'with' if signed else 'no'} signatures"
            yield label, f"{total:,} calls", *(events[each] for each in product.INCIDENTS)
    for ratio in (0, 0.02, 0.05, 0.1, 0.2):
        fleets = [(10, 100), (10, 200), (4, 500)] * (5 * plan.scale)
        events = product.incidents(product.steady(*each, ratio, rng) for each in fleets)
        total = sum(agents * life for agents, life in fleets)
        label = f"Steady agents that crash {ratio:.0%}"
        yield label, f"{total:,} runs", *(events[each] for each in product.INCIDENTS)


def _tenants(conversations: Conversations, agents: int, life: int, total: int, seed: str) -> Steady:
    rng = Random(seed)
    tenants = (islice(calls(conversations, rng, agents), life) for _ in range(total // life))
    return [outcomes for each in tenants for outcomes in by_tool(each)]


def _contest(
    plan: Plan,
    ours: Build,
    hinkleys: dict[float, partial[PageHinkley]],
    cusum: Peer,
    fleet: Callable[[str], Steady],
    changes: Sequence[Change],
    goal: Change,
) -> Table:
    """Page-Hinkley is tuned for `goal` on other data, and the CUSUM on what is reported."""
    practice, report = fleet("tune"), fleet("report")
    allowed = false_alarms(ours, practice).alarms
    entrants = {delta: tuned(each, practice, allowed) for delta, each in hinkleys.items()}
    delta = min(entrants, key=lambda each: delays(entrants[each], goal, 200, "tune").mean)
    builds = {
        "fleetpulse": ours,
        f"Page-Hinkley (delta {delta})": entrants[delta],
        "Plain CUSUM": tuned(cusum, report, false_alarms(ours, report).alarms),
    }
    for name, build in builds.items():
        yield name, false_alarms(build, report), *(plan.delay(build, each) for each in changes)


TABLES: dict[str, Sequence[Callable[[Plan], Table]]] = {
    "crashes": (quiet_crashes, crash_delays),
    "tools": (quiet_tools, tool_delays),
    "tokens": (token_figures,),
    "endings": (endings,),
    "peers": (crash_peers, tool_peers, token_peers, token_peers_on_one_shape),
    "cost": (cost,),
    "product": (whole_product,),
}
