"""When each type of task was last seen, within a cap."""

from typing import TypeVar

from xxhash import xxh3_64_intdigest

from fleetpulse.scorers.core.days import MAX_WINDOW_DAYS
from fleetpulse.scorers.model import Context

Key = TypeVar("Key", str, int)


def task_type_key(task_type: str) -> int:
    """Agents keep hashes: their summaries must stay small, however long the names are."""
    return xxh3_64_intdigest(task_type.encode())


def note_task_type(last_days: dict[Key, int], key: Key, day: int, ctx: Context) -> None:
    known = last_days.get(key)
    if known is None and len(last_days) >= ctx.settings.max_task_types:
        oldest = min(last_days, key=last_days.__getitem__)
        if day - last_days[oldest] < MAX_WINDOW_DAYS:
            ctx.overflow("max_task_types")
            return
        del last_days[oldest]
    if known is None or day > known:
        last_days[key] = day
