"""What the programs share: the stock exporter, and the texts that their models say."""

import asyncio
import os
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from fleetpulse.streams.client.tracing import RunStartProcessor

MARKER = "zebra-7f3a-private"
PROMPT = f"Look into {MARKER}."
DONE = f"I looked into {MARKER}, fixed two errors, and all is well."
BLOCKED = f"I cannot proceed without access to {MARKER}."

stuck = asyncio.Semaphore(0)


def start_tracing():
    """With the program's argument `processor`, runs' starts are reported too."""
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    if "processor" in sys.argv:
        provider.add_span_processor(RunStartProcessor(provider))
    trace.set_tracer_provider(provider)
    return provider


async def hang():
    stuck.release()
    await asyncio.Event().wait()


async def leave_hanging(*runs):
    """Start runs, and end the process once they are stuck, so that their open spans never end."""
    tasks = [asyncio.ensure_future(run) for run in runs]
    for _ in tasks:
        await stuck.acquire()
    trace.get_tracer_provider().force_flush()
    os._exit(0)
