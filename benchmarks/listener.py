"""A read_committed consumer in its own process, which notes when it reads each record."""

import asyncio
import sys
import time
from pathlib import Path

from aiokafka import AIOKafkaConsumer

from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.streams.tools.local import children


class Listener:
    def __init__(self, broker: str, folder: Path, *topics: str) -> None:
        self._file = folder / "heard"
        command = [sys.executable, "-m", "benchmarks.listener", broker, *topics]
        with self._file.open("wb") as out:
            self._child = children.spawn(command, stdout=out, cwd=Path(__file__).parents[1])

    def values(self, topic: str) -> list[tuple[float, bytes]]:
        """All so far, each with the time of reading in milliseconds."""
        rows = (line.split(" ") for line in self._file.read_text().split("\n")[:-1])
        return [(float(at), bytes.fromhex(value)) for at, name, value in rows if name == topic]

    def transitions(self, topic: str, type: str) -> dict[str, tuple[float, Transition]]:
        """By agent, or by tenant for a tenant's own."""
        events = ((at, decode_transition(value)) for at, value in self.values(topic))
        return {e.agent or e.tenant: (at, e) for at, e in events if e.type == type}

    def count(self, topic: str) -> int:
        """Cheap enough to ask while measuring."""
        return self._file.read_text().count(f" {topic} ")

    def close(self) -> None:
        children.kill(self._child)


async def _listen(broker: str, *topics: str) -> None:
    async with AIOKafkaConsumer(
        *topics,
        bootstrap_servers=broker,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
    ) as consumer:
        async for record in consumer:
            sys.stdout.write(f"{time.time() * 1000} {record.topic} {record.value.hex()}\n")
            sys.stdout.flush()


if __name__ == "__main__":
    asyncio.run(_listen(*sys.argv[1:]))
