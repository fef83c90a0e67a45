"""The connection to Redis. Every call raises `RedisAway` rather than wait for long."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import quote
from uuid import uuid4

from msgspec import Struct, msgpack
from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.serve.readmodel import scripts
from fleetpulse.streams.serve.readmodel.recent import KEPT

Kind = Literal["agent", "tenant"]
"""What a stage's partitions hold."""
KINDS: tuple[Kind, ...] = ("agent", "tenant")
log = logging.getLogger("fleetpulse.worker")

_TIMEOUT_SECONDS = 2
_LEASE_MS = 30 * SECOND_MS  # outlasts a rebalance, so that answers stay whole through one
_ROSTER_MS = 5 * SECOND_MS
_QUIET_SECONDS = 60
LAYOUT = "2"
"""Of the indexes. Those that another release has filled count as empty until they are rewritten."""

Write = tuple[str, ...]
"""The name of an `apply` function in `scripts.WRITE`, and its arguments."""


def path(*names: str) -> str:
    """A tenant, or a tenant and its agent, as the end of a key or the field of an index."""
    return ":".join(quote(name, safe="") for name in names)


@dataclass(frozen=True)
class Keys:
    prefix: str

    def card(self, kind: Kind, *names: str) -> str:
        return f"{self.prefix}:{kind}:{path(*names)}"

    def index(self, kind: Kind, partition: int) -> str:
        return f"{self.prefix}:index:{kind}:{partition}"

    def lease(self, kind: Kind, partition: int) -> str:
        return f"{self.prefix}:lease:{kind}:{partition}"

    def roster(self, partition: int) -> str:
        return f"{self.prefix}:roster:{partition}"


class RedisAway(Exception):
    """Down, hung or refusing."""


class PartitionWrites(Struct):
    """One partition's writes. With none, it still renews the lease."""

    lease: str
    index: str
    token: str
    next_token: str
    clock: str
    copied: str
    writes: list[Write]


class LeaseState(NamedTuple):
    kind: Kind
    clock: int
    """How far its partition has been scored."""
    copied: int
    """How far all of its cards go."""
    held_seconds: float
    silent_seconds: float


class Store:
    def __init__(self, url: str, prefix: str) -> None:
        self.keys = Keys(prefix)
        self.working = False
        """It took the last write, and nothing has failed since."""
        self._redis = redis = Redis.from_url(
            url,
            protocol=2,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            # For a pooled connection that has gone stale. A batch sent twice is taken once.
            retry=Retry(NoBackoff(), 1, supported_errors=(exceptions.ConnectionError,)),
        )
        self._claim = redis.register_script(scripts.CLAIM)
        self._write = redis.register_script(scripts.WRITE)
        self._leases = redis.register_script(scripts.LEASES)
        self._index = redis.register_script(scripts.INDEX)
        self._process = uuid4().hex
        self._warned_at, self._owes_all_clear = -math.inf, False

    async def claim(
        self, kind: Kind, partition: int, loaded_at: float, token: str
    ) -> list[str] | None:
        """Take the lease and give the paths stored under it, unless a later owner has it.

        `loaded_at` is by `time.monotonic`. Owners are compared on Redis's clock, so theirs need
        not agree; and any delay here makes this one seem older, never newer.
        """
        with self._guarded():
            seconds, microseconds = await self._redis.time()
            loaded = seconds + microseconds / 1e6 - (time.monotonic() - loaded_at)
            paths: bytes | None = await self._claim(
                [self.keys.lease(kind, partition), self.keys.index(kind, partition)],
                [f"{self._process}:{loaded_at}", loaded, token, _LEASE_MS],
            )
        return None if paths is None else paths.decode().split()

    async def write(self, batches: Sequence[PartitionWrites]) -> list[bool]:
        """Whether each was taken. One that was not has lost its lease."""
        with self._guarded():
            taken = await self._write(
                [], [self.keys.prefix, _LEASE_MS, KEPT, msgpack.encode(batches)]
            )
        if self._owes_all_clear:
            log.info("Redis is back.")
        self.working, self._owes_all_clear = True, False
        return [bool(each) for each in taken]

    async def leases(self, partitions: int) -> list[LeaseState]:
        """Of every partition; none unless the whole fleet's cards are there."""
        places = [(kind, n) for kind in KINDS for n in range(partitions)]
        with self._guarded():
            found = await self._leases([self.keys.lease(*each) for each in places], [LAYOUT])
        return [
            LeaseState(kind, clock, copied, held / SECOND_MS, (_LEASE_MS - left) / SECOND_MS)
            for (kind, _), (clock, copied, held, left) in zip(places, found or (), strict=False)
        ]

    async def index(self, kind: Kind, partition: int) -> bytes:
        """A JSON array, of agents' or tenants' rows."""
        with self._guarded():
            values: bytes = await self._index([self.keys.index(kind, partition)])
        return values

    async def cards(self, kind: Kind, names: Sequence[tuple[str, ...]]) -> list[bytes | None]:
        with self._guarded():
            cards = await self._redis.mget([self.keys.card(kind, *name) for name in names])
        return [card if isinstance(card, bytes) else None for card in cards]

    async def roster_heads(self, partitions: int, size: int) -> list[bytes]:
        """The first bytes of each partition's roster; none where it has no roster."""
        pipeline = self._redis.pipeline(transaction=False)
        for partition in range(partitions):
            pipeline.getrange(self.keys.roster(partition), 0, size - 1)
        with self._guarded():
            return await pipeline.execute()

    async def roster(self, partition: int) -> bytes:
        with self._guarded():
            value = await self._redis.get(self.keys.roster(partition))
        return value if isinstance(value, bytes) else b""

    async def put_roster(self, partition: int, value: bytes) -> None:
        """It expires unless it is renewed."""
        with self._guarded():
            await self._redis.set(self.keys.roster(partition), value, px=_ROSTER_MS)

    async def renew_roster(self, partition: int) -> None:
        with self._guarded():
            await self._redis.pexpire(self.keys.roster(partition), _ROSTER_MS)

    async def close(self) -> None:
        await self._redis.aclose()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.RedisError, OSError) as error:
            self.working = False
            if not self._owes_all_clear and time.monotonic() > self._warned_at + _QUIET_SECONDS:
                self._warned_at, self._owes_all_clear = time.monotonic(), True
                log.warning(
                    "Cannot use Redis (%s). Scoring goes on, and HTTP answers from this worker's "
                    "own partitions.",
                    self._without_password(str(error).rstrip(".")),
                )
            raise RedisAway from None

    def _without_password(self, text: str) -> str:
        """A server that does not know a command repeats its arguments."""
        password = self._redis.connection_pool.connection_kwargs.get("password")
        return text.replace(password, "***") if password else text
