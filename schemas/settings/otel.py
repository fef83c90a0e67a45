"""Settings for OpenTelemetry traces."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from fleetpulse.schemas.settings.limits import Count, Share


@dataclass(frozen=True, kw_only=True)
class OtelSettings:
    # The topic that the Collector's Kafka exporter writes.
    otlp_topic: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")] | None = None

    # Attributes of a span or its resource, tried before the built-in ones.
    otel_tenant_attributes: tuple[str, ...] = ()
    otel_agent_attributes: tuple[str, ...] = ()

    # The evaluations that become `task` verdicts, by name or `*`, and each verdict's least score.
    otel_evaluations: tuple[str, ...] = ()
    otel_green_score: Share = 0.8
    otel_yellow_score: Share = 0.5

    # The operations, or tools, that become `memory_write`s.
    otel_memory_operations: tuple[str, ...] = ()

    # How many spans a worker remembers, over all its traces.
    otel_max_spans: Count = 50_000

    def check_otel(self) -> None:
        """Raise ValueError for scores that are in the wrong order."""
        if self.otel_yellow_score > self.otel_green_score:
            raise ValueError("otel_yellow_score must not be above otel_green_score")
