"""Reading files as the commands do."""

from pathlib import Path
from typing import Any

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.reading import read_actions
from fleetpulse.streams.ingest.sources import find_sources


def read(
    *paths: Path | str, settings: Settings | None = None, **options: Any
) -> tuple[list[Action], Tally]:
    tally = Tally()
    sources = find_sources(map(str, paths), tally)
    return list(read_actions(sources, settings or Settings(), tally, **options)), tally


def read_bytes(folder: Path, data: bytes, **options: Any) -> tuple[list[Action], Tally]:
    """The file's name says nothing of its format."""
    (folder / "input").write_bytes(data)
    return read(folder / "input", **options)
