"""The way from an HTTP handler to the actions topic."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.courier import Courier, Record

MAX_HELD_ACTIONS = 500_000
_SLICE_ACTIONS = 1000  # A large request goes in slices, so that small ones get their turn.
_PATIENCE_SECONDS = 10

_Slice = tuple[Sequence[Action], asyncio.Future[None]]


class Sink:
    """One for a worker. Requests that wait at the same time share a trip to the broker."""

    def __init__(self, settings: Settings) -> None:
        self._courier = Courier(settings)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sink")
        self._waiting: list[_Slice] = []
        self._pump: asyncio.Task[None] | None = None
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
                await asyncio.wait_for(sent, _PATIENCE_SECONDS)
        except TimeoutError:
            raise BrokerAway("Kafka did not take the actions in time.") from None
        except Failure as failure:
            # A refused login, too, is nothing that the sender can mend.
            raise BrokerAway(str(failure)) from failure
        finally:
            self._held -= len(actions)

    def close(self) -> None:
        self._thread.submit(self._courier.close)
        self._thread.shutdown(wait=False)

    def _queue(self, actions: Sequence[Action]) -> asyncio.Future[None]:
        sent: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((actions, sent))
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._drain())
        return sent

    async def _drain(self) -> None:
        while trip := [(actions, sent) for actions, sent in self._waiting if not sent.done()]:
            self._waiting = []
            [error] = await asyncio.gather(
                asyncio.wrap_future(self._thread.submit(self._deliver, trip)),
                return_exceptions=True,
            )
            for _, sent in trip:
                if sent.done():  # Its request gave up.
                    continue
                if error:
                    sent.set_exception(error)
                else:
                    sent.set_result(None)
        self._waiting = []

    def _deliver(self, trip: list[_Slice]) -> None:
        self._courier.deliver([Record.of(action) for actions, _ in trip for action in actions])


SINK = web.AppKey("sink", Sink)
