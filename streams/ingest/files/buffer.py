"""Turns one file's records into actions, whatever its date order and decimal mark."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.validation import action_from_mapping, typo_hints
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.convention import Ambiguous
from fleetpulse.streams.ingest.files.dates import Dates
from fleetpulse.streams.ingest.files.fields import FIELDS, kind_name, normalise
from fleetpulse.streams.ingest.files.numbers import Numbers


class _Deferred(NamedTuple):
    line: int
    record: dict[str, Any]


class ActionBuffer:
    """Holds a file's actions until its end, since a later line may show how to read an earlier.

    A file that stays ambiguous gives no action, so sending it again with a flag adds no duplicate.
    """

    def __init__(
        self, content: Content, settings: Settings, tenant: str, usual_mark: str | None = "point"
    ) -> None:
        self._content = content
        self._tenant = tenant
        self._dates = Dates(settings.date_order)
        self._numbers = Numbers(settings.decimal_mark, usual_mark)
        self._held: list[Action | _Deferred] = []

    def keep(self, action: Action) -> None:
        """Add an action that is already valid."""
        self._held.append(action)

    def add(self, line: int, record: Mapping[str, Any]) -> None:
        """Add a record in the flat form, or refuse it."""
        record = {**record, "kind": kind_name(record.get("kind")) or record.get("kind")}
        for hint in typo_hints(record):
            self._content.warn(line, hint)
        try:
            if action := self._action(line, record):
                self.keep(action)
        except Ambiguous:
            wanted = ("kind", "time", *_fields_of(record))
            self._held.append(
                _Deferred(line, {key: record[key] for key in wanted if key in record})
            )

    def close(self) -> list[Action]:
        """The actions in file order, counted as mapped."""
        self._dates.close()
        self._numbers.close()
        actions = []
        for held in self._held:
            if not isinstance(held, _Deferred):
                actions.append(held)
                continue
            try:
                if action := self._action(*held):
                    actions.append(action)
            except Ambiguous as ambiguity:
                self._content.mark_unreadable(held.line, str(ambiguity))
                return []
        self._content.tally.mapped += len(actions)
        return actions

    def _action(self, line: int, record: dict[str, Any]) -> Action | None:
        try:
            return action_from_mapping(self._normalised(record), tenant=self._tenant)
        except Refused as refusal:
            self._content.refuse(line, refusal)
            return None

    def _normalised(self, record: dict[str, Any]) -> dict[str, Any]:
        normalised, ambiguities = dict(record), []
        for name, field in _fields_of(record).items():
            if (value := record.get(name)) is None or value == "":
                continue
            try:
                if name == "time":
                    normalised[name] = self._dates.normalise(value)
                else:
                    normalised[name] = normalise(name, value, field.type, self._numbers)
            except Ambiguous as ambiguity:  # Later fields may hold evidence, so go on.
                ambiguities.append(ambiguity)
        if ambiguities:
            raise ambiguities[0]
        return normalised


def _fields_of(record: Mapping[str, Any]) -> dict[str, Any]:
    return FIELDS.get(kind_name(record["kind"]) or "", {})
