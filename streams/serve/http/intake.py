"""Takes a posted body in: received, unpacked, decoded and sent, with a bound on each step.

Bodies are sorted by their unpacked size, and each size has a queue and a thread of its own. So a
heartbeat never waits for a bulk upload. A packed body moves up when it outgrows its queue's limit.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web

from fleetpulse.streams.serve.http.bodies import MAX_BODY_BYTES, encoding_of, unpack
from fleetpulse.streams.serve.http.chunks import Chunks
from fleetpulse.streams.serve.http.lane import Lane
from fleetpulse.streams.serve.http.rejection import Overloaded, Rejection, too_large
from fleetpulse.streams.serve.http.sink import Sink
from fleetpulse.streams.serve.http.turned_away import TurnedAway
from fleetpulse.streams.serve.http.uploads import Uploads, check_length
from fleetpulse.streams.serve.http.uptime import Uptime

T = TypeVar("T")
Decode = Callable[[bytes], tuple[Chunks, T]]
"""From a body to its records, and to what its sender is told."""

Body = AbstractAsyncContextManager[tuple[bytes, str]]
"""Gives the bytes and their `Content-Encoding`, and holds their room until a queue has them."""

WAIT_SECONDS = 4  # It leaves an OTLP exporter time for another try.


class _Size:
    def __init__(self, name: str, limit: int, slots: int, waiting: int) -> None:
        self.limit = limit
        self.lane = Lane("http_decoding", f"{name} bodies", slots, waiting, WAIT_SECONDS)
        self.thread = ThreadPoolExecutor(1, thread_name_prefix=f"{name}-bodies")


class Intake:
    """One for all routes."""

    def __init__(self, uptime: Uptime, turned_away: TurnedAway) -> None:
        self._uptime, self._turned_away = uptime, turned_away
        self._uploads = Uploads()
        self._sizes = (
            _Size("small", 16 * 1024, slots=128, waiting=1024),
            _Size("medium", 1024 * 1024, slots=4, waiting=256),
            _Size("large", MAX_BODY_BYTES, slots=1, waiting=16),
        )

    @asynccontextmanager
    async def upload(self, request: web.Request) -> AsyncIterator[tuple[bytes, str]]:
        encoding, declared = encoding_of(request), request.content_length or 0
        check_length(declared)
        self._fitting(declared)[0].lane.check()  # before a byte of it is read
        async with self._uploads.holding() as upload:
            yield await self._uploads.receive(request, upload), encoding

    async def take(self, body: Body, decode: Decode[T], sink: Sink) -> T:
        """Return once Kafka has the body's records. Raises `Rejection`, or what `decode` does."""
        try:
            with ExitStack() as slot:
                size, (chunks, receipt) = await self._decode(body, decode, slot)
                # Bulk keeps its slot, or more would be decoded only to be refused. The rest give
                # it up, so that spans are still taken in and kept while Kafka is away.
                if size is not self._sizes[-1] or len(chunks) <= 1:
                    slot.close()
                await sink.send(chunks)
        except Rejection as rejection:
            if rejection.status == HTTPStatus.SERVICE_UNAVAILABLE:
                self._uptime.interrupt()
            if isinstance(rejection, Overloaded):
                self._turned_away.note(rejection.cap, rejection.cause)
            elif rejection.status == HTTPStatus.REQUEST_TIMEOUT:
                self._turned_away.note("http_stalled", "An upload came too slowly")
            raise
        return receipt

    def close(self) -> None:
        for size in self._sizes:
            size.thread.shutdown(wait=False)

    async def _decode(
        self, body: Body, decode: Decode[T], slot: ExitStack
    ) -> tuple[_Size, tuple[Chunks, T]]:
        def work(limit: int) -> tuple[Chunks, T] | None:
            unpacked = unpack(packed, encoding, limit)
            return None if unpacked is None else decode(unpacked)

        try:
            async with body as (packed, encoding):
                size, *larger = self._fitting(len(packed))
                await size.lane.enter()
            while True:
                slot.callback(size.lane.leave)
                if decoded := await asyncio.wrap_future(size.thread.submit(work, size.limit)):
                    return size, decoded
                slot.close()
                if not larger:
                    raise too_large(f"The body unpacks to more than {MAX_BODY_BYTES >> 20} MiB")
                size, *larger = larger
                await size.lane.enter()
        finally:
            packed = b""  # An error's traceback would keep it.

    def _fitting(self, length: int) -> list[_Size]:
        return [size for size in self._sizes if length <= size.limit]


INTAKE = web.AppKey("intake", Intake)
