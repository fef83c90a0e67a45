"""A monitor that has stopped raises no transitions, so the notifier looks for that itself."""

import threading
import time
from contextlib import suppress

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway, admin_client
from fleetpulse.streams.kafka.topics import Topics, group_members
from fleetpulse.streams.notify.messages import Blindness
from fleetpulse.streams.notify.tracker import SETTLE_WAITS

_LEAST_SECONDS = 10
_CHECKS = 10  # within its patience


class Watchdog:
    """It tells only of workers that it has seen, so starting before them raises nothing."""

    def __init__(self, settings: Settings) -> None:
        self.blindness: Blindness | None = None
        self._settings = settings
        self._patience = max(SETTLE_WAITS * settings.notify_wait_seconds, _LEAST_SECONDS)

    def start(self) -> None:
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def _run(self) -> None:
        seen_at = None
        while True:
            with suppress(Failure):  # Any other than an absent broker ends the channels too.
                if (cause := self._trouble()) is None:
                    seen_at, self.blindness = now_ms(), None
                elif seen_at and now_ms() - seen_at > self._patience * SECOND_MS:
                    self.blindness = self.blindness or Blindness(seen_at, cause)
            time.sleep(self._patience / _CHECKS)

    def _trouble(self) -> str | None:
        topics = Topics(self._settings.prefix)
        try:
            with admin_client(self._settings) as admin:
                if group_members(admin, topics.group):
                    return None
        except BrokerAway:
            return "The notifier cannot reach Kafka"
        return "No worker is running"
