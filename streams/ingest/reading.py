"""Reading files of any known format into actions."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from fleetpulse.schemas.actions import DEFAULT_TENANT, Action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MAX_TIME_MS
from fleetpulse.streams.ingest.files.content import CHUNK_BYTES, Content
from fleetpulse.streams.ingest.files.reader import Reader
from fleetpulse.streams.ingest.files.tally import Problem, Tally
from fleetpulse.streams.ingest.files.unread import unread_format
from fleetpulse.streams.ingest.formats import FORMATS, choose_format
from fleetpulse.streams.ingest.sources import Source


def read_actions(
    sources: Iterable[Source],
    settings: Settings,
    tally: Tally,
    *,
    tenant: str = DEFAULT_TENANT,
    format_name: str | None = None,
    now_ms: int = MAX_TIME_MS,
    progress: Callable[[int], None] = lambda done: None,
) -> Iterator[Action]:
    """Stream the actions in file order. The tally is complete once they are exhausted.

    No file stops the others from being read. `progress` is told the bytes read so far. Give
    `now_ms` if more may be sent later, so that a run which is still going is not taken for hung.
    """
    done = 0

    def chunks(file: BinaryIO) -> Iterator[bytes]:
        nonlocal done
        while chunk := file.read(CHUNK_BYTES):
            done += len(chunk)
            progress(done)
            yield chunk

    readers = {name: reader(settings, tenant, tally) for name, reader in FORMATS.items()}
    for source in sources:
        try:
            with source.open() as file:
                content = Content(source.name, chunks(file), tally, settings, source.path)
                if name := _format_of(source, content, format_name):
                    tally.files[name] += 1
                    yield from _read(readers[name], content)
        except OSError as error:
            tally.unreadable.append(Problem(source.name, None, error.strerror or str(error)))
    for reader in readers.values():
        reader.now_ms = now_ms
        yield from reader.finish()


def _read(reader: Reader, content: Content) -> Iterator[Action]:
    """Notes a file that gives no action, unless its problems already say why."""
    tally = content.tally
    progress, read, refused = reader.progress, tally.read, tally.refused.total()
    yield from reader.read(content)
    all_refused = 0 < tally.read - read == tally.refused.total() - refused
    if reader.progress == progress and not content.unreadable and not all_refused:
        tally.without_actions.setdefault(reader.name, []).append(content.name)


def _format_of(source: Source, content: Content, wanted: str | None) -> str | None:
    """The format to read a file in; None, with a note in the tally, if there is none."""
    unread = None if wanted else unread_format(content.head)
    if name := choose_format(content, wanted, source.named and not unread):
        return name
    if unread:
        if source.named:
            advice = f"; {unread.advice}" if unread.advice else ""
            content.mark_unreadable(
                None, f"it looks like {unread.title}, which is not read{advice}"
            )
        else:
            content.tally.unread.setdefault(unread, []).append(source.name)
        return None
    resampled = not wanted and content.skip_long_first_line()
    if resampled and (name := choose_format(content, None, source.named)):
        content.refuse_unread(1, Refused("too_large", "it is very long, and in no known format"))
        return name
    if content.unreadable:
        return None
    if not source.named:
        content.tally.skipped.append(source.name)
    elif not content.sample.strip():
        content.tally.warn(Problem(source.name, None, "it is empty"))
    else:
        reason = f"it is in no known format; --format ({', '.join(FORMATS)}) forces one"
        content.tally.unreadable.append(Problem(source.name, None, reason))
    return None
