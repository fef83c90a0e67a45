"""Decodes the body of a request into actions and refusals."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus

import msgspec

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.decoding import decode_json_action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.ingest.files.content import CHUNK_BYTES, Content
from fleetpulse.streams.ingest.files.json_records import json_records
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.files.unpacking import codec_of
from fleetpulse.streams.serve.http.rejection import Rejection

MAX_LISTED_REFUSALS = 1000
MAX_REFUSALS = 50_000  # Explaining each of millions of bad lines would take minutes.

_CHECK_SECONDS = 2
_OBJECT_ON_ONE_LINE = re.compile(rb"\s*+\{[^\r\n]*\}[ \t]*+[\r\n]")


@dataclass(frozen=True)
class Refusal:
    index: int
    """Its place among the body's records, from 0."""
    line: int
    code: str
    reason: str


@dataclass
class Receipt:
    accepted: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    """By the refusal's code."""
    refusals: list[Refusal] = field(default_factory=list)
    """The first of them."""
    warnings: list[str] = field(default_factory=list)

    def refuse(self, line: int, code: str, reason: str) -> None:
        if len(self.refusals) < MAX_LISTED_REFUSALS:
            index = self.accepted + len(self.refusals)
            self.refusals.append(Refusal(index, line, code, reason))
        self.refused[code] += 1


def decode_actions(
    body: bytes,
    arrival_ms: int,
    latest_ms: int | None,
    receipt: Receipt,
    check: Callable[[Action], None] = lambda action: None,
) -> Iterator[Action]:
    """Read one action, an array or JSON Lines. Raises Refused or Rejection for them all."""
    # `Content` would unpack it, past any limit.
    if codec := codec_of(body):
        raise Refused("undecodable", f"it is {codec} data that Content-Encoding does not declare")
    _check_depth(body)
    tally = Tally()
    for line, record in json_records(Content("body", [body], tally)):
        try:
            check(action := _decode(record, arrival_ms, latest_ms))
        except Refused as refusal:
            receipt.refuse(line, refusal.code, refusal.reason)
            if receipt.refused.total() > MAX_REFUSALS:
                cause = f"over {MAX_REFUSALS:,} records are wrong, such as line {line}: {refusal}"
                raise Refused(refusal.code, cause) from None
        else:
            receipt.accepted += 1
            yield action
    for problem in tally.refusals:  # A line can outgrow the limit on its way to UTF-8.
        receipt.refuse(problem.line or 1, "too_large", problem.reason)
    receipt.warnings = [f"line {each.line}: {each.reason}" for each in tally.warnings]


def _decode(record: bytes, arrival_ms: int, latest_ms: int | None) -> Action:
    """An action with no time gets `arrival_ms`, whichever clock is later."""
    try:
        return decode_json_action(record, arrival_ms=arrival_ms)
    except Refused as refusal:
        if refusal.code != "future_time":
            raise
        if latest_ms is None:
            # Its record would bear our time, and be refused for that.
            reason = f"An action's {refusal}, by a clock that is not yet checked: try again."
            raise Rejection(HTTPStatus.SERVICE_UNAVAILABLE, reason, _CHECK_SECONDS) from None
    return decode_json_action(record, arrival_ms=latest_ms)


def _check_depth(body: bytes) -> None:
    """Splitting anything but JSON Lines walks every bracket, which is slow for millions."""
    if len(body) > CHUNK_BYTES and not _OBJECT_ON_ONE_LINE.match(body):
        try:
            msgspec.json.decode(body, type=msgspec.Raw)
        except RecursionError:
            raise Refused("undecodable", "it is nested too deeply") from None
        except msgspec.DecodeError:
            pass  # Each broken record gets a reason of its own.
