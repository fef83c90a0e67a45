"""`fleetpulse notify`, kept running beside a local stack."""

from pathlib import Path
from typing import Self

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.stack import WORKER_COMMAND, worker_environment

NOTIFY_COMMAND = (*WORKER_COMMAND[:-1], "notify")


class LocalNotifier:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        children.stop(self._child)

    def check(self) -> None:
        """One that was killed is started again. One that gave up has logged why."""
        if (status := self._child.poll()) is None:
            return
        if status > 0:
            raise Failure(f"The notifier ended with status {status}; see its log above.")
        self._start()

    def _start(self) -> None:
        # In the data folder, as the worker is, it finds no fleetpulse.toml.
        environment, folder = worker_environment(self._settings), self._settings.data_dir or "."
        self._child = children.spawn(NOTIFY_COMMAND, env=environment, cwd=Path(folder))
