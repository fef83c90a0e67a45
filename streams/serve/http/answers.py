"""Sends large answers, so that readers who are slow or gone cannot pile them up in memory."""

import asyncio
from contextlib import suppress

from aiohttp import hdrs, web

from fleetpulse.streams.engine.slices import Slices
from fleetpulse.streams.serve.http import connections
from fleetpulse.streams.serve.http.turned_away import TURNED_AWAY

MAX_HELD_BYTES = 32 * 1024 * 1024
_ALWAYS_HELD = 2

_Key = tuple[int, int]
"""An answer's identity and size. Hashing a large one would stall the worker."""


class Answers:
    """Holds the newest two, and older ones within a budget. Readers of one answer share it."""

    def __init__(self) -> None:
        self._readers: dict[_Key, set[asyncio.Timeout]] = {}  # oldest first

    async def send(
        self, request: web.Request, status: int, content_type: str, body: bytes
    ) -> web.StreamResponse:
        headers = {hdrs.CONTENT_TYPE: content_type}
        if len(body) <= connections.BUFFER_BYTES or request.method == hdrs.METH_HEAD:
            return web.Response(status=status, body=body, headers=headers)
        response = web.StreamResponse(status=status, headers=headers)
        response.content_length = len(body)
        try:
            async with asyncio.timeout(connections.TRANSFER_SECONDS) as deadline:
                readers = self._hold(key := (id(body), len(body)), deadline)
                try:
                    with suppress(ConnectionError):
                        await _write(request, response, body)
                finally:
                    readers.remove(deadline)
                    if not readers and self._readers.get(key) is readers:
                        del self._readers[key]
        except TimeoutError:
            request.app[TURNED_AWAY].note("http_stalled", "An answer was read too slowly")
            if request.transport:
                request.transport.abort()  # `close` would wait for the reader
        return response

    def _hold(self, key: _Key, deadline: asyncio.Timeout) -> set[asyncio.Timeout]:
        held = self._readers
        readers = held.setdefault(key, set())
        readers.add(deadline)
        while len(held) > _ALWAYS_HELD and sum(size for _, size in held) > MAX_HELD_BYTES:
            for oldest in held.pop(next(iter(held))):
                if not oldest.expired():
                    oldest.reschedule(0)
        return readers


async def _write(request: web.Request, response: web.StreamResponse, body: bytes) -> None:
    await response.prepare(request)
    slices = Slices()
    for start in range(0, len(body), connections.BUFFER_BYTES):
        async with asyncio.timeout(connections.STALL_SECONDS):
            await response.write(body[start : start + connections.BUFFER_BYTES])
        await slices.pause_if_due()  # A quick reader never makes `write` wait.
