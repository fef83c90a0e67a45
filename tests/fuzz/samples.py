"""Valid inputs of every kind, for the fuzzer to start from."""

import csv
import gzip
import io
import json
import zlib

import zstandard

from fleetpulse.schemas.encoding import (
    action_to_json,
    encode_action,
    encode_dead_letter,
    encode_transition,
)
from fleetpulse.schemas.events import DeadLetter, Transition
from tests.schemas.samples import NOW, random_actions
from tests.streams.ingest.files import test_avro_actions as avro
from tests.streams.ingest.files.test_ledger import LEDGER
from tests.streams.ingest.files.test_swarm import event
from tests.support import spans, transcripts
from tests.support.recorded import RECORDED, SDKS
from tests.support.strain import FORMATS

_ACTIONS = random_actions(7, each=3)
_GROUPS = [_ACTIONS[start::14] for start in range(14)]
_TRANSITION = Transition(
    id="t", time=NOW, type="w.low", tenant="acme", agent="zoë", from_="a", to="b", value=0.4,
    emitted=NOW, summary="W fell", details={"scores": {"a": [1, None]}},
)  # fmt: skip
_LETTER = DeadLetter(
    time=NOW, topic="t", partition=1, offset=7, code="bad", reason="no", key=b"k", value=b"{"
)
_SPANS = [
    [spans.step(2, 1, 1, 2), spans.run(1, 0, 5, {"gen_ai.request.model": "m"})],
    [spans.step(3, 1, 1, 2, agent=None), spans.run(1, 0, 9, status={"code": 2, "message": "no"})],
    [
        spans.span(1, 0, 0, 4, {"openinference.span.kind": "AGENT", "session.id": "s"}, name="a"),
        spans.step(2, 1, 1, 2, {"gen_ai.evaluation.score.value": 0.5, "error.type": "x"}),
    ],
]
_VERDICT = spans.evaluation("1" * 32, "", "pass", NOW * 10**6, {"gen_ai.agent.name": "a"})
_RESOURCE = {"service.name": "shop", "service.namespace": "acme"}


def _csv(actions, delimiter):
    rows = [
        {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
        for row in map(action_to_json, actions)
    ]
    out = io.StringIO()
    writer = csv.DictWriter(out, sorted({key for row in rows for key in row}), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def _container(actions, codec):
    data = b"".join(map(avro.datum, actions))
    packed = zlib.compress(data, wbits=-15) if codec == "deflate" else data
    return avro.header(codec) + avro.block(packed, len(actions))


def _recorded(source, *scenarios):
    """All the files of each scenario as one."""
    folders = [RECORDED / source / each for each in scenarios or ("failing-tool", "sub-agent")]
    files = (sorted(folder.rglob("*.gz")) for folder in folders if folder.exists())
    return [b"".join(gzip.decompress(file.read_bytes()) for file in each) for each in files]


ACTIONS = {format: [encode_action(a, format, 1) for a in _ACTIONS] for format in FORMATS}
TRANSITIONS = [encode_transition(_TRANSITION, format, 1) for format in FORMATS]
DEAD_LETTERS = [encode_dead_letter(_LETTER, format, 1) for format in FORMATS]
TIMES = [
    b"2026-11-03T09:15:00.000Z",
    b"2026-11-03 09:15:60,5 +02:00",
    b"9999-12-31T23:59:59.999Z",
    b"1970-01-01",
    b"1793697300.25",
    b"1.7936973e18",
]
OTLP_JSON = [spans.as_json(*each, resource=_RESOURCE) for each in _SPANS]
OTLP_JSON += [json.dumps(spans.logs(_VERDICT, resource=_RESOURCE)).encode()]
OTLP_PROTOBUF = [spans.as_protobuf(*each, resource=_RESOURCE) for each in _SPANS]
JSON_BODIES = [
    body
    for rows in ([action_to_json(action) for action in group] for group in _GROUPS)
    for body in (transcripts.jsonl(*rows), json.dumps(rows, indent=1).encode())
]
FILES = {
    "json": JSON_BODIES,
    "csv": [_csv(group, ",;\t"[n % 3]) for n, group in enumerate(_GROUPS)],
    "avro": [_container(_GROUPS[n], codec) for n, codec in enumerate(("null", "deflate"))],
    "transcript": [
        transcripts.jsonl(
            transcripts.call("c1"),
            transcripts.result("c1", "Done. I could not run the tests.", totalDurationMs=5),
            transcripts.call("c2", at=11, model="opus"),
            transcripts.result("c2", "Permission denied", at=12, is_error=True),
        ),
        transcripts.jsonl(
            transcripts.call("c1", run_in_background=True),
            transcripts.receipt("c1", "a1"),
            transcripts.notification("a1", "All done."),
            transcripts.task_output("a1", "STATUS: blocked"),
        ),
    ],
    **{
        name: _recorded(name)
        for name in ("claude-code", "claude-code-stream", "codex", "gemini-cli")
    },
    "sdks": [_recorded(name, "crash")[0] for name in SDKS],
    "collector": [
        len(packed).to_bytes(4) + packed
        for packed in (*map(zstandard.compress, OTLP_JSON), *OTLP_PROTOBUF)
    ],
    "ledger": [b"".join(row for row in LEDGER.splitlines(True) if b"s1 | t" not in row)],
    "swarm": [
        event("interaction_completed", "i1", p=0.9, accepted=True)
        + b"\n"
        + event("payoff_computed", "i1", payoff_initiator=2, components={"p": 1, "accepted": True})
    ],
    "otlp": OTLP_JSON,
    "wrapped": [
        gzip.compress(JSON_BODIES[0], mtime=0),
        zstandard.compress(JSON_BODIES[0]),
        JSON_BODIES[2].decode().encode("utf-16"),
        _csv(_GROUPS[0], ",").decode().encode("utf-16"),
    ],
}
