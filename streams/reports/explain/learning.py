"""Whether an agent learns: the trend of its misses, its retrospectives, and its gain."""

from collections.abc import Iterator

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.words import counted, percent
from fleetpulse.scorers.gain import GainCard
from fleetpulse.scorers.mismatch import MismatchCard
from fleetpulse.scorers.mismatch.retrospectives import RetrospectivesCard
from fleetpulse.streams.reports.document import Block, Formula, Line, Section
from fleetpulse.streams.reports.figures import exact
from fleetpulse.streams.reports.snapshot import Snapshot


def mismatch_section(card: MismatchCard, snapshot: Snapshot) -> Section:
    settings = snapshot.settings
    blocks = [*_predictions(card, settings), *_retrospectives(card["retrospectives"], settings)]
    if surprise := card["surprise"]:
        blocks.append(
            Line(
                f"Its self-reported surprise has a mean of {exact(surprise['mean'])} over "
                f"{counted(surprise['levels'], 'report')}; its trajectory is "
                f"{surprise['trajectory']}."
            )
        )
    stagnating = ", stagnating" if card["stagnating"] else ""
    return Section(f"Development: {card['trajectory']}{stagnating}", blocks)


def gain_section(card: GainCard, snapshot: Snapshot) -> Section:
    s = snapshot.settings
    working = f"{exact(card['mean_gain'])} − {exact(card['mean_ideal_gain'])}"
    blocks: list[Block] = [
        Line(
            "Its gain is (posterior − prior) / (observation − prior), kept within −1 to 2. The "
            "ideal is model uncertainty / (model + observation uncertainty). The bias is the mean "
            f"gain less the mean ideal, over the last {counted(card['updates'], 'update')}:"
        ),
        Formula("bias", working, exact(card["bias"])),
        Line(
            f"From {s.gain_min_updates} updates, it is thrashing over {s.gain_bias:g}, rigid under "
            f"−{s.gain_bias:g}, else calibrated."
        ),
    ]
    return Section(f"Gain: {card['label']}", blocks)


def _predictions(card: MismatchCard, s: ScoringSettings) -> Iterator[Block]:
    if card["predictions"]:
        yield Line(
            f"Over the last {counted(card['predictions'], 'prediction')}, the mean mismatch, "
            f"|observed − predicted|, is {exact(card['mean'])}."
        )
    if card["confirmable"]:
        yield Line(
            f"Of the {card['confirmable']:,} on a 0 to 1 scale, {percent(card['confirmed'])} "
            f"were confirmed, missing by under {s.mismatch_confirmed:g}."
        )
    if not (test := card["test"]):
        yield Line(f"A trajectory needs {s.mismatch_min_predictions} predictions.")
        return
    yield Line(
        f"The older half has a mean of {exact(test['older_mean'])}, and the newer half "
        f"{exact(test['newer_mean'])}. Of the {test['pairs']:,} pairs with one from each, the "
        f"newer is larger in {test['rises']:,} and smaller in {test['falls']:,}."
    )
    if test["deviation"]:
        yield Line("z is that difference over its standard deviation, were the order random:")
        working = f"({test['rises']} − {test['falls']}) / {exact(test['deviation'])}"
        yield Formula("z", working, exact(test["z"]))
        z = f"{s.trajectory_z:g}"
        yield Line(f"It is drifting from {z}, developing from −{z} down, else stable.")


def _retrospectives(card: RetrospectivesCard | None, s: ScoringSettings) -> Iterator[Line]:
    if card:
        yield Line(
            f"{counted(card['count'], 'retrospective')} in {counted(s.retrospective_days, 'day')} "
            f"found {counted(card['errors_found'], 'error')}: {card['errors_corrected']:,} "
            f"corrected, {card['errors_repeated']:,} repeated. A stable agent is stagnating if it "
            f"repeats {s.stagnating_repeated:.0%} or more, or finds none in "
            f"{s.stagnating_retrospectives} or more retrospectives."
        )
