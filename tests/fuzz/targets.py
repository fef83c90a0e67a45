"""What is fuzzed. Each target says whether it accepted its input, and raises only on a fault."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from fleetpulse.schemas import encoding
from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.refusal import CODES, Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, MAX_TIME_MS, format_time, parse_time, usual_time
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.otel import decoding as otel
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.ingest.reading import read_actions
from fleetpulse.streams.serve.http.posted_actions import Receipt, decode_actions
from tests.fuzz import samples
from tests.schemas.samples import NOW
from tests.support.strain import FORMATS, Strained
from tests.support.traces import TraceDriver

_SETTINGS = Settings(otel_evaluations=("*",))
_decode = ActionDecoder().decode


class Target(NamedTuple):
    check: Callable[[bytes], bool]
    samples: Sequence[bytes]


class _File(NamedTuple):
    """A `Source` in memory."""

    data: bytes
    name: str = "input"
    named: bool = True
    path: None = None

    def open(self) -> io.BytesIO:
        return io.BytesIO(self.data)


def _sound(actions: Sequence[Action]) -> bool:
    """What was accepted must survive every encoding, and be scored and stored."""
    if not actions:
        return False
    for action in actions:
        for format in FORMATS:
            value = encoding.encode_action(action, format, 1)
            try:
                assert _decode(value, MAX_TIME_MS) == action
            except Refused as refusal:
                # The limit is on bytes, and one encoding takes more of them than another.
                assert refusal.code == "too_large", refusal
    driver = Strained(_SETTINGS, max(NOW, *(action.time for action in actions)))
    driver.send(actions)
    driver.stored_bytes()
    driver.cards()
    return True


def _unless_refused(read: Callable[[], Sequence[Action]]) -> bool:
    try:
        actions = read()
    except Refused as refusal:
        assert refusal.code in CODES
        return False
    return _sound(actions)


def action(data: bytes) -> bool:
    return _unless_refused(lambda: [_decode(data, NOW)])


def http_batch(data: bytes) -> bool:
    return _unless_refused(lambda: list(decode_actions(data, NOW, NOW, Receipt())))


def traces(kind: otel.Encoding, data: bytes) -> bool:
    def read() -> list[Action]:
        batch = otel.decode_spans(data, kind, _SETTINGS, arrival_ms=NOW)
        stage = TraceDriver(_SETTINGS, NOW)
        stage.append(pack(batch.spans))
        stage.commit()
        stage.crash()
        stage.move_to(NOW + 2 * DAY_MS)
        assert not (stage.dead_letters or stage.stage.traces)
        return stage.actions

    return _unless_refused(read)


def file(data: bytes) -> bool:
    """A reader tallies its refusals, so not even `Refused` may come out."""
    tally = Tally()
    return _sound(list(read_actions([_File(data)], _SETTINGS, tally))) and not tally.refused


def event(decode: Callable, encode: Callable, data: bytes) -> bool:
    try:
        record = decode(data)
    except Refused:
        return False
    for format in FORMATS:
        again = decode(encode(record, format, 1))
        assert again.time == record.time
    return True


def time(data: bytes) -> bool:
    text = data.decode(errors="surrogateescape")
    quick = usual_time(text)
    try:
        time_ms = parse_time(text)
    except ValueError:
        assert quick is None
        return False
    assert quick in (None, time_ms)
    assert parse_time(format_time(time_ms)) == time_ms
    return True


TARGETS = {
    **{f"action-{format}": Target(action, valid) for format, valid in samples.ACTIONS.items()},
    "transition": Target(
        partial(event, encoding.decode_transition, encoding.encode_transition), samples.TRANSITIONS
    ),
    "dead-letter": Target(
        partial(event, encoding.decode_dead_letter, encoding.encode_dead_letter),
        samples.DEAD_LETTERS,
    ),
    "time": Target(time, samples.TIMES),
    "http-batch": Target(http_batch, samples.JSON_BODIES),
    "otlp-json": Target(partial(traces, "json"), samples.OTLP_JSON),
    "otlp-protobuf": Target(partial(traces, "protobuf"), samples.OTLP_PROTOBUF),
    **{f"file-{format}": Target(file, valid) for format, valid in samples.FILES.items()},
}
