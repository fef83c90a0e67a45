"""Transitions and dead letters, one line each."""

from rich.text import Text

from fleetpulse.schemas.events import DeadLetter, Transition
from fleetpulse.scorers.core.words import moment
from fleetpulse.streams.reports.text import plain

_TYPE_WIDTH = len("lifecycle.transition")
_EXCERPT_BYTES = 80
_STYLES = {
    "agent.dormant": "bold red",
    "w.low": "bold red",
    "w.governance": "bold red",
    **dict.fromkeys(("agent.failing", "agent.overdue", "run.looping", "run.hung"), "bold red"),
    **dict.fromkeys(("tool.failing", "tenant.outage"), "bold red"),
    "tokens.rose": "yellow",
    "w.declining": "yellow",
    "calibration.repeat_blocker": "yellow",
    "relevance.unused": "yellow",
    "agent.resumed": "green",
    "w.recovered": "green",
    "w.steady": "green",
    **dict.fromkeys(("agent.succeeding", "agent.on_time", "run.ended"), "green"),
    **dict.fromkeys(("tool.recovered", "tokens.steady", "tenant.recovered"), "green"),
}


def transition_line(transition: Transition) -> Text:
    """`2026-11-03 09:45:00Z  agent.dormant  acme/builder  builder has been silent for 30 min`."""
    subject = "/".join(filter(None, (transition.tenant, transition.agent)))
    trigger = f"{transition.trigger}: " if transition.trigger else ""
    if transition.trigger and transition.trigger in transition.summary:
        trigger = ""
    return Text("  ").join(
        [
            Text(moment(transition.time), "dim"),
            Text(plain(transition.type).ljust(_TYPE_WIDTH), transition_style(transition)),
            Text(plain(subject), "bold"),
            Text(plain(trigger + transition.summary)),
        ]
    )


def dead_letter_line(letter: DeadLetter) -> Text:
    """When and where a record arrived, why it was refused, and how it starts."""
    value = letter.value or b""
    excerpt = value[:_EXCERPT_BYTES].decode(errors="backslashreplace")
    if len(value) > _EXCERPT_BYTES:
        excerpt += "..."
    return Text("  ").join(
        [
            Text(moment(letter.time), "dim"),
            Text(plain(f"{letter.topic}[{letter.partition}]@{letter.offset}"), "bold"),
            Text(plain(letter.code), "red"),
            Text(plain(letter.reason)),
            Text(plain(excerpt), "dim"),
        ]
    )


def transition_style(transition: Transition) -> str:
    """Red for trouble, yellow for a warning, green for its end."""
    return _STYLES.get(transition.type, "cyan")
