"""Microsoft Agent Framework."""

from fleetpulse.streams.ingest.otel.sdks.sdk import Sdk

SDK = Sdk(scopes=("agent_framework",))
