"""The calibration ratio, its interval and the error ratio, from the counts."""

from collections.abc import Iterator

from fleetpulse.schemas.vocabulary import OUTCOMES
from fleetpulse.scorers.calibration import CalibrationCard, Window
from fleetpulse.scorers.core.words import counted, percent
from fleetpulse.streams.reports.document import Block, Formula, Line, Section, Table
from fleetpulse.streams.reports.figures import exact
from fleetpulse.streams.reports.snapshot import Snapshot


def calibration_section(card: CalibrationCard, snapshot: Snapshot) -> Section:
    settings, judged = snapshot.settings, card["total"] - card["errored"]
    windows: dict[str, Window] = {snapshot.dispatch_window: card}
    windows |= {f"last {days} days": card["windows"][f"{days}d"] for days in (30, 7)}
    counts = Table.of(
        ["dispatches", ">total", *(f">{outcome}" for outcome in OUTCOMES), ">ratio"],
        [
            [name, f"{w['total']:,}", *(f"{w[key]:,}" for key in OUTCOMES), percent(w["ratio"])]
            for name, w in windows.items()
        ],
    )
    blocks, limit = card["recent_blocks"], settings.repeat_blocker_blocks
    blocker = Line(
        f"It has {counted(blocks, 'block')} in {counted(settings.repeat_blocker_days, 'day')}; "
        f"from {limit} it is a repeat blocker.",
        "warn" if blocks >= limit else "plain",
    )
    verdict = f"{percent(card['ratio'])} of {judged:,}" if judged else "no ratio"
    return Section(f"Calibration: {verdict}", [counts, *_arithmetic(card), blocker])


def _arithmetic(card: CalibrationCard) -> Iterator[Block]:
    total, clean, errored = card["total"], card["clean"], card["errored"]
    if not total:
        return
    yield Line("The ratio is clean / (total − errored), so errors have a ratio of their own:")
    if judged := total - errored:
        yield Formula("ratio", f"{clean} / ({total} − {errored})", exact(card["ratio"]))
    yield Formula("error ratio", f"{errored} / {total}", exact(card["error_ratio"]))
    if interval := card["interval"]:
        yield Line("The ratio's 95% Wilson interval, where 1.96 is z and 3.8415 its square:")
        margin = f"1.96 × sqrt({clean} × {judged - clean} / {judged} + 3.8415 / 4)"
        for name, sign, end in zip(("from", "to"), "−+", interval, strict=True):
            working = f"({clean} + 3.8415 / 2 {sign} {margin}) / ({judged} + 3.8415)"
            yield Formula(name, working, exact(round(end, 4)))
