"""Kafka records in a file, which kcat produces far faster than Python could."""

import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Long, because Avro and msgpack may hold any single byte.
_AFTER_KEY, _AFTER_VALUE = "<#key-end#>", "<#value-end#>"
_FRAME = f"%b{_AFTER_KEY}%b{_AFTER_VALUE}".encode()


def framed(key: bytes, value: bytes) -> bytes:
    """One record, as it stands in the file."""
    return _FRAME % (key, value)


@dataclass(frozen=True)
class Records:
    """A file of Kafka records, in a form that kcat reads."""

    file: Path
    count: int

    @classmethod
    def write(cls, file: Path, records: Iterable[tuple[bytes, bytes]]) -> "Records":
        count = 0
        with file.open("wb") as out:
            for key, value in records:
                out.write(framed(key, value))
                count += 1
        return cls(file, count)

    def produce(self, broker: str, topic: str, partition: int = -1) -> None:
        """A partition of -1 leaves it to the key."""
        options = ("partitioner=murmur2", "max.in.flight=1", "batch.size=65536")
        command = ["kcat", "-P", "-b", broker, "-t", topic, "-K", _AFTER_KEY, "-D", _AFTER_VALUE]
        command += [word for option in (*options, "linger.ms=50") for word in ("-X", option)]
        subprocess.run([*command, "-p", str(partition), "-l", str(self.file)], check=True)
