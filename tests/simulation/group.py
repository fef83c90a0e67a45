"""A consumer group's coordinator: static members, sessions and rebalances."""

from aiokafka.errors import CommitFailedError

from fleetpulse.streams.engine.assignment import assign

SESSION_SECONDS = 4


class Group:
    def __init__(self, loop, settings):
        self.offsets, self.generation, self.assignment = {}, 0, {}
        self._loop, self._settings, self._claims = loop, settings, {}
        self._heard, self._joined = {}, None
        """By member, its last heartbeat; during a rebalance, those that have joined."""

    def heartbeat(self, name, generation):
        """Whether the member's assignment still stands."""
        now = self._loop.now
        if name in self._heard:
            self._heard[name] = now
        for other in [each for each, at in self._heard.items() if now - at > SESSION_SECONDS]:
            self.leave(other)
        return name in self._heard and self._joined is None and generation == self.generation

    def join(self, name, claim, restarted):
        """The generation and the assignment, or None while the group waits for others."""
        known = name in self._heard
        self._heard[name] = self._loop.now
        # A static member that has restarted gets what it had, and so does one with no news.
        if not (known and self._joined is None and (restarted or claim == self._claims[name])):
            self._joined, self._claims[name] = (self._joined or set()) | {name}, claim
            self.heartbeat(name, -1)
            self._complete()
        return (self.generation, self.assignment[name]) if self._joined is None else None

    def leave(self, name):
        if self._heard.pop(name, None) is not None:
            self._joined = (self._joined or set()) - {name}
            self._complete()

    def commit(self, name, generation, offsets):
        if name not in self._heard or generation != self.generation:
            raise CommitFailedError
        self.offsets |= offsets

    def revive(self):
        """Sessions start over with the coordinator."""
        self._heard = dict.fromkeys(self._heard, self._loop.now)

    def _complete(self):
        if self._heard and self._joined == self._heard.keys():
            claims, settings = {name: self._claims[name] for name in self._heard}, self._settings
            self.generation, self._joined = self.generation + 1, None
            self.assignment = assign(claims, settings.partitions, settings.standby_replicas)
