"""What the engine asks of a stage, and what it gives it. Nothing here knows Faust."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from fleetpulse.schemas.times import MAX_TIME_MS, SECOND_MS

FAR_BEHIND = 5000
"""The offsets of lag past which a partition puts throughput before latency."""

Headers = Sequence[tuple[str, bytes | None]]
Entry = tuple[bytes, bytes | None]
"""A changelog key and value; a value of None deletes the key."""


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class RecordBatch(NamedTuple):
    """All committed records of one partition with `start <= offset < end`. There may be none."""

    partition: int
    start: int
    end: int
    records: Sequence[Record]
    reset: int | None = None
    """The log's first offset, if `start` was not in the log. The batch is empty, and ends there."""
    stable: int | None = None
    """The log's last stable offset."""

    @property
    def behind(self) -> bool:
        """More may be waiting after it."""
        return self.stable is None or self.end < self.stable


class Output(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int | None = None
    """With None, the key picks the partition."""
    timestamp: int | None = None
    headers: Headers = ()


class Watermarks(NamedTuple):
    """How far a partition's input is complete. They stop while the worker lags or is cut off."""

    local: int
    """Every record that reached this partition before this time has been applied.

    So have the actions of every span that reached Kafka before it.
    """
    global_: int
    """So has whatever any partition of the agent stage passed on from before this time."""
    repartitioned: int
    """So has whatever came of that in turn, where it was an action that was repartitioned."""
    connected_at: int
    """Since when this partition has been watched without a break, here or by its last owner."""


@dataclass
class Uptime:
    """When senders could not get through, as far as this worker knows. The engine keeps it."""

    since: int = 0
    """When the worker started, or last came back from a freeze or a lost broker."""
    outages: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=8))
    """From and until when Kafka lost records, or took none. One that goes on ends in the future."""
    breaks: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=8))
    """Those, and this worker's own stalls, which can lose posts but no record in Kafka."""
    rebalanced: int = 0
    """When a worker last joined or left the group. Those who post to it may have lost touch."""
    lead: int = 0
    """How far this machine's clock is ahead of the broker's. Senders may go by either."""

    def note_outage(self, start: int, end: int = MAX_TIME_MS) -> None:
        _merge(self.outages, start, end)
        _merge(self.breaks, start, end)

    def note_stall(self, start: int, end: int) -> None:
        _merge(self.breaks, start, end)

    def end_outage(self, now: int) -> None:
        for spans in (self.outages, self.breaks):
            if spans and spans[-1][1] == MAX_TIME_MS:
                spans[-1] = spans[-1][0], now


def _merge(spans: deque[tuple[int, int]], start: int, end: int) -> None:
    while spans and spans[-1][1] + SECOND_MS >= start:
        last = spans.pop()
        start, end = min(start, last[0]), max(end, last[1])
    spans.append((start, end))


class StoreValue(Protocol):
    """A piece of state that is written as a whole, and knows the offset last applied to it."""

    def entries(self) -> Iterable[Entry]:
        """The changelog entries that changed since the last call. Keys hold no zero byte.

        They are read later, while the state moves on, and must be those of this moment.
        """


@dataclass
class Outbox:
    """What a processor has done that is not yet committed to Kafka."""

    outputs: list[Output] = field(default_factory=list)
    urgent: set[StoreValue] = field(default_factory=set)
    """Written in one transaction with the outputs, so that a replay does not repeat those."""
    dirty: set[StoreValue] = field(default_factory=set)
    """Written at the next checkpoint. Until then, a replay of the input rebuilds them."""
    deleted: list[bytes] = field(default_factory=list)
    """Keys that go with the outputs, before any value is written."""


class Restored(NamedTuple):
    """What a partition's processor starts from."""

    partition: int
    entries: dict[bytes, bytes]
    """The changelog, which is now the processor's. Each value starts with its format version."""
    store: dict[Any, Any]
    """This partition of the table: empty, for the processor to fill and keep its state in."""
    emitted: int
    """The outputs of records before this offset are in Kafka, though they may be replayed."""
    watermark: int
    outbox: Outbox
    uptime: Uptime
    previews: dict[bytes, Any] | None = None
    """By key, what the table's `Preview` made of each entry. With None, it is in `entries`."""


class Preview(NamedTuple):
    """Work on some entries that a standby can do as it reads them, and so spare a hand-over."""

    key_start: bytes
    read: Callable[[bytes], Any]

    def of(self, value: bytes) -> Any:
        try:
            return self.read(value)
        except (ValueError, RecursionError):  # It is only a first chunk, or the restore will say.
            return None


class Unreadable(Exception):
    """A restored entry cannot be decoded."""

    def __init__(self, key: bytes) -> None:
        self.key = key


class RetryLater(Exception):
    """A record cannot be applied for now. The partition pauses, and fetches it again."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


class Processor(Protocol):
    """One partition of a stage. Calls come one at a time, and must not block."""

    def apply_in_steps(self, records: Sequence[Record], now: int, arrived: int) -> Iterator[None]:
        """Apply records in order. Any exception but `RetryLater` stops the worker.

        It yields every few milliseconds. Readers may look then, but no other call comes.
        All of them were in Kafka by `arrived`, which under lag is long before `now`.
        """

    def on_watermark(self, watermarks: Watermarks, now: int) -> None:
        """Fire the timers that the watermarks have passed."""

    def flush(self) -> Iterator[int]:
        """Output what is buffered now for the next stage, some at each step. Yield how many."""

    def resume(self, now: int) -> bool:
        """Do a few milliseconds of what `on_watermark` has left. Return whether it had left any."""

    def tidy(self, now: int) -> bool:
        """Do a few milliseconds of work that can wait. Return whether there is more."""

    def close(self) -> None:
        """The partition is no longer held, or is about to be restored again."""
