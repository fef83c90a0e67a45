"""Lets HTTP handlers produce to Kafka without blocking the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Generic, TypeVar

from aiohttp import web

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.otel.records import SpanRecord
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.producer import ActionProducer
from fleetpulse.streams.kafka.topics import Topics

T = TypeVar("T")

MAX_HELD = 500_000  # actions, or spans
_SLICE = 1000  # A large request goes in slices, so that small ones get their turn.
_TIMEOUT_SECONDS = 10


class Sink(Generic[T]):
    """One for a worker and topic. Requests that wait at the same time are sent as one batch."""

    def __init__(
        self, noun: str, producer: ActionProducer, produce: Callable[[Iterable[T]], None]
    ) -> None:
        self._noun, self._producer, self._produce = noun, producer, produce
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sink")
        self._waiting: deque[tuple[Sequence[T], Future[None]]] = deque()
        self._held = 0

    async def send(self, items: Sequence[T], count: int | None = None) -> None:
        """Return once Kafka has them all, each key's in order. Together they hold `count` spans.

        Raises `BrokerAway` when Kafka takes none for ten seconds, or too many already wait for
        it. Some of them may have arrived by then.
        """
        count = count or len(items)
        if self._held and self._held + count > MAX_HELD:
            raise BrokerAway(f"Too many {self._noun} are already waiting for Kafka.")
        self._held += count
        try:
            for start in range(0, len(items), _SLICE):
                await asyncio.wait_for(self._queue(items[start : start + _SLICE]), _TIMEOUT_SECONDS)
        except TimeoutError:
            raise BrokerAway(f"Kafka did not take the {self._noun} in time.") from None
        except Failure as failure:
            # A refused login, too, is nothing that the sender can mend.
            raise BrokerAway(str(failure)) from failure
        finally:
            self._held -= count

    def close(self) -> None:
        self._thread.submit(self._producer.close)
        self._thread.shutdown(wait=False)

    def _queue(self, items: Sequence[T]) -> asyncio.Future[None]:
        sent: Future[None] = Future()
        self._waiting.append((items, sent))
        # Not at once, so that the requests of this turn of the loop can join the batch.
        asyncio.get_running_loop().call_soon(self._thread.submit, self._send_waiting)
        return asyncio.wrap_future(sent)

    def _send_waiting(self) -> None:
        """Runs on the thread. A request that has timed out has cancelled its future."""
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        batch = {sent: items for items, sent in waiting if sent.set_running_or_notify_cancel()}
        try:
            if batch:
                self._produce(chain.from_iterable(batch.values()))
        except Exception as error:
            for sent in batch:
                sent.set_exception(error)
        else:
            for sent in batch:
                sent.set_result(None)


def action_sink(settings: Settings) -> Sink[Action]:
    producer = ActionProducer(settings)
    return Sink("actions", producer, producer.send)


def span_sink(settings: Settings) -> Sink[SpanRecord]:
    producer, topic = ActionProducer(settings), Topics(settings.prefix).span_feed
    return Sink("spans", producer, lambda records: producer.send_records(topic, records))


SINK = web.AppKey("sink", Sink[Action])
SPAN_SINK = web.AppKey("span_sink", Sink[SpanRecord])
