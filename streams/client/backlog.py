"""The records that Kafka does not have yet."""

from collections import deque
from itertools import islice

from fleetpulse.streams.client.checking import Checked

MAX_BYTES = 64 * 1024 * 1024


class Backlog:
    """A bounded queue that drops its oldest records, since the newest show the current state.

    Records are numbered as they come, and stay until they are confirmed. It holds no lock.
    """

    def __init__(self, limit: int) -> None:
        self.first = 0
        """The number of the oldest record held."""
        self.dropped = 0
        self._limit = limit
        self._records: deque[Checked] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._records)

    def append(self, record: Checked) -> None:
        self._records.append(record)
        self._bytes += record.size
        while len(self._records) > self._limit or self._bytes > MAX_BYTES:
            self._pop()
            self.dropped += 1

    def peek(self, count: int) -> list[Checked]:
        return list(islice(self._records, count))

    def confirm(self, first: int, count: int) -> None:
        """Kafka has `count` records from number `first`, even those pushed out meanwhile."""
        self.dropped -= min(self.first - first, count)
        while self.first < first + count:
            self._pop()

    def drop_all(self) -> None:
        self.dropped += len(self._records)
        while self._records:
            self._pop()

    def _pop(self) -> None:
        self._bytes -= self._records.popleft().size
        self.first += 1
