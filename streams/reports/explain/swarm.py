"""The SWARM figures, from the counts and means behind them, and the regime that they give."""

from collections.abc import Iterator

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.swarm.regime import SwarmCard
from fleetpulse.streams.reports.document import Block, Formula, Line, Section
from fleetpulse.streams.reports.figures import exact, operand
from fleetpulse.streams.reports.snapshot import Snapshot


def swarm_section(card: SwarmCard, snapshot: Snapshot) -> Section:
    settings = snapshot.settings
    blocks = [*_interactions(card, settings), *_decisions(card), *_regime(card, settings)]
    return Section(f"SWARM: {card['regime']}", blocks)


def _interactions(card: SwarmCard, s: ScoringSettings) -> Iterator[Block]:
    total, accepted = card["interactions"], card["accepted"]
    if not total:
        return
    beneficial, hits = card["beneficial"], card["beneficial_accepted"]
    yield Line(
        f"Of {counted(total, 'interaction')} in {counted(s.swarm_days, 'day')}, {accepted:,} were "
        f"accepted. {beneficial:,} were beneficial (p from {s.swarm_beneficial:g}), and "
        f"{hits:,} were both:"
    )
    yield Formula("accept rate", f"{accepted} / {total}", exact(card["accept_rate"]))
    yield from _known("true positive rate", card["true_positive_rate"], f"{hits} / {beneficial}")
    yield from _known(
        "false positive rate",
        card["false_positive_rate"],
        f"{accepted - hits} / {total - beneficial}",
    )
    if not accepted:
        return
    yield Line(
        "Toxicity is 1 − the mean p of the accepted, the gap is that mean less the mean p of the "
        "rejected, and the loss is their mean payoff less that of all:"
    )
    p = exact(card["mean_p_accepted"])
    yield from _known("toxicity", card["toxicity"], f"1 − {p}")
    yield from _known(
        "quality gap", card["quality_gap"], f"{p} − {exact(card['mean_p_rejected'] or 0)}"
    )
    payoffs = (operand(card[key]) for key in ("mean_payoff_accepted", "mean_payoff"))
    yield from _known("conditional loss", card["conditional_loss"], " − ".join(payoffs))


def _known(name: str, value: float | None, working: str) -> Iterator[Formula]:
    if value is not None:
        yield Formula(name, working, exact(value))


def _decisions(card: SwarmCard) -> Iterator[Line]:
    if card["decisions"]:
        yield Line(
            f"Over {counted(card['decisions'], 'replayed decision')}, the mean disagreement (the "
            f"share of answers that are not the commonest) is {exact(card['disagreement'])}."
        )
    if graded := card["decisions_with_expected"]:
        yield Line(
            f"Over the {graded:,} with an expected answer, the mean error (the share that miss "
            f"it) is {exact(card['error'])}, and the mean incoherence (each one's disagreement / "
            f"error, at most 1) is {exact(card['incoherence'])}."
        )


def _regime(card: SwarmCard, s: ScoringSettings) -> Iterator[Line]:
    yield Line(
        f"From {s.swarm_min_interactions} interactions, the regime is the first that holds of "
        f"adverse (gap under {s.swarm_adverse:g}), chaotic (incoherence over {s.swarm_chaotic:g}), "
        f"toxic (toxicity over {s.swarm_toxic:g}) and healthy."
    )
    if card["responses"]:
        yield Line(f"Consider {'; '.join(card['responses'])}.", "warn")
