"""What stands before every route: the token or the origin, and JSON for aiohttp's own refusals."""

from hashlib import sha256
from hmac import compare_digest

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from fleetpulse.schemas.refusal import quote
from fleetpulse.streams.serve.http.common import LOCAL_STATE, json_response
from fleetpulse.streams.serve.http.origins import why_foreign
from fleetpulse.streams.serve.http.page import page_response
from fleetpulse.streams.serve.http.turned_away import TURNED_AWAY

NO_TOKEN = "Send the token as `Authorization: Bearer TOKEN`."
_OPEN_PATHS = frozenset({"/healthz", "/readyz"})


@web.middleware
async def require_token(request: web.Request, handler: Handler) -> web.StreamResponse:
    token = request.app[LOCAL_STATE].settings.token
    given = request.headers.get(hdrs.AUTHORIZATION, "")
    if not token or request.path in _OPEN_PATHS or is_bearer(given, token):
        return await handler(request)
    if request.path == "/" and request.method == hdrs.METH_GET:
        response = page_response(401)  # It holds no data, and asks for the token.
    else:
        response = json_response({"error": NO_TOKEN}, 401)
    response.headers[hdrs.WWW_AUTHENTICATE] = 'Bearer realm="fleetpulse"'
    return response


@web.middleware
async def refuse_foreign(request: web.Request, handler: Handler) -> web.StreamResponse:
    settings = request.app[LOCAL_STATE].settings
    if settings.token or request.path in _OPEN_PATHS:
        return await handler(request)
    if reason := why_foreign(request, settings):
        request.app[TURNED_AWAY].note("http_foreign", reason.removesuffix("."))
        return json_response({"error": reason}, 403)
    return await handler(request)


@web.middleware
async def explain_no_route(request: web.Request, handler: Handler) -> web.StreamResponse:
    if (refusal := request.match_info.http_exception) is None:
        return await handler(request)
    reason = f"There is no route {request.method} {quote(request.path)}."
    response = json_response({"error": reason}, refusal.status)
    if allowed := refusal.headers.get(hdrs.ALLOW):
        response.headers[hdrs.ALLOW] = allowed
    return response


def is_bearer(authorization: str, token: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and compare_digest(_digest(given), _digest(token))


def _digest(secret: str) -> bytes:
    """Of one length, so that comparing does not give the token's away."""
    return sha256(secret.strip().encode(errors="surrogateescape")).digest()
