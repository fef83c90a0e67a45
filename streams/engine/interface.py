"""What the engine asks of a stage, and what it gives it. Nothing here knows Faust."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

Headers = Sequence[tuple[str, bytes | None]]
Entry = tuple[bytes, bytes | None]
"""A table's key and value; a value of None deletes the key."""


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class Batch(NamedTuple):
    """All committed records of one partition with `start <= offset < end`. There may be none."""

    partition: int
    start: int
    end: int
    records: Sequence[Record]


class Output(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes
    partition: int | None = None
    """None leaves it to the key."""
    timestamp: int | None = None
    headers: Headers = ()


class Clock(NamedTuple):
    """How far a partition has seen. Both times stand still while the worker is blind."""

    own: int
    """Every record that reached this partition before this time has been applied."""
    settled: int
    """So has whatever any partition of the first stage passed on from before this time."""
    since: int
    """When the worker last loaded this partition or got back in touch with the broker."""


class Unit(Protocol):
    """A piece of state that is written as a whole, and knows the offset last applied to it."""

    def entries(self) -> Iterable[Entry]:
        """The table entries that changed since the last call. Keys hold no zero byte."""


@dataclass
class Outbox:
    """What a stage has done that Kafka does not know yet."""

    outputs: list[Output] = field(default_factory=list)
    urgent: set[Unit] = field(default_factory=set)
    """Written in one transaction with the outputs, so that a replay does not repeat those."""
    changed: set[Unit] = field(default_factory=set)
    """Written at the next checkpoint. Until then the input topic is their log."""


@dataclass(frozen=True)
class Recovered:
    """What a partition's processor starts from."""

    partition: int
    entries: Mapping[bytes, bytes]
    answered: int
    """The outputs of records before this offset are in Kafka, though they may be read again."""
    clock: int
    outbox: Outbox
    older: Mapping[bytes, int] = field(default_factory=dict)
    """The format version of each entry that an earlier release wrote."""


class NotYet(Exception):
    """A record cannot be applied for now. The partition waits, and offers it again."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


class Processor(Protocol):
    """One partition of a stage. Calls come one at a time, and must not block."""

    def apply(self, records: Sequence[Record], now: int) -> None:
        """Apply records in order. Any exception but `NotYet` stops the worker."""

    def tick(self, clock: Clock, now: int) -> None:
        """The clock has moved."""

    def report(self) -> int:
        """Put out what the next stage has still to be told; return how many items that was."""

    def close(self) -> None:
        """The partition is no longer held, or is about to be loaded afresh."""


class Relay(NamedTuple):
    """A consumer group that turns a topic into input, and commits what it has passed on."""

    topic: str
    group: str


@dataclass(frozen=True)
class Stage:
    name: str
    topic: str
    changelog: str
    load: Callable[[Recovered], Processor]
