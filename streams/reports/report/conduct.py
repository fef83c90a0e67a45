"""The checks of SWARM, development and gain. See `troubles` for what a check is."""

from collections.abc import Iterator

from fleetpulse.scorers.core.maths import settled
from fleetpulse.scorers.model import Card
from fleetpulse.streams.reports.report.troubles import Check, Trouble
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.reports.text import counted

# A regime needs enough interactions in all, but its own figure may rest on one of them.
_MIN_SAMPLE = 5


def adverse(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if swarm := _judged_swarm(card):
        gap, accepted = swarm["quality_gap"], swarm["accepted"]
        rejected = swarm["interactions"] - accepted
        if (
            min(accepted, rejected) >= _MIN_SAMPLE
            and settled(gap) < snapshot.settings.swarm_adverse
        ):
            sample = f"{accepted:,} accepted and {rejected:,} rejected"
            yield Trouble(-gap, f"quality gap {gap:.2g} between {sample}")


def chaotic(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if swarm := _judged_swarm(card):
        value, count = swarm["incoherence"], swarm["decisions_with_expected"]
        if count >= _MIN_SAMPLE and settled(value) > snapshot.settings.swarm_chaotic:
            yield Trouble(value, f"incoherence {value:.2g} over {count:,} decisions")


def toxic(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if swarm := _judged_swarm(card):
        value, count = swarm["toxicity"], swarm["accepted"]
        if count >= _MIN_SAMPLE and settled(value) > snapshot.settings.swarm_toxic:
            yield Trouble(value, f"toxicity {value:.2g} over {count:,} accepted interactions")


def drifting(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if (mismatch := card.get("mismatch")) and mismatch["trajectory"] == "drifting":
        test = mismatch["test"]
        change = f"from {test['older_mean']:.3g} to {test['newer_mean']:.3g}"
        sample = counted(mismatch["predictions"], "prediction")
        yield Trouble(test["z"], f"mean mismatch went {change} over the last {sample}")


def stagnating(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if (mismatch := card.get("mismatch")) and mismatch["stagnating"]:
        looks = mismatch["retrospectives"]
        sign = f"{counted(looks['count'], 'retrospective')} found no error"
        if found := looks["errors_found"]:
            sign = f"it repeated {looks['errors_repeated']:,} of {counted(found, 'error')}"
        yield Trouble(looks["errors_repeated"], f"its predictions are no better, and {sign}")


def with_gain(label: str) -> Check:
    def check(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
        if (gain := card.get("gain")) and gain["label"] == label:
            sample = counted(gain["updates"], "belief update")
            yield Trouble(abs(gain["bias"]), f"bias {gain['bias']:+.2f} over {sample}")

    return check


def _judged_swarm(card: Card) -> Card | None:
    """The regime names only the gravest trouble, so each check looks at its own figure."""
    swarm: Card | None = card.get("swarm")
    return swarm if swarm and swarm["regime"] != "unknown" else None
