"""Kafka's logs and transactions, in memory: epochs, markers, aborts and the last stable offset."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

from aiokafka.errors import ProducerFenced
from faust.types import TP

from fleetpulse.streams.engine.interface import RecordBatch
from tests.support.spans import START_MS
from tests.support.stages import Record


@dataclass(eq=False)
class Transaction:
    logs: list = field(default_factory=list)
    committed: bool | None = None


class Log:
    def __init__(self):
        self.entries = []
        """A record and its transaction, for each offset. A marker has no record."""
        self.times = []
        self.open = {}
        """The first offset of each transaction that has no marker here yet."""

    @property
    def stable(self):
        return min(self.open.values(), default=len(self.entries))

    def end_at(self, seconds):
        return bisect_right(self.times, seconds)

    def read(self, number, start, most=10**9):
        """As a read_committed consumer."""
        end = max(start, min(self.stable, start + most))
        entries = self.entries[start:end]
        records = [r for r, txn in entries if r and (txn is None or txn.committed)]
        return RecordBatch(number, start, end, records, stable=self.stable)


class Broker:
    def __init__(self, loop, rng):
        self.logs = defaultdict(Log)
        self.up, self.slept_ms, self.watchers = True, 0, []
        self._loop, self._rng = loop, rng
        self._epochs, self._transactions = defaultdict(int), {}

    def now_ms(self):
        return START_MS + self.slept_ms + round(self._loop.now * 1000)

    def append(self, tp, timestamp, key, value, headers=(), transaction=None):
        log = self.logs[tp]
        if transaction and transaction not in log.open:
            log.open[transaction] = len(log.entries)
            transaction.logs.append(log)
        log.entries.append((Record(len(log.entries), timestamp, key, value, headers), transaction))
        log.times.append(self._loop.now)
        if not transaction:
            self.changed()

    def committed(self, topic):
        tps = sorted(tp for tp in self.logs if tp.topic == topic)
        return [record for tp in tps for record in self.logs[tp].read(tp.partition, 0).records]

    def changed(self):
        for watcher in self.watchers:
            watcher.set()

    def fence(self, name):
        """A new epoch, once the last one's transaction has all its markers."""
        if last := self._transactions.pop(name, None):
            last.committed = bool(last.committed)
            for log in last.logs:
                self._mark(log, last)
        self._epochs[name] += 1
        return self._epochs[name]

    def write(self, name, epoch, topic, number, *record):
        self._check(name, epoch)
        transaction = self._transactions.get(name)
        if transaction is None or transaction.committed:
            for log in transaction.logs if transaction else ():
                self._mark(log, transaction)
            transaction = self._transactions[name] = Transaction()
        self.append(TP(topic, number), *record, transaction)

    def commit(self, name, epoch):
        """The markers follow the answer, and reach the partitions one by one."""
        self._check(name, epoch)
        if transaction := self._transactions.get(name):
            transaction.committed = True
            for log in transaction.logs:
                delay = self._rng.choice((0.001, 0.01, 0.2)) * self._rng.random()
                self._loop.outside(delay, self._mark, log, transaction)

    def _check(self, name, epoch):
        if epoch != self._epochs[name]:
            raise ProducerFenced

    def _mark(self, log, transaction):
        if log.open.pop(transaction, None) is not None:
            log.entries.append((None, transaction))
            log.times.append(self._loop.now)
            self.changed()
