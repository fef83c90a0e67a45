"""Actions in time order, held in a fraction of the memory that their records take."""

import heapq
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain, islice
from operator import attrgetter, or_
from types import GenericAlias

import cramjam
from msgspec import msgpack

from fleetpulse.schemas.actions import KINDS, Action, AgentAction

_RUN, _BLOCK = 100_000, 1000
_TIME = attrgetter("time")
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(GenericAlias(list, reduce(or_, KINDS.values()))).decode


class Timeline:
    """A merge sort: each full run is sorted and packed in blocks. Ties keep their order.

    The actions must be valid, since they are checked again when they are unpacked.
    """

    def __init__(self, actions: Iterable[Action]) -> None:
        self._runs: list[list[bytes]] = []
        rest = iter(actions)
        while len(run := sorted(islice(rest, _RUN), key=_TIME)) == _RUN:
            blocks = (run[start : start + _BLOCK] for start in range(0, _RUN, _BLOCK))
            self._runs.append([bytes(cramjam.lz4.compress_block(_encode(b))) for b in blocks])
            del run
        self._last = run

    def __len__(self) -> int:
        return _RUN * len(self._runs) + len(self._last)

    def __iter__(self) -> Iterator[Action]:
        runs = (chain.from_iterable(map(_unpacked, blocks)) for blocks in self._runs)
        return iter(heapq.merge(*runs, self._last, key=_TIME))


def _unpacked(block: bytes) -> list[Action]:
    actions: list[Action] = _decode(cramjam.lz4.decompress_block(block))
    return actions


def without_repeats(actions: Iterable[Action]) -> Iterator[Action]:
    """Only the first with each id, tenant and agent. Their 64-bit hashes tell them apart."""
    seen: set[int] = set()
    for action in actions:
        if action.id is not None:
            agent = action.agent if isinstance(action, AgentAction) else None
            if (key := hash((action.tenant, agent, action.id))) in seen:
                continue
            seen.add(key)
        yield action
