"""A real Chromium, and a tab that remembers what it asked for and what went wrong."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from playwright.sync_api import Browser, expect, sync_playwright

from tests.support.programs import require

_TIMEOUT_MS = 40_000
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    """Playwright keeps an event loop in this thread meanwhile, so hold it for one module only."""
    path = require("chromium")
    expect.set_options(timeout=_TIMEOUT_MS)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=_FLAGS)) as browser,
    ):
        yield browser


class Tab:
    def __init__(self, browser: Browser) -> None:
        self.requests: list[str] = []
        self.errors: list[str] = []
        self.page = browser.new_page(viewport={"width": 1280, "height": 720}, timezone_id="UTC")
        self.page.set_default_timeout(_TIMEOUT_MS)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._note)

    def _note(self, message) -> None:
        if message.type == "error":
            self.errors.append(message.text)

    def close(self) -> None:
        self.page.context.close()


def names(page):
    """The agents of the list."""
    return page.locator("#rows a")
