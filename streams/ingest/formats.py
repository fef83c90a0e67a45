"""The formats that can be read. A new one is a `Reader` and a line here."""

from fleetpulse.streams.ingest.files.avro_actions import AvroActionsReader
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.csv_actions import CsvActionsReader
from fleetpulse.streams.ingest.files.json_actions import JsonActionsReader
from fleetpulse.streams.ingest.files.ledger import LedgerReader
from fleetpulse.streams.ingest.files.reader import Confidence, Reader
from fleetpulse.streams.ingest.files.swarm import SwarmReader
from fleetpulse.streams.ingest.otel.files import OtlpReader
from fleetpulse.streams.ingest.transcripts.claude_code import ClaudeCodeReader
from fleetpulse.streams.ingest.transcripts.codex import CodexReader
from fleetpulse.streams.ingest.transcripts.gemini_cli import GeminiCliReader

_READERS: tuple[type[Reader], ...] = (
    AvroActionsReader,
    CsvActionsReader,
    JsonActionsReader,
    ClaudeCodeReader,
    CodexReader,
    GeminiCliReader,
    LedgerReader,
    SwarmReader,
    OtlpReader,
)
FORMATS = {reader.name: reader for reader in _READERS}


def choose_format(content: Content, wanted: str | None, named: bool) -> str | None:
    """The format to read in. A file that the user did not name has to look more like it."""
    if wanted and named:
        return wanted
    # A folder's README is still no transcript, whatever --format says.
    confidence = {
        name: FORMATS[name].confidence(content) for name in ([wanted] if wanted else FORMATS)
    }
    best = max(confidence, key=confidence.__getitem__)
    return best if confidence[best] >= (Confidence.WEAK if named else Confidence.LIKELY) else None
