"""The scorecard, for a person."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rich.console import Console
from rich.text import Text

from fleetpulse.schemas.events import Transition
from fleetpulse.scorers.catalog import CONCERNS, agent_concerns, tenant_concerns
from fleetpulse.scorers.concerns import OpenConcern
from fleetpulse.scorers.core.words import counted, moment, percent, w_text
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.reports.agent_table import agent_table, worst_first
from fleetpulse.streams.reports.events import transition_style
from fleetpulse.streams.reports.evidence import newest_run
from fleetpulse.streams.reports.figures import failing_tools, some
from fleetpulse.streams.reports.text import plain

MAX_TRANSITIONS = 10
_ROUTINE = frozenset({"relevance.changed", "relevance.unused", "affinity.recalculated"})
_PROSE_WIDTH = 80

_LEGEND = {
    "w": "W: quality of recent work, 0 to 1. ~: too few actions to alert on.",
    "calibration": "clean: out of the dispatches that did not error. CI: Wilson interval.",
    "relevance": "RS: relevance, 0 to 100.",
}


def print_scorecard(
    console: Console,
    tenants: Mapping[str, TenantCard],
    transitions: Sequence[Transition],
    view: View,
) -> None:
    by_tenant = defaultdict(list)
    for transition in transitions:
        by_tenant[transition.tenant].append(transition)

    window = f"; dispatches of the last {counted(view.days, 'day')}" if view.days else ""
    blocks = [[Text(f"As of {moment(view.now)}{window}", "dim")]]
    width = console.width
    for name, tenant in tenants.items():
        agents = tenant["agents"]
        blocks += [
            list(_heading(name, tenant, width)),
            _section("Needs attention", list(_concerns(name, tenant, view, width))),
            _section("Earlier incidents", list(_incidents(by_tenant[name], width))),
            list(agent_table(agents, width)) if agents else [],
            _section("Failing most often", list(_failing_pairs(tenant, width))),
            _section("Tools with the most errors", list(_tools(tenant, width))),
            _section("Transitions", list(_transitions(by_tenant[name], width))),
        ]
    blocks.append(_legend(tenants))
    page = Text("\n\n").join(Text("\n").join(block) for block in blocks if block)
    console.print(page, soft_wrap=True)


def _section(title: str, lines: list[Text]) -> list[Text]:
    return [Text(title, "bold"), *lines] if lines else []


def _item(lead: Text, words: str, width: int) -> Iterator[Text]:
    """`words` after `lead`, wrapped under their own start."""
    room = max(width - lead.cell_len, 20)
    first, *rest = textwrap.wrap(plain(words), room, break_on_hyphens=False) or [""]
    yield Text.assemble(lead, first)
    yield from (Text(" " * lead.cell_len + line) for line in rest)


def _heading(name: str, tenant: TenantCard, width: int) -> Iterator[Text]:
    facts = [counted(len(tenant["agents"]), "agent")]
    if dispatches := tenant["dispatches"]:
        facts.append(counted(dispatches["total"], "dispatch", "dispatches"))
    if calls := sum(tool["calls"] for tool in (tenant["tools"] or {}).values()):
        facts.append(counted(calls, "tool call"))
    if w := tenant["w"]:
        band = "" if w["band"] == "ok" else f" ({w['band']})"
        facts.append(f"W {w_text(w['score'])}{band}")
    if (lifecycle := tenant["lifecycle"]) and lifecycle["phase"]:
        facts.append(f"phase {lifecycle['phase']}")
    return _item(Text.assemble((f"Tenant {plain(name)}", "bold"), ": "), ", ".join(facts), width)


def _concerns(owner: str, tenant: TenantCard, view: View, width: int) -> Iterator[Text]:
    """A line for each subject, the worst first. What is not urgent shares a line."""
    agents = tenant["agents"]
    subjects = [("The fleet", view.of(owner), tenant_concerns(tenant, view.of(owner)))]
    for name in worst_first(agents):
        own = view.of(owner, name)
        subjects.append((name, own, agent_concerns(agents[name], own)))
    minor = defaultdict(list)
    for name, own, found in subjects:
        for each in found:
            if each.concern.urgency == "plain":
                minor[each.concern.title].append(name)
        if pressing := [each for each in found if each.concern.urgency != "plain"]:
            briefs = "; ".join(_brief(each, own) for each in pressing)
            yield from _item(Text("  ! ", "bold red"), f"{name} {briefs}", width)
            if run := newest_run([run for each in pressing for run in each.case.evidence]):
                yield Text(f"    {plain(run.url or run.text)}", "dim")  # Whole, to be copied.
    for title, names in minor.items():
        yield from _item(Text("  - "), f"{title}: {some(names)}", width)


def _brief(found: OpenConcern, view: View) -> str:
    concern, case, card = found
    return concern.brief(card, view) if concern.brief else f"({concern.title}) {case.reason}"


def _incidents(transitions: Sequence[Transition], width: int) -> Iterator[Text]:
    """Those that are over. In a finished history, that is most of them."""
    over, by_type = {each.resolves for each in transitions}, defaultdict(list)
    for transition in transitions:
        if transition.id in over:
            by_type[transition.type].append(transition)
    titles = {concern.name: concern.title for concern in CONCERNS if concern.urgency != "plain"}
    for name, title in titles.items():
        if found := by_type.get(name):
            last = found[-1]
            words = f"{title}. The last was on {moment(last.time)[:10]}: {last.summary}"
            yield from _item(Text(f"{len(found):>4}x "), words, width)


def _tools(tenant: TenantCard, width: int) -> Iterator[Text]:
    for name, tool in failing_tools(tenant):
        words = f"{name}: {percent(tool['errors'] / tool['calls'])} of {tool['calls']:,} calls"
        yield from _item(Text(f"{tool['errors']:>4}x "), words, width)


def _failing_pairs(tenant: TenantCard, width: int) -> Iterator[Text]:
    for pair in tenant["failing_pairs"] or []:
        words = f"{pair['agent']}: {pair['task'] or '(no description)'}"
        yield from _item(Text(f"{pair['count']:>4}x "), words, width)


def _transitions(transitions: Sequence[Transition], width: int) -> Iterator[Text]:
    shown = [each for each in transitions if each.type not in _ROUTINE][-MAX_TRANSITIONS:]
    for transition in shown:
        lead = Text.assemble(
            "  ", (moment(transition.time)[:16], transition_style(transition)), "  "
        )
        yield from _item(lead, transition.summary, width)
    if shown and (hidden := len(transitions) - len(shown)):
        yield Text(f"  --json has {hidden:,} more, earlier or routine.", "dim")


def _legend(tenants: Mapping[str, TenantCard]) -> list[Text]:
    cards = [card for tenant in tenants.values() for card in tenant["agents"].values()]
    notes = [note for section, note in _LEGEND.items() if any(card.get(section) for card in cards)]
    if notes:
        notes[-1] += " -: unknown (a W lapses when its agent is long unused)."
    return [Text(line, "dim") for note in notes for line in textwrap.wrap(note, _PROSE_WIDTH)]
