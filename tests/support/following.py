"""Following files with no broker, and a clock that is moved by hand."""

import random
import time

from fleetpulse.streams.ingest.follow import store
from fleetpulse.streams.ingest.follow.follower import REPORT_WAIT_MS, Follower
from fleetpulse.streams.ingest.follow.watch import Watch


class Rig:
    """A follower that is restarted from its saved state before every poll."""

    def __init__(self, folder, settings):
        self.settings = settings
        self.logs, self.file = folder / "logs", folder / "state"
        self.logs.mkdir()

    def append(self, name, data):
        (self.logs / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.logs / name).open("ab") as file:
            file.write(data)

    def poll(self, later_ms=0):
        follower = Follower(
            Watch([str(self.logs)]), store.load(self.file), self.settings, "default"
        )
        actions = follower.poll(int(time.time() * 1000) + later_ms)
        store.save(self.file, follower.state)
        self.tally = follower.tally
        return actions

    def in_pieces(self, files, seed, most):
        rng, left, actions = random.Random(seed), dict(files), []
        while left:
            name = rng.choice(sorted(left))
            data, size = left.pop(name), rng.randint(1, most)
            self.append(name, data[:size])
            if data[size:]:
                left[name] = data[size:]
            actions += self.poll()
        return actions + self.poll(later_ms=2 * REPORT_WAIT_MS)


def outcomes(actions):
    """All that counts. Whose a sub-agent's step is may depend on which file is read first."""
    ends = (each for each in actions if hasattr(each, "outcome"))
    return sorted((a.id, a.outcome, a.time, a.kind == "dispatch" and a.agent) for a in ends)
