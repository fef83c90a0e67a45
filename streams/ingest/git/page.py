"""The text that `scan` prints: the evidence, and then the phase."""

from collections import Counter
from collections.abc import Iterator

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.lifecycle import phase_scores
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.ingest.git.checks import Check
from fleetpulse.streams.ingest.git.signals import NOT_IN_GIT
from fleetpulse.streams.reports.document import Block, Cell, Line, Section, Table

_TENANT = "scanned"


def scan_page(name: str, checks: list[Check], darwin: list[Action], settings: Settings) -> Section:
    check = checks[-1]
    actions = [each.action(_TENANT) for each in checks]
    scores = phase_scores(actions[-1].signals, settings)
    # The real scorer decides, so that this page and `score` cannot disagree.
    card = replay(actions, settings).tenants[_TENANT]["lifecycle"]
    assert card

    blocks: list[Block] = [_phase(check, phase, score) for phase, score in scores.items()]
    blocks.append(Section("What git cannot show", [*_not_in_git()]))
    if darwin:
        kinds = Counter(action.kind for action in darwin)
        entries = counted(kinds["journal"], "journal entry", "journal entries")
        found = Line(f"{counted(kinds['dispatch'], 'invocation')} and {entries}.")
        blocks.append(Section("In .agents", [found]))
    if len(checks) > 1:
        rows: list[list[Cell | str]] = [
            [
                change["time"][:10],
                change["from"] or "-",
                change["to"],
                f"{change['confidence']:.2f}",
            ]
            for change in card["history"]
        ]
        changes = Table.of(["Date", "From", "To", ">Confidence"], rows) if rows else Line("None.")
        blocks.append(Section(f"Transitions in {len(checks):,} checks", [changes]))
    blocks.append(Section("Result", [_result(scores, card["phase"], settings)]))
    return Section(f"{name} on {check.date}, at commit {check.tip[:12]}", blocks)


def _phase(check: Check, phase: str, score: float) -> Section:
    exclusion = check.ruled_out.get(phase)
    yes = Cell("yes", "quiet" if exclusion else "good")
    rows: list[list[Cell | str]] = [
        [name, yes if signal else Cell("no", "quiet"), signal.evidence]
        for name, signal in check.signals[phase].items()
    ]
    note: list[Block] = [Line(f"Not counted: {exclusion}.", "warn")] if exclusion else []
    return Section(
        f"{phase}: {score:.2f}", [*note, Table.of(["Signal", "Holds", "Evidence"], rows)]
    )


def _not_in_git() -> Iterator[Line]:
    for name, why in NOT_IN_GIT.items():
        yield Line(f"{name} is left out: {why}.")
    yield Line("archived, ci_off and reviews_rising are inferred: only the host knows for sure.")


def _result(scores: dict[str, float], stored: str | None, settings: Settings) -> Line:
    top, second, *_ = sorted(scores, key=lambda phase: (-scores[phase], phase != stored))
    if not scores[top]:
        return Line("Phase: unknown, since no signal counts.", "warn")
    if scores[top] >= settings.lifecycle_confirm:
        return Line(f"Phase: {top} (confidence {scores[top]:.2f}).", "good")
    rival = f", then {second} ({scores[second]:.2f})" if scores[second] else ""
    confirmed = f" The last confirmed phase is {stored}." if stored else ""
    return Line(f"Phase: mixed, led by {top} ({scores[top]:.2f}){rival}.{confirmed}", "warn")
