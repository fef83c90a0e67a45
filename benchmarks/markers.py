"""Markers, which show from outside that a worker has scored all that was sent before them.

The group's offsets would show it too, but up to half a minute late.
"""

from itertools import count

from benchmarks.listener import Listener
from benchmarks.records import Records
from benchmarks.rig import Rig, Worker
from benchmarks.sender import outgoing
from fleetpulse.schemas.actions import Heartbeat, Status
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics


class Markers:
    """A marker is a new agent that comes back from a long silence: two transitions at once."""

    def __init__(self, rig: Rig, worker: Worker, tenant: str = "markers") -> None:
        self._rig, self._worker, self._topics = rig, worker, Topics(rig.settings.prefix)
        self._listener = Listener(rig.settings.broker, rig.folder, self._topics.dormancy)
        self._names = (f"marker-{n}" for n in count())
        self._tenant, self._rounds = tenant, 0

    def send(self) -> None:
        """One to each partition."""
        settings, now = self._rig.settings, now_ms()
        long_ago = now - round(settings.silence_seconds * 1000) - 1000
        pairs = {}
        for name in self._names:
            last = outgoing(Heartbeat(time=long_ago, tenant=self._tenant, agent=name), settings)
            back = outgoing(
                Status(time=now, tenant=self._tenant, agent=name, state="idle"), settings
            )
            pairs[last.partition] = (last, back)
            if len(pairs) == settings.partitions:
                break
        records = ((each.key, each.value) for pair in pairs.values() for each in pair)
        file = Records.write(self._rig.folder / "markers", records)
        file.produce(settings.broker, self._topics.actions)
        self._rounds += 1

    def wait(self, but_last: int = 0) -> None:
        events = 2 * self._rig.settings.partitions * (self._rounds - but_last)
        self._worker.wait_for(lambda: self._heard() >= events, "the markers")

    def _heard(self) -> int:
        values = self._listener.values(self._topics.dormancy)
        return sum(self._tenant.encode() in value for _, value in values)

    def close(self) -> None:
        self._listener.close()
