"""Reading a request's body within a limit, however it is packed."""

import asyncio
import gzip
import zlib
from collections.abc import Callable
from io import BytesIO

from aiohttp import hdrs, web
from msgspec import json

from fleetpulse.schemas.refusal import quote

MAX_BODY_BYTES = 16 * 1024 * 1024
HANDLER_ARGS = {"auto_decompress": False}
"""For the `Application`: aiohttp must leave the unpacking to `read_body`."""

_JSON = "application/json"


async def read_body(request: web.Request) -> bytes:
    """The body, unpacked. Raises aiohttp's 400, 413 or 415, holding `{"error": reason}`."""
    encoding = request.headers.get(hdrs.CONTENT_ENCODING, "").strip().lower() or "identity"
    if encoding != "identity" and encoding not in _UNPACKERS:
        reason = f"Content-Encoding must be gzip or deflate, not {quote(encoding)}."
        raise web.HTTPUnsupportedMediaType(text=_error(reason), content_type=_JSON)
    body = await _receive(request)
    if encoding == "identity":
        return body
    try:
        body = await asyncio.to_thread(_UNPACKERS[encoding], body)
    except (OSError, EOFError, zlib.error):
        raise bad_request(f"The body is not {encoding} data, or is cut short.") from None
    if len(body) > MAX_BODY_BYTES:
        raise _too_large("unpacks to")
    return body


def bad_request(reason: str) -> web.HTTPBadRequest:
    return web.HTTPBadRequest(text=_error(reason), content_type=_JSON)


async def _receive(request: web.Request) -> bytes:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise _too_large("has")
    body = BytesIO()
    try:
        async for chunk in request.content.iter_any():
            if body.tell() + len(chunk) > MAX_BODY_BYTES:
                raise _too_large("has")
            body.write(chunk)
    except (ConnectionError, web.RequestPayloadError):
        raise bad_request("The body is cut short.") from None
    return body.getvalue()


def _gunzip(packed: bytes) -> bytes:
    with gzip.GzipFile(fileobj=BytesIO(packed)) as file:
        return file.read(MAX_BODY_BYTES + 1)


def _inflate(packed: bytes) -> bytes:
    # HTTP's deflate has zlib's header, but some senders leave it out.
    has_header = bool(packed) and packed[0] & 0x0F == zlib.DEFLATED
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    body = stream.decompress(packed, MAX_BODY_BYTES + 1)
    if len(body) <= MAX_BODY_BYTES and not stream.eof:
        raise EOFError
    return body


def _too_large(verb: str) -> web.HTTPRequestEntityTooLarge:
    reason = f"The body {verb} more than {MAX_BODY_BYTES >> 20} MiB: send it in parts."
    return web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, 0, text=_error(reason), content_type=_JSON)


def _error(reason: str) -> str:
    return json.encode({"error": reason}).decode()


# Each stops one byte past the limit.
_UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": _gunzip,
    "x-gzip": _gunzip,
    "deflate": _inflate,
}
