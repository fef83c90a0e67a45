"""A local Kafka and one worker, started and stopped together."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path

import msgspec
from platformdirs import user_data_path

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import ENV_PREFIX
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.tools.http_client import get, own_url
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.ports import free_port, require_free

DEFAULT_KAFKA_PORT = 9092
# Without -P, a file in the working folder would take the place of a module.
WORKER_COMMAND = (sys.executable, "-P", "-m", "fleetpulse.streams", "worker")

_READY_SECONDS = 300


@dataclass(frozen=True)
class Stack:
    settings: Settings
    """What the worker runs with: `broker` and `port` are the real ones."""
    kafka: LocalKafka
    worker: children.Child
    worker_log: Path | None

    @property
    def url(self) -> str:
        return own_url(self.settings)

    def check(self) -> None:
        """Raise `Failure` if Kafka or the worker has died."""
        self.kafka.check()
        if (status := self.worker.poll()) is not None:
            how = f"by signal {-status}" if status < 0 else f"with status {status}"
            raise Failure(f"The worker ended {how}; see {self.worker_log or 'its log above'}.")


def data_folder(settings: Settings) -> Path:
    """The `data_dir` setting, or the user's data folder."""
    if settings.data_dir:
        return Path(settings.data_dir).expanduser()
    return user_data_path("fleetpulse")


@contextmanager
def running_stack(
    settings: Settings, kafka_port: int | None, data_dir: Path, *, worker_log: Path | None = None
) -> Iterator[Stack]:
    """Run Kafka and a ready worker for the length of the block, from the main thread.

    SIGTERM and SIGHUP raise `KeyboardInterrupt`, as Ctrl-C does. The worker stops first, so that
    it can still save its state; another interrupt kills whichever child is being waited for.
    With no `kafka_port`, or an HTTP port of 0, a free one is chosen. The worker logs to
    `worker_log`, or to standard error.
    """
    settings = replace(settings, port=settings.port or free_port())
    require_free(settings.port, "HTTP", settings.host)
    with ExitStack() as cleanup:
        cleanup.enter_context(_signals_interrupt())
        kafka = cleanup.enter_context(LocalKafka(data_dir / "kafka", kafka_port))
        settings = replace(
            settings,
            broker=kafka.address,
            security_protocol="PLAINTEXT",
            replication=None,
            data_dir=str(data_dir.absolute()),
            worker_id=settings.worker_id or "local",  # A known name rejoins at once after a crash.
        )
        log = cleanup.enter_context(worker_log.open("wb")) if worker_log else None
        # In the data folder, the worker finds no fleetpulse.toml to undo a flag with.
        worker = children.spawn(
            WORKER_COMMAND, stdout=log, stderr=log, env=worker_environment(settings), cwd=data_dir
        )
        cleanup.callback(children.stop, worker)
        stack = Stack(settings, kafka, worker, worker_log)
        _wait_until_ready(stack)
        yield stack


def worker_environment(settings: Settings) -> dict[str, str]:
    """This process's environment, with exactly these settings. Arguments would show secrets."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(ENV_PREFIX)}
    defaults = Settings()
    for field in fields(settings):
        if (value := getattr(settings, field.name)) != getattr(defaults, field.name):
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            environment[ENV_PREFIX + field.name.upper()] = text
    return environment


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
                continue  # Under nohup.
            previous = signal.signal(number, signal.default_int_handler)
            restore.callback(signal.signal, number, previous)
        yield


def _wait_until_ready(stack: Stack) -> None:
    deadline = time.monotonic() + _READY_SECONDS
    while not _is_ready(stack.url):
        stack.check()
        if time.monotonic() > deadline:
            raise Failure(f"The worker was not ready within {_READY_SECONDS} s.")
        time.sleep(0.1)


def _is_ready(url: str) -> bool:
    try:
        return get(url, "/readyz", timeout=2, max_bytes=0).status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False
