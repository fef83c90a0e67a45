"""What every recorded agent shares. Each runs as `python NAME.py SCENARIO MODEL_URL`."""

import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

SCENARIO, URL = sys.argv[1], f"{sys.argv[2]}/v1"
NAME, MODEL, TURNS = "clerk", "gpt-4o", 12
PROMPT = f"Where is order 42? [[{SCENARIO}]]"

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
if "--starts" in sys.argv:
    from fleetpulse.streams.client.tracing import RunStartProcessor

    provider.add_span_processor(RunStartProcessor(provider))
trace.set_tracer_provider(provider)


def lookup(order: str) -> str:
    """Look an order up.

    Args:
        order: Its number.
    """
    if SCENARIO == "failing-tool":
        raise ConnectionError("The warehouse is away.")
    return "shipped"
