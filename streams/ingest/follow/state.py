"""What a follower carries over a restart. It holds no prompt and no result."""

from msgspec import Struct, field

from fleetpulse.streams.ingest.follow.position import Position
from fleetpulse.streams.ingest.transcripts.transcript import TranscriptState

FORMAT_VERSION = 1


class State(Struct, kw_only=True):
    """It may gain fields with defaults. Any other change needs a new version and a migration."""

    version: int = FORMAT_VERSION
    paths: set[bytes] = field(default_factory=set)
    """As the user gave them, made absolute."""
    positions: dict[bytes, Position] = field(default_factory=dict)
    """By path, least recently read first. A file that has gone may come back, or be renamed."""
    transcripts: TranscriptState = field(default_factory=TranscriptState)
    unreported: dict[str, bytes] = field(default_factory=dict)
    """By task id, the file in which a finished task's report may yet appear."""
    sent: list[int] = field(default_factory=list)
    """Hashes of the latest ids, oldest first."""
