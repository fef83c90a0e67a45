"""Lets HTTP handlers produce actions without blocking the event loop."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

from aiohttp import web

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.producer import ActionProducer

MAX_HELD_ACTIONS = 500_000
_SLICE_ACTIONS = 1000  # A large request goes in slices, so that small ones get their turn.
_TIMEOUT_SECONDS = 10


class Sink:
    """One for a worker. Requests that wait at the same time are sent as one batch."""

    def __init__(self, settings: Settings) -> None:
        self._producer = ActionProducer(settings)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sink")
        self._waiting: deque[tuple[Sequence[Action], Future[None]]] = deque()
        self._held = 0

    async def send(self, actions: Sequence[Action]) -> None:
        """Return once Kafka has them all, each key's in order.

        Raises `BrokerAway` when Kafka takes none for ten seconds, or too many already wait for
        it. Some of the actions may have arrived by then.
        """
        if self._held and self._held + len(actions) > MAX_HELD_ACTIONS:
            raise BrokerAway("Too many actions are already waiting for Kafka.")
        self._held += len(actions)
        try:
            for start in range(0, len(actions), _SLICE_ACTIONS):
                sent = self._queue(actions[start : start + _SLICE_ACTIONS])
                await asyncio.wait_for(sent, _TIMEOUT_SECONDS)
        except TimeoutError:
            raise BrokerAway("Kafka did not take the actions in time.") from None
        except Failure as failure:
            # A refused login, too, is nothing that the sender can mend.
            raise BrokerAway(str(failure)) from failure
        finally:
            self._held -= len(actions)

    def close(self) -> None:
        self._thread.submit(self._producer.close)
        self._thread.shutdown(wait=False)

    def _queue(self, actions: Sequence[Action]) -> asyncio.Future[None]:
        sent: Future[None] = Future()
        self._waiting.append((actions, sent))
        # Not at once, so that the requests of this turn of the loop can join the batch.
        asyncio.get_running_loop().call_soon(self._thread.submit, self._send_waiting)
        return asyncio.wrap_future(sent)

    def _send_waiting(self) -> None:
        """Runs on the thread. A request that has timed out has cancelled its future."""
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        batch = {sent: actions for actions, sent in waiting if sent.set_running_or_notify_cancel()}
        try:
            if batch:
                self._producer.send(chain.from_iterable(batch.values()))
        except Exception as error:
            for sent in batch:
                sent.set_exception(error)
        else:
            for sent in batch:
                sent.set_result(None)


SINK = web.AppKey("sink", Sink)
