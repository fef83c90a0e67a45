"""The thresholds and caps of the incidents, and the link from their evidence to a trace."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta

from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.schemas.settings.limits import Count, Positive, Seconds, Share


@dataclass(frozen=True, kw_only=True)
class IncidentSettings(DetectorSettings):
    loop_repeats: Annotated[int, Meta(ge=3)] = 8
    loop_pause_seconds: Positive = 30
    run_abandon_seconds: Seconds = 6 * 3600
    incident_lapse_seconds: Positive = 7 * 86_400

    outage_agents: Annotated[int, Meta(ge=2)] = 3
    outage_share: Share = 0.5
    outage_window_seconds: Annotated[float, Meta(ge=60, le=7 * 86_400)] = 3600

    max_open_runs: Count = 500
    max_tools: Count = 50
    max_tenant_tools: Count = 500

    trace_url: Annotated[str, Meta(max_length=2000)] | None = None

    def check_incidents(self) -> None:
        """Pages link to it, so no other scheme may pass."""
        url = self.trace_url
        if url and not (url.startswith(("http://", "https://")) and "{trace}" in url):
            raise ValueError("trace_url must be like https://phoenix.example/traces/{trace}")

    def trace_link(self, trace: str) -> str | None:
        return self.trace_url.replace("{trace}", quote(trace, safe="")) if self.trace_url else None
