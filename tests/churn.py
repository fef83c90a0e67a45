"""`python -m tests.churn`: agents named for their runs, over simulated months.

The real agent and tenant stages run on a clock that is moved by hand, with no broker.
"""

from uuid import uuid4

import click
import psutil

from benchmarks.command import COUNT
from fleetpulse.schemas.actions import Dispatch, ToolCall
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS
from fleetpulse.streams.clock import now_ms
from tests.support.stages import Driver

_STEPS_A_DAY = 4
_SHOWN_EVERY = 20  # days


@click.command(context_settings={"show_default": True})
@click.option("--names", type=COUNT, default=1_000_000)
@click.option("--days", type=COUNT, default=160)
@click.option("--forget-after-days", type=float, default=7)
def main(names: int, days: int, forget_after_days: float) -> None:
    """Print the memory, and the changelogs' live bytes, as the names come and go."""
    driver = Driver(Settings(forget_after_days=forget_after_days), now_ms())
    steps, made = days * _STEPS_A_DAY, 0
    for step in range(1, steps + 1):
        runs = [f"run-{uuid4().hex}" for _ in range(names * step // steps - made)]
        made, now = made + len(runs), driver.now
        driver.send([ToolCall(time=now, agent=n, tool="sql", outcome="ok", id="1") for n in runs])
        driver.send([Dispatch(time=now, agent=n, outcome="clean", id="2") for n in runs])
        driver.checkpoint()
        driver.move_to(now + 24 // _STEPS_A_DAY * HOUR_MS)
        driver.checkpoint()
        driver.outputs.clear()
        if step == steps or not step % (_SHOWN_EVERY * _STEPS_A_DAY):
            stored = sum(len(k) + len(v) for table in driver.tables for k, v in table.items())
            click.echo(
                f"Day {step // _STEPS_A_DAY}: {made:,} names so far, {len(driver.agents.agents):,} "
                f"held, {stored / 1e6:.1f} MB stored, "
                f"{psutil.Process().memory_info().rss / 1e6:.0f} MB of memory"
            )


if __name__ == "__main__":
    main()
