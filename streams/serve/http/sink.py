"""Lets HTTP handlers produce to Kafka without blocking the event loop."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from http import HTTPStatus
from itertools import chain
from typing import NamedTuple

from aiohttp import web

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.turns import until_set
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.producer import ActionProducer
from fleetpulse.streams.serve.http.chunks import Chunks
from fleetpulse.streams.serve.http.deliveries import Deliveries, Delivery
from fleetpulse.streams.serve.http.rejection import Overloaded, Rejection
from fleetpulse.streams.serve.http.uptime import Uptime

log = logging.getLogger("fleetpulse.worker")

_BACKOFF_SECONDS = 0.25


class Policy(NamedTuple):
    noun: str
    patience_seconds: float
    """How long a request waits while Kafka takes nothing."""
    retry_seconds: int
    keeps: bool
    """Whether delivery goes on after the 503."""


# An action without an id would count twice if it were kept and its sender repeated it.
ACTIONS = Policy("actions", patience_seconds=10, retry_seconds=5, keeps=False)
# An exporter drops its batch after ten seconds, and the trace stage drops a span that it has seen.
SPANS = Policy("spans", patience_seconds=4, retry_seconds=1, keeps=True)


class Sink:
    """One for a worker and topic. Requests that wait at the same time are sent as one batch."""

    def __init__(self, settings: Settings, topic: str, policy: Policy, uptime: Uptime) -> None:
        self._topic, self._policy, self._uptime = topic, policy, uptime
        self._producer = ActionProducer(settings)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sink")
        self._waiting = Deliveries()
        self._sending: asyncio.Task[None] | None = None
        self._progressed_at = 0.0
        self._keeping = False

    async def send(self, chunks: Chunks) -> None:
        """Return once Kafka has them all, each key's in order, or raise a `Rejection`.

        After `Overloaded` none was sent. After any other, some may have been.
        """
        if not chunks:
            return
        delivery = self._queue(chunks)
        try:
            # A long one is slow by its own size, which is no break in the service.
            with nullcontext() if delivery.is_long else self._uptime.delivering():
                await self._wait_for(delivery)
        except Failure as failure:  # A refused login, too, is nothing that the sender can mend.
            retry = self._policy.retry_seconds
            raise Rejection(HTTPStatus.SERVICE_UNAVAILABLE, str(failure), retry) from None
        finally:
            if not self._policy.keeps:
                self._waiting.finish(delivery)

    async def drain(self, seconds: float) -> None:
        """Give what waits a last chance, before the process ends."""
        if self._sending:
            await asyncio.wait([self._sending], timeout=seconds)
        if count := len(self._waiting):
            log.warning("Kafka may lack the %s of %d requests.", self._policy.noun, count)

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()
        self._thread.submit(self._producer.close)
        self._thread.shutdown(wait=False)

    def _queue(self, chunks: Chunks) -> Delivery:
        key = chunks if self._policy.keeps else object()  # A retry joins what was kept.
        if delivery := self._waiting.get(key):
            return delivery
        delivery = Delivery(key, chunks, list(self._uptime.posted().headers()))
        if not self._waiting.add(delivery):
            raise Overloaded("http_sending", f"Too many {self._policy.noun} are waiting for Kafka")
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return delivery

    async def _wait_for(self, delivery: Delivery) -> None:
        began, policy = time.monotonic(), self._policy
        while not delivery.done.is_set():
            left = max(began, self._progressed_at) + policy.patience_seconds - time.monotonic()
            if left <= 0:
                kept = " The worker goes on trying, and a repeat is harmless." * policy.keeps
                raise BrokerAway(f"Kafka did not take the {policy.noun} in time.{kept}")
            await until_set(delivery.done, left)
        if delivery.error:
            raise delivery.error

    async def _send_all(self) -> None:
        while batch := self._waiting.next_batch():
            records = chain.from_iterable(each.next_records() for each in batch)
            try:
                with self._uptime.delivering():
                    send = self._producer.send_records
                    await asyncio.wrap_future(self._thread.submit(send, self._topic, records))
            except Exception as error:
                await self._failed(batch, error)
            else:
                self._delivered(batch)

    def _delivered(self, batch: list[Delivery]) -> None:
        self._progressed_at = time.monotonic()
        for delivery in batch:
            delivery.sent += 1
            if delivery.sent == len(delivery.chunks):
                self._waiting.finish(delivery)
        if self._keeping:
            self._keeping = False
            log.info("Kafka takes %s again.", self._policy.noun)

    async def _failed(self, batch: list[Delivery], error: Exception) -> None:
        if self._policy.keeps and isinstance(error, BrokerAway):
            if not self._keeping:
                self._keeping = True
                log.warning("Posted %s wait in memory. %s", self._policy.noun, error)
            await asyncio.sleep(_BACKOFF_SECONDS)
            return
        if self._keeping:  # Their senders are no longer there to be told.
            self._keeping = False
            log.warning("The %s that waited are dropped. %s", self._policy.noun, error)
        for delivery in batch:
            self._waiting.finish(delivery, error)


SINK = web.AppKey("sink", Sink)
SPAN_SINK = web.AppKey("span_sink", Sink)
