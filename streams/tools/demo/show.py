"""The demo itself, on a Kafka and a worker that are ready."""

import time

from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.reading import read_transitions
from fleetpulse.streams.reports.text import stderr_console, stdout_console
from fleetpulse.streams.tools.demo import script
from fleetpulse.streams.tools.demo.narrator import Narrator, story
from fleetpulse.streams.tools.demo.sender import Sender
from fleetpulse.streams.tools.local.stack import Stack


def run_show(stack: Stack, seconds: float) -> None:
    """Send the script and print what comes back, for `seconds`, which may be infinite."""
    start_ms, ends_at = now_ms(), time.monotonic() + seconds
    past = script.past(start_ms)
    stderr_console().print(f"\n{story(len(past), stack.settings)}\n")
    narrator = Narrator(stdout_console(), start_ms)

    with Sender(stack.settings, past) as sender:

        def is_over() -> bool:
            stack.check()
            sender.check()
            return time.monotonic() >= ends_at

        for transition in read_transitions(stack.settings, from_start=True, stop=is_over):
            narrator.hear(transition)
    narrator.sum_up_past()
