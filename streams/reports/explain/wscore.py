"""W, from its channels' sums, and the actions that pulled it down."""

from collections.abc import Iterator

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import format_duration
from fleetpulse.scorers.core.words import counted, minute, w_text
from fleetpulse.scorers.wscore import WCard
from fleetpulse.scorers.wscore.declaration import falls
from fleetpulse.scorers.wscore.slips import SlipCard
from fleetpulse.streams.reports.document import Block, Formula, Line, Section, Table
from fleetpulse.streams.reports.figures import exact, figure, sparkline
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_SLIPS = 5
_SPARK_DAYS = 60


def w_section(w: WCard, snapshot: Snapshot) -> Section:
    settings = snapshot.settings
    labels = [w_text(w["score"]), "provisional" if w["provisional"] else w["band"]]
    if w["declining"]:
        labels.append("declining")
    blocks = [
        *_arithmetic(w, settings),
        *_standing(w, settings),
        _channels(w, settings),
        *_slips(w["slips"]),
    ]
    return Section(f"W: {', '.join(labels)}", blocks)


def _arithmetic(w: WCard, settings: ScoringSettings) -> Iterator[Block]:
    held, least = w["channel_actions"], settings.w_channel_min_actions
    yield Line(
        "An action is worth 0 to 1 to its channel, and its weight halves every "
        f"{settings.w_half_life_actions:g} updates there. "
        "A channel is (weighted sum + 0.5) / (sum of weights + 1):"
    )
    for name in held:
        total, weight = map(exact, w["channel_sums"][name])
        yield Formula(name, f"({total} + 0.5) / ({weight} + 1)", exact(w["channels"][name]))

    counting = [name for name, actions in held.items() if actions >= least]
    if counting:
        yield Line(f"W is the geometric mean of the channels with {least} actions or more:")
    else:
        yield Line(f"No channel has {least} actions yet, so W is the geometric mean of them all:")
    values = [exact(w["channels"][name]) for name in counting or held]
    yield Formula("W", f"({' × '.join(values)})^(1/{len(values)})", exact(w["score"]))


def _standing(w: WCard, settings: ScoringSettings) -> Iterator[Block]:
    low, recovered = f"{settings.w_low:g}", f"{settings.w_recovered:g}"
    if w["provisional"]:
        yield Line(
            f"It raises nothing until the channels with {settings.w_channel_min_actions} actions "
            f"or more hold {settings.w_min_actions} between them."
        )
    elif w["band"] == "ok":
        yield Line(f"It would be low under {low}, and then stay so until it reached {recovered}.")
    else:
        yield Line(
            f"It has spent {format_duration(w['seconds_below'])} under {low}, and is low until it "
            f"reaches {recovered}. Governance starts at "
            f"{format_duration(settings.w_governance_seconds)}.",
            "bad",
        )
    if w["declining"]:
        since = f", since {minute(began)}" if (began := w.get("declining_since")) else ""
        yield Line(f"It is declining{since}: {falls(w['declining_channels'])}.", "warn")
    if (days := min(len(w["daily"]), _SPARK_DAYS)) > 1:
        yield Line(f"The last {days} days: {sparkline(w['daily'], days)}")


def _channels(w: WCard, settings: ScoringSettings) -> Table:
    worth = _worth(settings)
    return Table.of(
        ["channel", ">actions", "what an action is worth"],
        [
            ["", "", text] if place else [name, f"{actions:,}", text]
            for name, actions in w["channel_actions"].items()
            for place, text in enumerate(worth[name])
        ],
    )


def _worth(s: ScoringSettings) -> dict[str, list[str]]:
    return {
        "gate": [
            f"task: green 1, yellow {s.w_yellow:g}, reshape {s.w_reshape:g}, blocked 0",
            f"  × {s.w_iteration_factor:g} an extra iteration, × {s.w_p0_factor:g} a P0 block",
            f"dispatch: clean 1, partial {s.w_partial:g}, blocked 0, errored skipped",
        ],
        "memory": [f"1 − rules broken / {s.w_memory_rules}, × {s.w_flagged_factor:g} if flagged"],
        "audit": ["1, or 0 for a fault or a broken chain"],
        "decision": [f"(1 + score) / 2, up to {s.w_max_compounding} times in a run of one sign"],
    }


def _slips(slips: list[SlipCard]) -> Iterator[Block]:
    if not slips:
        return
    worst = sorted(slips, key=lambda slip: -slip["cost"])[:_MAX_SLIPS]
    last = counted(len(slips), "action")
    which = f"Of the last {last} that lowered W, these cost most:"
    yield Line(which if len(slips) > len(worst) else f"The last {last} that lowered W:")
    yield Table.of(
        ["action", "when", "channel", ">worth", ">W fell"],
        [
            [s["what"], minute(s["time"]), s["channel"], figure(s["value"]), figure(s["cost"], 3)]
            for s in worst
        ],
    )
