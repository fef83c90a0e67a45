"""The span feed and the traces that a release has written open whole in every later one.

Each format version since 3 keeps a fixture, and so does each addition to one. Write a new one with
`python -m tests.streams.stages.test_stored_traces NAME`, where NAME starts with the version.
"""

import gzip
import sys
from pathlib import Path

import pytest
from msgspec import msgpack, structs, to_builtins

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.span_attributes import AGENT, ENCLOSING_RUNS, RUN, START_SPAN
from fleetpulse.streams.engine.entries import FORMAT_VERSION
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.records import pack, unpack
from fleetpulse.streams.ingest.otel.span import Span
from tests.support.parity import differences
from tests.support.spans import OPENAI, START_MS, as_json, event, run, span, step, tool
from tests.support.stages import Record
from tests.support.traces import TraceDriver

FIXTURES = Path(__file__).parents[2] / "fixtures"
SETTINGS = Settings(silence_seconds=60, otel_evaluations=("*",), otel_memory_operations=("save",))


def fixture_path(version):
    return FIXTURES / f"traces-v{version}.msgpack.gz"


@pytest.fixture(params=sorted(FIXTURES.glob("traces-v*")), ids=lambda path: path.name)
def stored(request):
    return msgpack.decode(gzip.decompress(request.param.read_bytes()))


def finish(stored):
    """Restore, apply the records that were still queued, and let the silence limit pass."""
    driver = TraceDriver(SETTINGS, changelog=dict(stored["changelog"]))
    driver.log = [Record(n, START_MS, *record) for n, record in enumerate(stored["applied"])]
    driver.append(stored["queued"])
    driver.move_to(START_MS + 60_000)
    assert driver.dead_letters == []
    return to_builtins(driver.actions)


def test_the_stage_goes_on_as_the_release_would_have(stored):
    found = differences(finish(stored), stored["actions"])
    assert [each for each in found if each[2] != "absent"] == []


def test_the_newest_fixture_uses_every_field_of_a_span():
    newest = max(FIXTURES.glob(f"traces-v{FORMAT_VERSION}*"), key=lambda path: path.name.split("."))
    stored = msgpack.decode(gzip.decompress(newest.read_bytes()))
    spans = [s for record in stored["applied"] + stored["queued"] for s in unpack(*record, "feed")]
    fields = structs.fields(Span)
    assert [f.name for f in fields if all(getattr(s, f.name) == f.default for s in spans)] == []


def write_fixture(path):
    def records(*spans, scope=OPENAI):
        resource = {"service.name": "shop", "service.instance.id": "pod-1", "service.version": "7"}
        request = as_json(*spans, resource=resource, scope=scope)
        return pack(decode_spans(request, "json", SETTINGS).spans)

    told = {"llm.tools.0.tool.json_schema": "{}", "llm.model_name": "m", "session.id": "s"}
    told |= {"llm.token_count.prompt": 5, "llm.token_count.completion": 2}
    told |= {"gen_ai.output.messages": "BLOCKED: no key"}
    marks = {AGENT: "marked", RUN: f"{1:016x}", ENCLOSING_RUNS: f"{9:016x}"}
    retried = {"gen_ai.agent.call.id": "a"}
    judged = {"gen_ai.evaluation.name": "quality", "gen_ai.evaluation.score.label": "fail"}
    denial = {"gen_ai.tool.name": "deploy", "pydantic_ai.approval.approved": False}
    tripped = {"code": 2, "message": "Guardrail tripwire triggered"}
    applied = records(
        *(step(2, 1, 0, 1, told, agent=None), run(1, 0, 2)),  # finished, with a fingerprint
        step(2, 1, 0, 1, told, agent=None, trace=2),  # unnamed, and hangs
        *(step(3, 2, 0, 1, told, agent=None, trace=3), span(2, 1, 0, 2, trace=3)),  # held
        *(tool(3, 2, 0, 1, trace=4), span(2, 1, 0, 2, status=tripped, trace=4)),  # between turns
        span(2, 1, 0, 0, marks, name=START_SPAN, trace=5),
        run(1, 0, 1, retried, parent=9, trace=6),
        *(tool(2 + n, 1, n, n, agent=None, trace=7) for n in range(9)),  # guessed
    )
    queued = records(
        span(5, 0, 8, 9, judged, trace=8, links=[{"traceId": f"{1:032x}", "spanId": f"{1:016x}"}]),
        run(1, 0, 3, trace=3, events=[event("pydantic_ai.approval.decision", denial)]),
        *(tool(5, 4, 2, 3, name="save", trace=4), span(4, 1, 2, 4, trace=4), run(1, 0, 5, trace=4)),
        tool(3, 1, 0, 1, marks | {"error.type": "Timeout"}, agent=None, trace=5),
        run(2, 2, 3, retried, parent=9, trace=6),
        *(tool(20, 1, 9, 9, agent=None, trace=7), run(1, 0, 10, trace=7)),
    )
    attempt = {"agent_key": "k", "task_id": "t"}
    waits = {"terminal.type": "tmux"}
    applied += records(
        run(2, 0, 1, attempt, parent=1, status={"code": 2}, trace=9),  # may be tried again
        span(2, 1, 0, 1, waits, name="claude_code.llm_request", trace=10),
        scope="tests",
    )
    queued += records(run(3, 1, 2, attempt, parent=1, trace=9), scope="tests")
    driver = TraceDriver(SETTINGS)
    driver.append(applied)
    driver.commit(checkpoint=True)
    stored = {"changelog": list(driver.changelog.items()), "applied": applied, "queued": queued}
    with path.open("xb") as file:
        file.write(gzip.compress(msgpack.encode(stored | {"actions": finish(stored)}), mtime=0))


if __name__ == "__main__":
    write_fixture(fixture_path(sys.argv[1]))
