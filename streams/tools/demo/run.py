"""The demo itself, on a Kafka and a worker that are ready."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from threading import Event, Thread

from rich.console import Console

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS, format_duration
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.reading import read_transitions
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.reports.events import transition_line
from fleetpulse.streams.reports.text import stderr_console, stdout_console
from fleetpulse.streams.tools.demo import script
from fleetpulse.streams.tools.local.stack import Stack

_EXPECTED = (
    ("w.low", script.DECLINER),
    ("agent.failing", script.CRASHER),
    ("run.looping", script.LOOPER),
    ("agent.dormant", script.SILENT),
    ("lifecycle.transition", None),
    ("affinity.recalculated", None),
)


def introduction(past_actions: int, settings: Settings) -> str:
    usual = format_duration(settings.silence_seconds) if settings.silence_seconds else "no limit"
    return (
        f"A simulated fleet sends {script.PAST_DAYS} days of history "
        f"({counted(past_actions, 'action')}), then goes on working.\n"
        "Within about half a minute:\n"
        f"  - {script.DECLINER} starts to do bad work, and its W-score falls (w.low)\n"
        f"  - {script.CRASHER} crashes on every run (agent.failing)\n"
        f"  - {script.LOOPER} makes the same tool call again and again (run.looping)\n"
        f"  - {script.SILENT} hangs; its profile allows {script.SILENCE_SECONDS} s of silence, "
        f"where the others have {usual} (agent.dormant)\n"
        f"  - the project moves into {script.NEW_PHASE} (ET-01)\n"
        "What follows is read back from Kafka as it arrives."
    )


class TransitionPrinter:
    """Prints each live transition, and one summary of those dated before `start_ms`."""

    def __init__(self, console: Console, start_ms: int) -> None:
        self._console = console
        self._start_ms = start_ms
        self._past: Counter[str] = Counter()
        self._summarised = False
        self._awaited = set(_EXPECTED)

    def print(self, transition: Transition) -> None:
        if transition.time < self._start_ms:
            self._past[transition.type] += 1
            return
        self.summarise_past()
        self._console.print(transition_line(transition), soft_wrap=True)
        event = (transition.type, transition.agent)
        if self._awaited == {event}:
            self._console.print(
                "\nThat was the story. The fleet works on: try the scorecard and the metrics."
            )
        self._awaited.discard(event)

    def summarise_past(self) -> None:
        """One line, once. Old transitions that come later, after the import's grace, get none."""
        if self._past and not self._summarised:
            self._summarised = True
            kinds = ", ".join(f"{count} {name}" for name, count in self._past.most_common())
            line = f"The past raised {counted(self._past.total(), 'transition')}: {kinds}.\n"
            self._console.print(line, style="dim")


def run_demo(stack: Stack, seconds: float) -> None:
    """Send the script and print what comes back, for `seconds`, which may be infinite."""
    start_ms, ends_at = now_ms(), time.monotonic() + seconds
    past = script.past(start_ms)
    stderr_console().print(f"\n{introduction(len(past), stack.settings)}\n")
    printer = TransitionPrinter(stdout_console(), start_ms)

    with sending(stack.settings, past) as check_sender:

        def is_over() -> bool:
            stack.check()
            check_sender()
            return time.monotonic() >= ends_at

        for transition in read_transitions(stack.settings, from_start=True, stop=is_over):
            printer.print(transition)
    printer.summarise_past()


@contextmanager
def sending(settings: Settings, past: list[Action]) -> Iterator[Callable[[], None]]:
    """Send `past` and then the script's present, on a thread. Yields a check for its failure."""
    stopping, failures = Event(), list[Exception]()

    def actions() -> Iterator[Action]:
        yield from past
        for action in script.present(now_ms()):  # It starts only now, however long the past took.
            stopping.wait(max(0, action.time - now_ms()) / SECOND_MS)
            yield action

    def run() -> None:
        try:
            send_actions(settings, takewhile(lambda _: not stopping.is_set(), actions()))
        except Exception as error:
            failures.append(error)

    def check() -> None:
        if failures:
            raise failures[0]

    thread = Thread(target=run, name="demo-sender", daemon=True)
    thread.start()
    try:
        yield check
    finally:
        stopping.set()
        thread.join(timeout=5)
