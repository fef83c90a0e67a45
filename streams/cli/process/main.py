"""One worker, from start to stop."""

import asyncio
import logging
import re
import signal
import socket
import sys
from typing import NoReturn

from aiohttp import web

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.app import create_app
from fleetpulse.streams.cli.process import restart
from fleetpulse.streams.cli.process.logs import set_up_logging
from fleetpulse.streams.engine import memory
from fleetpulse.streams.engine.engine import Engine
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.otel.relay import TraceRelay
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.registry import RegistryAway
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.serve.http.common import READ_MODEL
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.local_state import LocalState

log = logging.getLogger("fleetpulse.worker")

_RETRY_SECONDS = 1
_REMIND_EVERY = 60  # tries


def run_worker(settings: Settings) -> NoReturn:
    memory.prepare()
    set_up_logging(settings.log_level)
    listener = restart.listen(settings.host, settings.port)
    asyncio.run(_serve(settings, listener))
    raise AssertionError("the worker ends its own process")


async def _serve(settings: Settings, listener: socket.socket) -> NoReturn:
    local_state = LocalState(settings)
    app = make_app(local_state)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    port = listener.getsockname()[1]
    log.info("Serving HTTP on %s:%d.", settings.host, port)
    app[READ_MODEL].start()
    if settings.otlp_topic:
        TraceRelay(settings, settings.otlp_topic).start()

    scoring = asyncio.create_task(
        _score(local_state, settings.worker_id or _default_id(settings, port))
    )
    for stop_signal in restart.STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(stop_signal, scoring.cancel)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, restart.STOP_SIGNALS)
    status = 0
    try:
        await scoring
        restart.start_over(listener)
    except asyncio.CancelledError:
        log.info("Stopping.")
    except Failure as failure:
        print(failure, file=sys.stderr)
        status = failure.status
    except Exception:
        log.exception("The worker could not start.")
        status = 1
    if local_state.engine:
        await local_state.engine.stop()
    restart.exit_now(status)


async def _score(local_state: LocalState, worker_id: str) -> None:
    """Score until the engine needs a fresh process."""
    context = await _connect(local_state)
    app = create_app(context, worker_id)
    local_state.engine = Engine(app, context.partitions, context.settings)
    try:
        await local_state.engine.run()
    except Failure:
        raise
    except Exception as error:
        log.warning(
            "Starting over from the state in Kafka, after %r.",
            error,
            exc_info=error if log.isEnabledFor(logging.DEBUG) else None,
        )
    await asyncio.sleep(_RETRY_SECONDS)
    # The gauges stay up until there is a broker to load them from again.
    await _connect(local_state)


async def _connect(local_state: LocalState) -> StageContext:
    """Wait for the broker, and see that the topics are there."""
    settings, tries = local_state.settings, 0
    while True:
        try:
            partitions = await asyncio.to_thread(ensure_topics, settings)
            return await asyncio.to_thread(StageContext, settings, partitions, local_state.counters)
        except (BrokerAway, RegistryAway) as away:
            if tries % _REMIND_EVERY == 0:
                log.warning("%s Waiting for it.", away)
        tries += 1
        await asyncio.sleep(_RETRY_SECONDS)


def _default_id(settings: Settings, port: int) -> str:
    """No two workers listen on one address, and a restarted one listens where it did."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", f"{socket.gethostname()}-{settings.host}-{port}")[-200:]
