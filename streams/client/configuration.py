"""Settings, as a library takes them."""

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_settings
from fleetpulse.streams.errors import UsageFailure
from fleetpulse.streams.kafka.connection import client_options


def settings_from(**arguments: object) -> Settings:
    """Arguments rank as flags do. Raises ValueError now for what would stop every connection."""
    settings = load_settings(arguments)
    try:
        client_options(settings)
    except UsageFailure as failure:
        raise ValueError(str(failure)) from None
    return settings
