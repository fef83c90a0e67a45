"""Delivery to one Apprise URL. The URL is a secret, so nothing here ever shows it."""

import logging
import re
from collections.abc import Callable
from hashlib import scrypt
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.conversion import text_to_markdown
from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure, UsageFailure, inert
from fleetpulse.streams.notify.messages import Message

_TIMEOUT_SECONDS = 30
_TYPES = {
    "critical": NotifyType.FAILURE,
    "warning": NotifyType.WARNING,
    "update": NotifyType.INFO,
    "resolved": NotifyType.SUCCESS,
}
_ASSET = AppriseAsset(
    app_id="fleetpulse", app_desc="fleetpulse", app_url="", image_url_mask="", image_url_logo=""
)
_escaped: Callable[[str], str] = text_to_markdown

for _name in ("apprise", "urllib3"):  # Their lines may quote a URL.
    logging.getLogger(_name).propagate = False


class Undelivered(Failure):
    """The service did not take the message, or did not say that it had."""


class Channel:
    def __init__(self, url: str, number: int) -> None:
        service = Apprise.instantiate(url, asset=_ASSET)
        if service is None:
            raise UsageFailure(
                f"Apprise cannot use URL {number}, which is not shown since it may hold a secret: "
                "it takes forms like slack://TOKEN_A/TOKEN_B/TOKEN_C or json://HOST/PATH."
            )
        self.label = f"URL {number} ({service.service_name})"
        self._url = url
        self._service, self._apprise = service, Apprise(service, asset=_ASSET)
        parts = re.findall(r"[^/:@?&=,]{4,}", url.partition("://")[2])
        self._secrets = sorted({*parts, *map(unquote, parts)}, key=len, reverse=True)
        # Left to itself, PagerDuty's plugin would page again for a resolution.
        self._keyed = isinstance(service, NotifyPagerDuty) and not service.dedup

    def id_with(self, salt: str) -> str:
        """It is stored in Kafka, and a password in the URL may be weak."""
        url = self._url.encode(errors="replace")
        return scrypt(url, salt=salt.encode(), n=2**14, r=8, p=1)[:8].hex()

    def send(self, message: Message) -> None:
        service = self._service
        if self._keyed and isinstance(service, NotifyPagerDuty):
            service.action, service.dedup = PagerDutyAction.MAP, f"fleetpulse-{message.key}"
        formats = service.notify_format
        as_text = NotifyFormat.TEXT in (formats if isinstance(formats, tuple) else [formats])
        with self._apprise.notify(
            _text(message) if as_text else _markdown(message),
            message.title if as_text else _escaped(message.title),
            _TYPES[message.tone],
            NotifyFormat.TEXT if as_text else NotifyFormat.MARKDOWN,
            timeout=_TIMEOUT_SECONDS,
        ) as result:
            if not result:
                said = next((each.message for each in result.logs()), "it gave no reason")
                cause = inert(said, *self._secrets)
                raise Undelivered(f"Could not deliver to {self.label}: {cause}.")


def channels(settings: Settings) -> list[Channel]:
    """A variable's value is cut at commas, which a URL may hold too. So it is cut again here."""
    urls = re.split(r"[\s,]+(?=\w+://)", ",".join(settings.notify_urls).strip())
    return [Channel(url, n) for n, url in enumerate(dict.fromkeys(urls), 1)]


def _text(message: Message) -> str:
    links = (f"{label}: {url}" for label, url in message.links)
    return "\n".join([*message.lines, *links, *message.more])


def _markdown(message: Message) -> str:
    links = " · ".join(f"[{label}]({url})" for label, url in message.links)
    return "\n\n".join([*map(_escaped, message.lines), links, *map(_escaped, message.more)])
