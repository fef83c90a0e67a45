"""Sharing the event loop between long work and the requests that are under way."""

import asyncio

_TURNS = 6


async def give_way() -> None:
    """A reply takes several turns of the loop to reach whoever waits for it.

    With one turn between its pieces, long work would stretch every round trip to Kafka.
    """
    for _ in range(_TURNS):
        await asyncio.sleep(0)
