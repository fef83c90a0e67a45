"""The demo itself, on a Kafka and a worker that are ready."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from threading import Event, Thread

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.reading import read_transitions
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.reports.text import stderr_console, stdout_console
from fleetpulse.streams.tools.demo import script
from fleetpulse.streams.tools.demo.output import TransitionPrinter, introduction
from fleetpulse.streams.tools.local.stack import Stack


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
