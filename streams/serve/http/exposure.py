"""No worker is opened to the network by accident."""

from ipaddress import ip_address

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import UsageFailure


def check_exposure(settings: Settings) -> None:
    if not (settings.token or settings.no_auth or _is_loopback(settings.host)):
        raise UsageFailure(
            f"Listening on {settings.host or 'every address'} lets others read scores and send "
            "actions: set FLEETPULSE_TOKEN, or pass --no-auth."
        )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"  # Any other name may come to mean any address.
