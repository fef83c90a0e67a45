"""The page's address, for the links in the alerts and the dashboards."""

from fleetpulse.schemas.settings import Settings


def page_url(settings: Settings) -> str:
    """By default a worker on the reader's own machine, which is where Compose publishes one."""
    return settings.page_url or f"http://127.0.0.1:{settings.port}/"
