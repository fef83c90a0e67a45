"""The formats that can be read. A new one is a `Reader` and a line here."""

from fleetpulse.streams.readers.avro_actions import AvroActionsReader
from fleetpulse.streams.readers.claude_code import ClaudeCodeReader
from fleetpulse.streams.readers.content import Content
from fleetpulse.streams.readers.csv_actions import CsvActionsReader
from fleetpulse.streams.readers.json_actions import JsonActionsReader
from fleetpulse.streams.readers.ledger import LedgerReader
from fleetpulse.streams.readers.otlp import OtlpReader
from fleetpulse.streams.readers.reader import Likeness, Reader
from fleetpulse.streams.readers.swarm import SwarmReader

_READERS: tuple[type[Reader], ...] = (
    AvroActionsReader,
    CsvActionsReader,
    JsonActionsReader,
    ClaudeCodeReader,
    LedgerReader,
    SwarmReader,
    OtlpReader,
)
FORMATS = {reader.name: reader for reader in _READERS}


def recognise(content: Content, at_least: Likeness) -> str | None:
    """The name of the format that the content is most like."""
    likeness = {name: reader.likeness(content) for name, reader in FORMATS.items()}
    best = max(likeness, key=likeness.__getitem__)
    return best if likeness[best] >= at_least else None
