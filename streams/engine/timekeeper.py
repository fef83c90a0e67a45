"""Keeps a worker's clock on the broker's, and notes when senders could not get through.

The broker stamps each changelog record as it appends it, so every commit tells its time.
"""

import logging

from fleetpulse.schemas.times import MAX_TIME_MS, SECOND_MS, format_duration
from fleetpulse.streams.clock import TOLERANCE_MS, Clock
from fleetpulse.streams.engine.interface import Uptime

log = logging.getLogger("fleetpulse.worker")

BREAK_SECONDS = 2.0
"""A wait for Kafka, or a pause of the event loop, that is longer than this is a break."""
DISCONNECTED_SECONDS = 5
_DRIFT_SECONDS = 600
_QUICK_SECONDS = TOLERANCE_MS / SECOND_MS / 2


class Timekeeper:
    def __init__(self, clock: Clock, after_outage: bool = False) -> None:
        """`after_outage` says that the broker was away, for nobody knows how long."""
        self.clock, self.uptime = clock, Uptime()
        self._after_outage = after_outage
        self._restored: list[int] = []
        """The watermarks that may date that outage, until the clock can be compared with them."""
        self.woke_at = self._checked_at = clock.seconds()
        """When the process started, or last came out of a freeze."""
        self._doubted_at: float | None = self.woke_at
        self._stalled_at = self.woke_at
        """When it last came out of a freeze, or of a shorter stall."""
        self._set_at: float | None = None
        self._first_reply_at: float | None = None
        self._replied_at: float | None = None
        self._lead = 0
        self._patience, self._error = _QUICK_SECONDS, 0.0
        """How long a commit may take to tell the time, and how long the last that did took."""
        self._too_slow_at = 0.0
        clock.wall_stepped()

    @property
    def connected(self) -> bool:
        at = self._replied_at
        return at is not None and self.clock.seconds() - at < DISCONNECTED_SECONDS

    @property
    def was_set(self) -> bool:
        return self._set_at is not None

    def trusted(self) -> bool:
        """False from a freeze or a step of the wall clock, until a commit has told the time."""
        now = self.clock.seconds()
        if (pause := now - self._checked_at) > DISCONNECTED_SECONDS:
            self.woke_at = self._doubted_at = now
        elif pause > BREAK_SECONDS and self._doubted_at is None:  # It took no posts meanwhile.
            now_ms = self.clock.now_ms()
            self.uptime.note_stall(now_ms - round(pause * SECOND_MS), now_ms)
        if pause > BREAK_SECONDS:
            self._stalled_at = now
        if self.clock.wall_stepped():
            self._doubted_at = now
        self._checked_at = now
        return self._doubted_at is None

    def on_commit(self, timestamp: int | None, began_at: float) -> None:
        """A transaction that began then got this timestamp, if its topic gives the broker's."""
        trusted, now = self.trusted(), self.clock.seconds()
        # The timestamp may be as old as the commit, so a slow one sets the clock only roughly.
        took = 0 if timestamp is None else now - began_at
        if trusted:
            due = now - (self._set_at or 0) >= _DRIFT_SECONDS
        else:
            due = began_at >= (self._doubted_at or 0)
        finer = trusted and self._error > max(_QUICK_SECONDS, 2 * took)
        if finer or (due and took <= self._patience):
            self._patience, self._error = _QUICK_SECONDS, took
            self._set(timestamp, round(took * SECOND_MS))
        elif due and began_at >= self._too_slow_at:  # Commits that stalled together count once.
            self._patience, self._too_slow_at = 2 * self._patience, now

    def on_restore(self, watermark: int) -> None:
        """A partition that was last watched then is about to be scored."""
        if self._after_outage:
            self._restored.append(watermark)
            if self.trusted():
                self._date_first_outage()

    def on_reply(self) -> None:
        """Every partition's leader has answered."""
        now = self.clock.now_ms()
        self.uptime.end_outage(now)
        if not self.connected:  # A blip starts no grace, or a flaky link could hold every page.
            self.uptime.since = now
        elif (silent := self.clock.seconds() - (self._replied_at or 0)) > BREAK_SECONDS:
            # Posts may have failed in it, though, and a few of these add up to an agent's limit.
            self.uptime.note_stall(now - round(silent * SECOND_MS), now)
        self._replied_at = self.clock.seconds()
        if self._first_reply_at is None:
            self._first_reply_at = self._replied_at

    def on_no_reply(self, asked_at: float) -> None:
        self.trusted()
        # A stall times a request out too, and says nothing of Kafka.
        if self._set_at is not None and self._replied_at and asked_at >= self._stalled_at:
            self.uptime.note_outage(self.clock.ms_at(max(self._replied_at, self.woke_at)))

    def _date_first_outage(self) -> None:
        """A partition that another worker has watched since it ended says nothing of it."""
        began, ended = min(self._restored, default=MAX_TIME_MS), MAX_TIME_MS
        if self._first_reply_at is not None:
            ended = self.clock.ms_at(self._first_reply_at)
        if began < ended:
            self.uptime.note_outage(began, ended)
        self._restored.clear()

    def _set(self, timestamp: int | None, age_ms: int) -> None:
        clock, uptime = self.clock, self.uptime
        moved, now = clock.set(timestamp, age_ms), clock.now_ms()
        if (self._set_at is not None and self.woke_at > self._set_at) or abs(moved) > TOLERANCE_MS:
            uptime.since = now
        if self._set_at is not None and moved > TOLERANCE_MS:
            uptime.note_outage(now - moved, now)  # Time that nobody may have lived through.
        uptime.rebalanced = uptime.rebalanced and min(uptime.rebalanced + moved, now)
        self._set_at, self._doubted_at = clock.seconds(), None
        self._date_first_outage()
        before, lead = self._lead, clock.wall_lead_ms
        self._lead, uptime.lead = lead, max(lead, 0)
        if lead and abs(lead - before) > TOLERANCE_MS:
            log.warning(
                "This machine's clock is %s %s the broker's. The worker goes by the broker's: "
                "correct the one that is wrong.",
                format_duration(abs(lead) / SECOND_MS),
                "ahead of" if lead > 0 else "behind",
            )
