"""Keeps each channel told. Each has a thread, so one that hangs holds up no other."""

import logging
import threading
import time
from collections.abc import Sequence
from queue import SimpleQueue

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.backoff import backoff_seconds
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure, Obstacle
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.reading import TopicMissing
from fleetpulse.streams.notify import messages
from fleetpulse.streams.notify.channel import Channel, Undelivered
from fleetpulse.streams.notify.messages import Blindness, Message
from fleetpulse.streams.notify.subscription import Subscription
from fleetpulse.streams.notify.watchdog import Watchdog

log = logging.getLogger("fleetpulse.notify")

_TICK_SECONDS = 0.5
_REPEAT_SECONDS = 600
_STOP_SECONDS = 10


def run_notifier(settings: Settings, channels: Sequence[Channel], page: str) -> None:
    """Until an interrupt, or an error that waiting cannot mend."""
    watchdog, stop = Watchdog(settings), threading.Event()
    errors: SimpleQueue[Exception] = SimpleQueue()

    def run(channel: Channel) -> None:
        try:
            _Notifier(settings, channel, page, watchdog, stop).run()
        except Exception as error:
            errors.put(error)

    threads = [threading.Thread(target=run, args=[each], daemon=True) for each in channels]
    watchdog.start()
    for thread in threads:
        thread.start()
    try:
        raise errors.get()
    finally:
        # A message on its way gets time to be recorded, or the next start would repeat it.
        stop.set()
        until = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(max(0, until - time.monotonic()))


class _Notifier:
    def __init__(
        self,
        settings: Settings,
        channel: Channel,
        page: str,
        watchdog: Watchdog,
        stop: threading.Event,
    ) -> None:
        self._settings, self._channel, self._page = settings, channel, page
        self._watchdog, self._stop = watchdog, stop
        self._subscription = Subscription(settings, channel)
        self._blindness: Blindness | None = None
        """What the channel was last told of the monitor itself."""
        self._failures, self._retry_at = 0, 0.0
        self._warned: dict[str, float] = {}

    def run(self) -> None:
        while not self._stop.is_set():
            try:
                with self._subscription.connected():
                    log.info("Notifying %s.", self._channel.label)
                    self._warned.clear()
                    while not self._stop.is_set():
                        if not self._step():
                            self._stop.wait(_TICK_SECONDS)
            except (BrokerAway, TopicMissing, Obstacle) as failure:
                self._warn(failure, "Waiting for it.")
                self._tell_of_monitor()
                self._stop.wait(1)

    def _step(self) -> bool:
        """Send at most one message, and say whether one went."""
        subscription, tracker = self._subscription, self._subscription.tracker
        self._tell_of_monitor()
        mutes = subscription.catch_up()
        notices = tracker.due(now_ms(), mutes)
        subscription.store()
        if not notices:
            return False
        # After a failure another goes first, in case the service refuses just that one.
        notice = notices[self._failures % len(notices)]
        if not self._send(messages.message_of(notice, self._settings, self._page)):
            return False
        tracker.told(notice, now_ms())
        subscription.store()
        return True

    def _tell_of_monitor(self) -> None:
        told, blindness = self._blindness, self._watchdog.blindness
        if told and told != blindness:
            if self._send(messages.watching_again(told, self._page, now_ms())):
                self._blindness = None
        elif blindness and not told and self._send(messages.not_watching(blindness, self._page)):
            self._blindness = blindness

    def _send(self, message: Message) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        try:
            self._channel.send(message)
        except Undelivered as failure:
            self._failures += 1
            self._retry_at = time.monotonic() + backoff_seconds(self._failures)
            self._warn(failure, "Trying again.")
            return False
        self._failures = 0
        self._warned.clear()
        log.info("Sent to %s: %s", self._channel.label, message.title)
        return True

    def _warn(self, failure: Failure, then: str) -> None:
        if time.monotonic() >= self._warned.get(text := str(failure), 0):
            self._warned[text] = time.monotonic() + _REPEAT_SECONDS
            log.warning("%s %s", text, then)
