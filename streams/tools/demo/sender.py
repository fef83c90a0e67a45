"""Sending the demo's actions in the background, each when its time comes."""

from collections.abc import Iterator
from threading import Event, Thread

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.demo import script

_STOP_SECONDS = 5


class Sender:
    """Sends a past and then the script's present, for the length of a `with` block."""

    def __init__(self, settings: Settings, past: list[Action]) -> None:
        self._settings = settings
        self._past = past
        self._stopping = Event()
        self._error: Exception | None = None
        self._thread = Thread(target=self._run, name="demo-sender", daemon=True)

    def __enter__(self) -> "Sender":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(_STOP_SECONDS)

    def check(self) -> None:
        """Raise whatever stopped the sending."""
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            send_actions(self._settings, self._on_time())
        except Exception as error:
            self._error = error

    def _on_time(self) -> Iterator[Action]:
        for action in self._actions():
            if self._stopping.wait(max(0, action.time - now_ms()) / SECOND_MS):
                return
            yield action

    def _actions(self) -> Iterator[Action]:
        yield from self._past
        yield from script.present(now_ms())  # starts only now, however long the past took
