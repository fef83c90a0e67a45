"""A notice in words: what happened, since when, what changed, what to do, and where to look."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote, urlencode

from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.notify import Severity
from fleetpulse.schemas.times import SECOND_MS, format_duration, parse_time
from fleetpulse.scorers.core.words import counted, moment
from fleetpulse.streams.notify.conditions import ALERTING, Condition, concern_opened
from fleetpulse.streams.notify.inhibition import FAILING
from fleetpulse.streams.notify.tracker import Notice
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.text import plain

_MAX_SUMMARIES = 3
_MAX_NAMES = 10
_GIVEN_UP = ("abandoned", "lapsed", "new_normal", "retired")
_MAX_SUMMARY_CHARS = 400
# Where a chat service would see a mention, a tag or a link, a zero-width space goes in.
_ACTIVE = re.compile(
    r"(?<!\w)@|@(?=(?:all|channel|everyone|group|here|room)\b)|<|\](?=\()|:(?=//)|(?<=www)(?=\.)",
    re.IGNORECASE,
)


class Message(NamedTuple):
    key: str
    """The same for all messages about one incident."""
    tone: Severity | Literal["update", "resolved"]
    title: str
    lines: Sequence[str]
    links: Sequence[tuple[str, str]] = ()
    """Each is a label and a URL."""
    more: Sequence[str] = ()
    """These come last, where a service with a limit on length cuts."""


class Blindness(NamedTuple):
    """A time in which nothing watches the fleet."""

    since: int
    cause: str


def defused(text: str) -> str:
    """For whatever holds a name: it stays on its line, pings nobody and links nowhere."""
    return _ACTIVE.sub("\\g<0>\u200b", plain(text))


def message_of(notice: Notice, settings: Settings, page: str) -> Message:
    return _resolution(notice, page) if notice.resolution else _opening(notice, settings, page)


def sample(page: str, now: int) -> Message:
    lines = [
        "This is a test, and nothing is wrong.",
        f"Since: {moment(now)}",
        "Next: check that the link opens the page. If it does not, set page_url.",
    ]
    return Message("test", "update", "A test of fleetpulse notify", lines, [("Page", page)])


def not_watching(blindness: Blindness, page: str) -> Message:
    lines = [
        f"{blindness.cause}, so trouble in the fleet would go untold.",
        f"Since: {moment(blindness.since)}",
        "Next: run `fleetpulse doctor`, and read the workers' logs.",
    ]
    key = f"monitor-{blindness.since}"
    return Message(key, "critical", "fleetpulse is not watching", lines, [("Page", page)])


def watching_again(blindness: Blindness, page: str, now: int) -> Message:
    opening = not_watching(blindness, page)
    lines = ["Kafka answers, and a worker is running.", _lasted(blindness.since, now)]
    return opening._replace(tone="resolved", title=f"Resolved: {opening.title}", lines=lines)


def _opening(notice: Notice, settings: Settings, page: str) -> Message:
    members, first = notice.conditions, notice.conditions[0]
    events = [each.opened for each in members]
    over = ", and over by now" if all(each.closed for each in members) else ""
    lines = [_summary(first.opened), f"Since: {moment(min(map(_began, events)))}{over}"]
    if changes := list(dict.fromkeys(change for each in events for change in _changes(each))):
        lines.append(f"Changed: {defused(some(changes, _MAX_SUMMARIES))}")
    lines.append(f"Next: {ALERTING[first.concern].next_step}")
    links = [("Page", _page_link(members, page))]
    if run := _newest_run(events):
        (label, name, url), own = run, settings.of(first.opened.tenant, first.opened.agent)
        if url := url or (own.trace_link(name) if label == "Trace" else None):
            links.append((label, _spelt(url)))
        else:
            lines.append(f"{label}: {defused(name)}")
    related = [each.opened for each in notice.others if each.concern != FAILING]
    more = [f"Also: {_summary(each)}" for each in (*related, *events[1:])[:_MAX_SUMMARIES]]
    named = first.opened.details.get("agents")
    if agents := named if isinstance(named, list) else _agents(members) * (len(members) > 1):
        more.append(f"Agents: {_names(agents)}")
    return Message(notice.key, notice.severity, _title(members), lines, links, more)


def _resolution(notice: Notice, page: str) -> Message:
    members, still = notice.conditions, notice.others
    ends = [each.closed for each in members if each.closed]
    began, ended = min(_began(each.opened) for each in members), max(each.time for each in ends)
    lines = [*map(_summary, ends[:_MAX_SUMMARIES]), _lasted(began, ended)]
    more = [f"Agents: {_names(agents)}"] if len(agents := _agents(members)) > 1 else []
    links = [("Page", _page_link(still or members, page, filtered=bool(still)))]
    if not still:
        title = f"{'Resolved' if all(map(_mended, ends)) else 'Closed'}: {_title(members)}"
        return Message(notice.key, "resolved", title, lines, links, more)
    names = f": {_names(agents)}" if (agents := _agents(still)) else ""
    lines.append(f"Still open: {len(still):,} of {still[0].peers:,}{names}")
    return Message(notice.key, "update", f"Partly resolved: {_title(members)}", lines, links, more)


def _mended(end: Transition) -> bool:
    """A condition also ends when it can no longer be judged, or gives way to another."""
    given_up = end.type == "w.cleared" or end.details.get("reason") in _GIVEN_UP
    return not (given_up or end.to in ("retired", "forgotten") or concern_opened(end))


def _lasted(began: int, ended: int) -> str:
    length = format_duration(max(0, ended - began) / SECOND_MS)
    return f"Lasted: {length}, from {moment(began)} to {moment(ended)}"


def _title(members: Sequence[Condition]) -> str:
    """`Dormant: builder in acme`, `Dormant: 12 agents in acme`, `Outage: acme`."""
    agents, tenant = _agents(members), members[0].opened.tenant
    who = agents[0] if len(agents) == 1 else counted(len(agents), "agent")
    concern = ALERTING[members[0].concern].title.partition(":")[0]
    return defused(f"{concern}: {who} in {tenant}" if agents else f"{concern}: {tenant}")


def _summary(event: Transition) -> str:
    text = event.summary
    return defused(text if len(text) <= _MAX_SUMMARY_CHARS else text[:_MAX_SUMMARY_CHARS] + "…")


def _agents(members: Sequence[Condition]) -> list[str]:
    return list(dict.fromkeys(agent for each in members if (agent := each.opened.agent)))


def _names(agents: Sequence[object]) -> str:
    return defused(some([str(each) for each in agents], _MAX_NAMES))


def _began(event: Transition) -> int:
    """A silence began before it was long enough to be told."""
    try:
        return parse_time(event.details.get("last_seen"))
    except ValueError:
        return event.time


def _changes(event: Transition) -> Iterator[str]:
    changed = event.details.get("changed")
    for name, values in changed.items() if isinstance(changed, dict) else ():
        match values:
            case [before, after]:
                yield f"the {name} went from {before} to {after}"


def _newest_run(events: Sequence[Transition]) -> tuple[str, str, str | None] | None:
    """What to call it, its id and its link. A run that has a trace is preferred."""
    cited = (each.details.get("evidence") for each in events)
    runs = [run for each in cited if isinstance(each, list) for run in each if type(run) is dict]
    for key in ("trace", "run", "session"):
        for run in runs:
            if name := run.get(key):
                url = str(run.get("url"))
                linked = url.startswith(("http://", "https://"))
                return key.title(), str(name), url if linked else None
    return None


def _page_link(members: Sequence[Condition], page: str, filtered: bool = True) -> str:
    place, agents = {"tenant": members[0].opened.tenant}, _agents(members)
    if len(agents) == 1:
        place["agent"] = agents[0]
    elif agents and filtered:
        place["concern"] = members[0].concern
    # A chat service takes a full stop at the end of a link for the sentence's.
    return f"{page}#" + re.sub(r"\.$", "%2E", urlencode(place, quote_via=quote, errors="replace"))


def _spelt(url: str) -> str:
    """With nothing in it that would end a link."""
    return quote(url, safe="%/:?#&=@+,;$!*~", errors="replace")
