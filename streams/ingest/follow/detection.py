"""Detecting the format of a file that is still being written."""

import re
from typing import BinaryIO

from fleetpulse.streams.ingest.files.content import HEAD_BYTES, Content
from fleetpulse.streams.ingest.files.json_actions import JsonActionsReader
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.formats import FORMATS, choose_format
from fleetpulse.streams.ingest.otel.decoding import encoding_of
from fleetpulse.streams.ingest.otel.files import OtlpReader
from fleetpulse.streams.ingest.transcripts.reader import TranscriptReader

PROGRAMS = {name: each for name, each in FORMATS.items() if issubclass(each, TranscriptReader)}
FOLLOWED = (JsonActionsReader.name, *PROGRAMS, OtlpReader.name)

_OBJECT_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*\{.*\}[ \t\r]*$", re.MULTILINE)
_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")


class NotFollowable(Exception):
    """The user expects this file to be read, and the message says why it is not."""


def detect_format(file: BinaryIO, wanted: str | None, named: bool) -> str | None:
    """The format's name, or None while what has been written does not tell."""
    file.seek(0)
    head = file.read(HEAD_BYTES)
    if len(head) < HEAD_BYTES and b"\n" not in head and head.startswith(b"{"):
        head = head if _OBJECT_LINE.match(head) else b""
    content = Content("", [head], Tally())
    if not content.sample.strip():
        return None
    if not (name := choose_format(content, wanted, named)):
        if named and b"\n" in head:
            raise NotFollowable("it is in no known format so far; --format forces one")
        return None
    endless = head.startswith(b"{") and b"\n" not in head
    plain = content.sample.lstrip()[:4] in head  # Neither packed nor in a wide encoding.
    plain &= name != OtlpReader.name or encoding_of(head) == "json"
    if name in FOLLOWED and plain and not _ARRAY.match(head):
        if endless or _OBJECT_LINE.search(head):
            return name
        if b"\n" not in head:
            return None
    raise NotFollowable("only plain JSON Lines can be followed; `send` reads this once")
