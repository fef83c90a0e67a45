"""Settings of `fleetpulse notify`, and the page's address for links to it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

Severity = Literal["warning", "critical"]


@dataclass(frozen=True, kw_only=True)
class NotifySettings:
    notify_urls: tuple[str, ...] = field(default=(), repr=False)
    notify_tenants: tuple[str, ...] = ()
    notify_severity: Severity = "warning"
    notify_wait_seconds: Annotated[float, Meta(ge=0, le=600)] = 30

    # Where a person's browser finds the page. By default, the worker's own address.
    page_url: Annotated[str, Meta(max_length=2000)] | None = None

    def check_page_url(self) -> None:
        url = self.page_url
        if url and not (url.startswith(("http://", "https://")) and _is_base(url)):
            raise ValueError("page_url must be like https://pulse.example.com/")


def _is_base(url: str) -> bool:
    return url.isprintable() and not any(char in url for char in ' #?"<>\\')
