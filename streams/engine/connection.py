"""How the engine's aiokafka clients reach the broker."""

from typing import Any

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import client_options

_SHARED = (
    "bootstrap_servers",
    "client_id",
    "security_protocol",
    "ssl_context",
    "sasl_mechanism",
    "sasl_plain_username",
    "sasl_plain_password",
)


def aiokafka_options(settings: Settings) -> dict[str, Any]:
    """The options that aiokafka has in common with kafka-python."""
    return {name: value for name, value in client_options(settings).items() if name in _SHARED}
