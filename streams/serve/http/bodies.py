"""Unpacking a request's body within a limit."""

import gzip
import zlib
from collections.abc import Callable
from http import HTTPStatus
from io import BytesIO

import cramjam
from aiohttp import hdrs, web

from fleetpulse.schemas.refusal import quote
from fleetpulse.streams.ingest.files.unpacking import unzstd
from fleetpulse.streams.serve.http.rejection import Rejection

MAX_BODY_BYTES = 16 * 1024 * 1024

_SNAPPY_STREAM = b"\xff\x06\x00\x00sNaPpY"


def encoding_of(request: web.Request) -> str:
    encoding = request.headers.get(hdrs.CONTENT_ENCODING, "").strip().lower() or "identity"
    if encoding not in _UNPACKERS:
        reason = f"Content-Encoding must be gzip, deflate, zstd or snappy, not {quote(encoding)}."
        raise Rejection(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
    return encoding


def unpack(packed: bytes, encoding: str, limit: int) -> bytes | None:
    """None if it unpacks to more than `limit` bytes."""
    try:
        body = _UNPACKERS[encoding](packed, limit + 1)
    except (OSError, EOFError, zlib.error, cramjam.DecompressionError):
        reason = f"The body is not {encoding} data, or is cut short."
        raise Rejection(HTTPStatus.BAD_REQUEST, reason) from None
    return body if len(body) <= limit else None


def _gunzip(packed: bytes, most: int) -> bytes:
    with gzip.GzipFile(fileobj=BytesIO(packed)) as file:
        return file.read(most)


def _inflate(packed: bytes, most: int) -> bytes:
    # HTTP's deflate has zlib's header, but some senders leave it out.
    has_header = bool(packed) and packed[0] & 0x0F == zlib.DEFLATED
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    body = stream.decompress(packed, most)
    if len(body) < most and not stream.eof:
        raise EOFError
    return body


def _unsnappy(packed: bytes, most: int) -> bytes:
    """The Collector has sent both a block and a stream under this name."""
    if not packed.startswith(_SNAPPY_STREAM):
        fits = cramjam.snappy.decompress_raw_len(packed) < most
        return bytes(cramjam.snappy.decompress_raw(packed)) if fits else bytes(most)
    body = bytearray(most)
    try:
        return bytes(body[: cramjam.snappy.decompress_into(packed, body)])
    except cramjam.DecompressionError as error:
        if "failed to write whole buffer" in str(error):
            return bytes(body)
        raise


_UNPACKERS: dict[str, Callable[[bytes, int], bytes]] = {
    "identity": lambda packed, _: packed,
    "gzip": _gunzip,
    "x-gzip": _gunzip,
    "deflate": _inflate,
    "zlib": _inflate,
    "zstd": unzstd,
    "snappy": _unsnappy,
    "x-snappy-framed": _unsnappy,
}
