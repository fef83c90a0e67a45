"""`worker --processes N`: several workers on one machine, each with the next port."""

import logging
import os
import signal
import time
from dataclasses import replace

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import CONFIG_VARIABLE
from fleetpulse.streams.errors import UsageFailure
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.stack import WORKER_COMMAND, worker_environment

log = logging.getLogger("fleetpulse.worker")

_LAST_PORT = 65_535
_POLL_SECONDS = 0.5
_STOP_SECONDS = 45  # the longest that a worker takes to hand its partitions over


def run_pool(settings: Settings) -> int:
    """One that is killed is started again. One that exits ends them all, with its status."""
    alone = {CONFIG_VARIABLE: os.devnull}  # They have every setting, and must read no file.
    members = [worker_environment(_member(settings, n)) | alone for n in range(settings.processes)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pool: list[children.Child] = []
    try:
        pool += (children.spawn(WORKER_COMMAND, env=each) for each in members)
        while True:
            time.sleep(_POLL_SECONDS)
            for number, child in enumerate(pool):
                if (status := child.poll()) is not None and status > 0:
                    return status
                if status is not None:
                    log.warning("Process %d of the pool has ended; starting it again.", number)
                    pool[number] = children.spawn(WORKER_COMMAND, env=members[number])
    except KeyboardInterrupt:
        return 0
    finally:
        running = [child for child in pool if child.poll() is None]
        children.stop(*running, timeout_seconds=_STOP_SECONDS)
        if killed := sum(child.returncode == -signal.SIGKILL for child in running):
            log.warning("Killed %d of the pool's processes, which had not stopped yet.", killed)


def _member(settings: Settings, number: int) -> Settings:
    port, grpc_port, count = settings.port, settings.grpc_port, settings.processes
    if max(port, grpc_port or 0) + count - 1 > _LAST_PORT:
        raise UsageFailure(f"{count} processes need {count} free ports from each port setting on.")
    if abs(port - (grpc_port or -count)) < count:
        raise UsageFailure(
            f"With {count} processes, port and grpc_port must be {count} or more apart."
        )
    return replace(
        settings,
        processes=1,
        port=port and port + number,
        grpc_port=grpc_port and grpc_port + number,
        worker_id=settings.worker_id and f"{settings.worker_id[:190]}-{number}",
    )
