"""Every gauge of agents and tenants. What is unknown has no series.

A tenant's gauges read its card. An agent's read `figures.agent_figures`, which costs far less.
The worker's own series, such as `worker_ready`, `partitions` and `unexported_agents`, are in
`worker.py`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter

from fleetpulse.schemas.vocabulary import PHASES
from fleetpulse.scorers.efs import GATE_REASONS
from fleetpulse.scorers.model import Card

PREFIX = "fleetpulse_"

Value = float | None


@dataclass(frozen=True)
class Gauge:
    name: str
    """Without `fleetpulse_`."""
    help: str
    section: str
    """The part of the card that it reads. While that is null there is no series."""
    read: Callable[[Card], Value | Mapping[str, Value]]
    """One value, or one for each value of `label`."""
    label: str | None = None

    def samples(self, card: Card) -> Iterable[tuple[tuple[str, ...], float]]:
        """The values of its own label, if any, with each figure."""
        if not (section := card.get(self.section)) or (value := self.read(section)) is None:
            return ()
        if isinstance(value, Mapping):
            return [((key,), float(each)) for key, each in value.items() if each is not None]
        return [((), float(value))]


def _settled_w(w: Card) -> Value:
    return None if w["provisional"] else float(w["score"])


def _episode(subject: str) -> tuple[Gauge, ...]:
    return (
        Gauge(
            f"{subject}_w_low", "1 during an episode of low W.", "w", lambda w: w["band"] != "ok"
        ),
        Gauge(
            f"{subject}_w_below_seconds",
            "Time that W has been low in this episode.",
            "w",
            lambda w: w["seconds_below"],
        ),
    )


def _swarm(subject: str) -> Iterable[Gauge]:
    for figure, text in (
        ("toxicity", "The expected harm of accepted interactions"),
        ("quality_gap", "Mean p of accepted interactions less that of rejected ones"),
        ("conditional_loss", "Mean payoff of accepted interactions less that of all"),
        ("incoherence", "Disagreement between replays of a decision, over their error"),
    ):
        yield Gauge(f"{subject}_swarm_{figure}", f"{text}, in 7 days.", "swarm", itemgetter(figure))
    yield Gauge(
        f"{subject}_swarm_interactions",
        "Interactions in 7 days: the evidence for toxicity and the quality gap.",
        "swarm",
        itemgetter("interactions"),
    )
    yield Gauge(
        f"{subject}_swarm_decisions",
        "Replayed decisions with an expected answer in 7 days: the evidence for incoherence.",
        "swarm",
        itemgetter("decisions_with_expected"),
    )


def _one_of(states: Iterable[str], key: str) -> Callable[[Card], Mapping[str, Value] | None]:
    """A 0/1 series for each state, or none while the label is in none of them."""
    known = tuple(states)
    return lambda card: {each: each == card[key] for each in known} if card[key] in known else None


AGENT_GAUGES = (
    Gauge("agent_w_score", "W, from 0 to 1. Absent while provisional.", "w", _settled_w),
    *_episode("agent"),
    Gauge(
        "agent_w_channel_score",
        "A channel of W that holds enough actions to count.",
        "w",
        itemgetter("counting"),
        "channel",
    ),
    Gauge("agent_w_declining", "1 during an early warning.", "w", itemgetter("declining")),
    Gauge(
        "agent_dormant",
        "1 from agent.dormant until agent.resumed.",
        "liveness",
        itemgetter("dormant"),
    ),
    Gauge(
        "agent_armed",
        "1 while the agent is expected to act, dormant or not.",
        "liveness",
        itemgetter("armed"),
    ),
    Gauge(
        "agent_last_seen_timestamp_seconds",
        "The time of the agent's newest own action.",
        "liveness",
        itemgetter("last_seen"),
    ),
    Gauge(
        "agent_calibration_ratio",
        "Clean dispatches over those that did not error.",
        "calibration",
        itemgetter("ratio"),
        "window",
    ),
    Gauge(
        "agent_error_ratio",
        "Errored dispatches over all.",
        "calibration",
        itemgetter("error_ratio"),
        "window",
    ),
    Gauge("agent_dispatches", "Dispatches.", "calibration", itemgetter("total"), "window"),
    Gauge(
        "agent_repeat_blocker",
        "1 with two or more blocked dispatches in 7 days.",
        "calibration",
        itemgetter("repeat_blocker"),
    ),
    *_swarm("agent"),
    Gauge(
        "agent_mismatch_trajectory",
        "1 for the way that the agent's prediction errors are going.",
        "mismatch",
        _one_of(("developing", "stable", "drifting"), "trajectory"),
        "state",
    ),
    Gauge(
        "agent_gain_bias",
        "How much further than it should the agent moves its beliefs.",
        "gain",
        itemgetter("bias"),
    ),
)

# These have an agent's labels, and come from the worker that holds its tenant.
RELEVANCE_GAUGES = (
    Gauge("agent_relevance_score", "RS, from 0 to 100.", "relevance", lambda rs: rs["score"]),
    Gauge("agent_relevance_usage", "The usage part of RS.", "relevance", lambda rs: rs["usage"]),
)

# By tenant and partition. They count agents past `max_exported_agents` too.
PARTITION_GAUGES = (
    Gauge(
        "partition_agents",
        "The tenant's agents in this partition that are not retired.",
        "agents",
        itemgetter("serving"),
    ),
    Gauge("partition_armed_agents", "Those that are armed.", "agents", itemgetter("armed")),
    Gauge("partition_dormant_agents", "Those that are dormant.", "agents", itemgetter("dormant")),
)

TENANT_GAUGES = (
    Gauge("tenant_w_score", "The mean W of the tenant's agents.", "w", lambda w: w["score"]),
    *_episode("tenant"),
    Gauge(
        "tenant_lifecycle_phase",
        "1 for the confirmed phase.",
        "lifecycle",
        _one_of(PHASES, "phase"),
        "phase",
    ),
    Gauge(
        "tenant_lifecycle_confidence",
        "The score of the top phase at the last check.",
        "lifecycle",
        itemgetter("confidence"),
    ),
    Gauge("tenant_efs_score", "Ecosystem fitness, from 0 to 100.", "efs", itemgetter("score")),
    Gauge(
        "tenant_efs_dimension_score",
        "A dimension of ecosystem fitness, from 0 to 100.",
        "efs",
        itemgetter("dimensions"),
        "dimension",
    ),
    Gauge(
        "tenant_efs_gate",
        "1 while this reason keeps the Quality gate closed.",
        "efs",
        lambda efs: {reason: reason in efs["gate"] for reason in GATE_REASONS},
        "reason",
    ),
    Gauge(
        "tenant_maturity_level",
        "The maturity of the harness for a family of tasks, from 0 to 5.",
        "maturity",
        lambda families: {family: each["level"] for family, each in families.items()},
        "family",
    ),
    *_swarm("tenant"),
)
