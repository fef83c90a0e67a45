"""Actions in their own JSON form: JSON Lines, an array, or pretty-printed objects."""

import re
from collections.abc import Iterator

import msgspec

from fleetpulse.schemas.actions import KINDS, Action
from fleetpulse.schemas.decoding import decode_json_action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.rules import MAX_ACTION_BYTES
from fleetpulse.schemas.validation import typo_hints
from fleetpulse.streams.readers.content import Content
from fleetpulse.streams.readers.json_records import json_records, looks_like_json
from fleetpulse.streams.readers.reader import Likeness, Reader

_KNOWN_KIND = re.compile(rb'"kind"\s*:\s*"\s*(?:%s)\s*"' % "|".join(KINDS).encode(), re.IGNORECASE)
_ENVELOPE_KEY = re.compile(rb'"(kind|time|agent)"\s*:')
_decode_object = msgspec.json.Decoder(dict).decode


class JsonActionsReader(Reader):
    name = "actions"
    title = "JSON actions"
    why_barren = "no record is a valid action"

    @staticmethod
    def likeness(content: Content) -> Likeness:
        if _KNOWN_KIND.search(content.sample):
            return Likeness.STRONG if looks_like_json(content.sample) else Likeness.FAINT
        # Actions that are all wrong are better refused line by line than not recognised.
        keys = set(_ENVELOPE_KEY.findall(content.sample))
        return Likeness.FAINT if len(keys) > 1 else Likeness.NONE

    def read(self, content: Content) -> Iterator[Action]:
        for line, record in json_records(content):
            self.tally.read += 1
            for hint in _hints(record):
                content.warn(line, hint)
            try:
                action = decode_json_action(record, tenant=self.tenant)
            except Refused as refusal:
                content.refuse(line, refusal)
            else:
                self.tally.mapped += 1
                yield action


def _hints(record: bytes) -> list[str]:
    """A record that cannot be parsed gets no hints: its refusal says more."""
    try:
        return typo_hints(_decode_object(record)) if len(record) <= MAX_ACTION_BYTES else []
    except (ValueError, RecursionError):
        return []
