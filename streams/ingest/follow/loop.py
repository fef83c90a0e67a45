"""Read, send, save, wait: in that order, so that a crash can repeat but never lose."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.follow import store
from fleetpulse.streams.ingest.follow.follower import Follower
from fleetpulse.streams.ingest.follow.stop import Stop, stop_on_signals
from fleetpulse.streams.ingest.follow.watch import Watch
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.ingest.summary import tally_lines
from fleetpulse.streams.kafka.producer import ActionProducer
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.reports.text import plain, stderr_console

_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.25, 5
_IDLE_CPU_SHARE = 0.02
_SAVE_SECONDS = 30  # Lines that gave no action are harmless to read again, so they can wait.


class _StoppedInOutage(Exception):
    """A stop was requested while the broker was away."""


class _Outages:
    """Reports the start and the end of each outage once."""

    def __init__(self, broker: str, stop: Stop) -> None:
        self._broker, self._stop = broker, stop
        self._away = False

    def broker_away(self) -> None:
        if self._stop.requested:
            raise _StoppedInOutage
        if not self._away:
            _say(f"warning: no Kafka broker answers at {self._broker}; waiting.")
        self._away = True

    def broker_answered(self, *_: object) -> None:
        if self._away:
            _say("The broker answers again.")
        self._away = False


def follow_files(
    watch: Watch,
    settings: Settings,
    tenant: str,
    format_name: str | None,
    moved_from: str | None = None,
) -> None:
    """Send what the files hold and come to hold, until Ctrl-C or SIGTERM."""
    topic = Topics(settings.prefix).actions
    with stop_on_signals() as stop, store.claim(settings, tenant, watch.paths) as file:
        if moved_from and not file.exists():
            store.save(file, store.moved(settings, tenant, watch.paths, moved_from))
        state = store.load(file)
        state.paths.update(watch.paths)
        follower = Follower(watch, state, settings, tenant, format_name)
        outages = _Outages(settings.broker, stop)
        producer = ActionProducer(
            settings,
            timeout_seconds=30,
            close_seconds=1,
            linger_ms=10,
            on_outage=outages.broker_away,
        )

        def send(actions: Iterable[Action]) -> None:
            producer.send(actions, outages.broker_answered)
            if follower.spans:
                span_feed = Topics(settings.prefix).span_feed
                producer.send_records(span_feed, pack(follower.spans), outages.broker_answered)

        try:
            producer.connect()
            outages.broker_answered()
            _say(f"Following {counted(len(watch.survey()), 'file')} into {topic}; Ctrl-C stops.")
            _run(follower, send, file, stop)
        except _StoppedInOutage:
            _say("The broker is away; the next run sends what it has not confirmed.")
        finally:
            producer.close()
        _show(follower.summary())
        if follower.repeats:
            _say(f"Dropped {counted(follower.repeats, 'repeat')} of an id.")
        _say(f"Sent {counted(producer.acknowledged, 'action')} to {topic}.")


def _run(
    follower: Follower, send: Callable[[Iterable[Action]], None], file: Path, stop: Stop
) -> None:
    unsaved, saved_at = False, time.monotonic()
    while not stop.requested:
        started = time.thread_time()
        actions = follower.poll(now_ms(), lambda: stop.requested)
        cost = time.thread_time() - started
        _show_problems(follower.tally)
        send(actions)
        unsaved |= follower.moved
        busy = bool(actions or follower.spans)
        if busy or (unsaved and time.monotonic() - saved_at > _SAVE_SECONDS):
            store.save(file, follower.state)
            unsaved, saved_at = False, time.monotonic()
        pause = _MIN_PAUSE_SECONDS if busy else cost / _IDLE_CPU_SHARE
        stop.sleep(min(max(pause, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS))
    store.save(file, follower.state)


def _show_problems(tally: Tally) -> None:
    """Say each as it comes, and let it go."""
    for label, problems in (("warning", tally.warnings), ("refused", tally.refusals)):
        for problem in problems:
            _say(f"{label}: {problem}")
        problems.clear()


def _show(tally: Tally) -> None:
    if not tally.files:
        _say("No transcript and no JSON Lines file had anything new.")
        return
    *_, summary = tally_lines(tally)
    _say(summary.plain)


def _say(sentence: str) -> None:
    stderr_console().print(plain(sentence), soft_wrap=True)
