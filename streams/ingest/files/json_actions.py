"""Actions in their own JSON form: JSON Lines, an array, or pretty-printed objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from fleetpulse.schemas.actions import KINDS, Action
from fleetpulse.schemas.decoding import decode_json_action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.rules import MAX_ACTION_BYTES
from fleetpulse.schemas.validation import typo_hints
from fleetpulse.streams.ingest.files.buffer import ActionBuffer
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.fields import with_field_names
from fleetpulse.streams.ingest.files.json_records import (
    json_records,
    looks_like_json,
    without_trailing_commas,
)
from fleetpulse.streams.ingest.files.reader import Confidence, Reader

_KNOWN_KIND = re.compile(rb'"kind"\s*:\s*"\s*(?:%s)\s*"' % "|".join(KINDS).encode(), re.IGNORECASE)
_ENVELOPE_KEY = re.compile(rb'"(kind|time|agent)"\s*:', re.IGNORECASE)
# From 1973 to 2200. Outside, a number may be a spreadsheet's day or a date without dashes.
_PLAUSIBLE_TIMES = range(10**11, 7_258_118_400_000)
_decode_object = msgspec.json.Decoder(dict).decode


class JsonActionsReader(Reader):
    name = "actions"
    title = "JSON actions"
    why_no_actions = "no record is a valid action"

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if _KNOWN_KIND.search(content.sample):
            return Confidence.STRONG if looks_like_json(content.sample) else Confidence.WEAK
        # Actions that are all wrong are better refused line by line than not recognised.
        keys = set(_ENVELOPE_KEY.findall(content.sample))
        return Confidence.WEAK if len(keys) > 1 else Confidence.NONE

    def read(self, content: Content) -> Iterator[Action]:
        buffer = ActionBuffer(content, self.settings, self.tenant)
        for line, record in json_records(content):
            self.tally.read += 1
            fields = _fields(record)
            try:
                action = decode_json_action(record, tenant=self.tenant)
            except Refused as refusal:
                if fields is None:
                    content.refuse(line, refusal)
                    continue
            else:
                if fields is None or (action.time in _PLAUSIBLE_TIMES and not typo_hints(fields)):
                    buffer.keep(action)
                    continue
            buffer.add(line, with_field_names(fields))
        yield from buffer.close()


def _fields(record: bytes) -> dict[str, Any] | None:
    """None for a record that is too large or is not a JSON object."""
    if len(record) > MAX_ACTION_BYTES:
        return None
    for repair in (bytes, without_trailing_commas):
        with suppress(ValueError, RecursionError):
            return _decode_object(repair(record))
    return None
