"""A progress bar that appears only when the wait is long, and only on a terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from fleetpulse.streams.reports.text import stderr_console

_DELAY_SECONDS = 0.5


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the amount done so far. The bar is erased at the end."""
    console = stderr_console()
    if not console.is_terminal:
        yield lambda done: None
        return
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=total)
    show_at = time.monotonic() + _DELAY_SECONDS

    def update(done: int) -> None:
        bar.update(task, completed=done)
        if time.monotonic() > show_at:
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
