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
from fleetpulse.streams.cli.process import restart
from fleetpulse.streams.cli.process.logs import set_up_logging
from fleetpulse.streams.cli.process.scoring import Attempt
from fleetpulse.streams.cli.process.setbacks import Setbacks
from fleetpulse.streams.engine import memory
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.serve.http.common import READ_MODEL
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.serve.metrics.scrape import prepare_scrapes
from fleetpulse.streams.stages.local_state import LocalState

log = logging.getLogger("fleetpulse.worker")


def run_worker(settings: Settings) -> NoReturn:
    memory.prepare()
    set_up_logging(settings.log_level)
    listener = restart.listen(settings.host, settings.port)
    asyncio.run(_serve(settings, listener))
    raise AssertionError("the worker ends its own process")


async def _serve(settings: Settings, listener: socket.socket) -> NoReturn:
    local_state = LocalState(settings)
    setbacks = Setbacks.decode(restart.handed_over())
    attempt = Attempt(local_state, setbacks)
    app = make_app(local_state)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    port = listener.getsockname()[1]
    if not setbacks.failures:
        log.info("Serving HTTP on %s:%d.", settings.host, port)
    if settings.grpc_port:
        # Imported here, since it costs memory and threads.
        from fleetpulse.streams.serve.http.grpc_server import serve_grpc

        _grpc_server = await serve_grpc(app, settings.grpc_port)
        if not setbacks.failures:
            log.info("Serving OTLP over gRPC on %s:%d.", settings.host, settings.grpc_port)
    app[READ_MODEL].start()
    local_state.mutes.start()
    _preparing = asyncio.create_task(prepare_scrapes(local_state))  # noqa: RUF006

    scoring = asyncio.create_task(attempt.run(settings.worker_id or _default_id(settings, port)))
    for stop_signal in restart.STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(stop_signal, scoring.cancel)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, restart.STOP_SIGNALS)
    status = 0
    try:
        await scoring
        restart.start_over(listener, setbacks.encode())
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


def _default_id(settings: Settings, port: int) -> str:
    """No two workers listen on one address, and a restarted one listens where it did."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", f"{socket.gethostname()}-{settings.host}-{port}")[-200:]
