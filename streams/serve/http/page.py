"""The web page: the files of static/, joined into one response that holds no data.

Being one response, it can be the body of a 401 as well, and needs no route that is exempt from
the token.
"""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from string import Template

from aiohttp import web

from fleetpulse.schemas.events import TRANSITION_TYPES

routes = web.RouteTableDef()

_STYLES = ("theme.css", "layout.css", "parts.css")
# They share one module's scope, so each may use what those before it define.
_SCRIPTS = (
    "dom.js",
    "words.js",
    "charts.js",
    "api.js",
    "place.js",
    "mutes.js",
    "concerns.js",
    "tenants.js",
    "fleet.js",
    "explanation.js",
    "agent.js",
    "transitions.js",
    "health.js",
    "main.js",
)


@routes.get("/")
async def _page(request: web.Request) -> web.Response:
    return page_response()


def page_response(status: int = 200) -> web.Response:
    html, policy = _assemble()
    headers = {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-cache",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    return web.Response(text=html, status=status, content_type="text/html", headers=headers)


@cache
def _assemble() -> tuple[str, str]:
    """The HTML, and a policy that lets nothing run or load but its own style and script."""
    style, script = _read(*_STYLES), _read(*_SCRIPTS)
    policy = (
        "default-src 'none'",
        f"style-src {_hash(style)}",
        f"script-src {_hash(script)}",
        "connect-src 'self'",
        "img-src data:",  # the icon
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",  # the browser refuses to parse a string as HTML
    )
    types = "".join(f"<option>{name}</option>" for name in sorted(TRANSITION_TYPES))
    html = Template(_read("index.html")).substitute(style=style, script=script, types=types)
    return html, "; ".join(policy)


def _read(*names: str) -> str:
    folder = files(__package__) / "static"
    return "\n".join((folder / name).read_text("utf-8") for name in names)


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
