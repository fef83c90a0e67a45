"""Every way of saving traces reads alike, and a bad request costs only itself."""

import gzip
import json
import subprocess
import sys

import pytest

from tests.support.reading import read, read_bytes
from tests.support.spans import MARKER, as_json, as_protobuf, request, run, span, step

CHILD = step(2, 1, 0, 1, agent=None)
RUN = run(1, 0, 2, status={"code": 2, "message": MARKER})
LINES = as_json(CHILD) + b"\n" + as_json(RUN) + b"\n"


def prefixed(*requests):
    return b"".join(len(each).to_bytes(4) + each for each in requests)


FORMS = {
    "lines": LINES,
    "pretty": json.dumps(request(CHILD, RUN), indent=2).encode(),
    "numbers": LINES.replace(b'"1700000002000000000"', b"1700000002000000000"),
    "enum names": LINES.replace(b'"code": 2', b'"code": "STATUS_CODE_ERROR"'),
    "utf-16": LINES.decode().encode("utf-16"),
    "twice": LINES * 2,
    "bare": as_protobuf(CHILD) + as_protobuf(RUN),
    "prefixed": prefixed(as_protobuf(RUN), as_protobuf(CHILD)),
    "gzip": gzip.compress(as_protobuf(CHILD, RUN), mtime=0),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form(tmp_path, form):
    actions, tally = read_bytes(tmp_path, FORMS[form])
    assert [each.kind for each in actions] == ["model_call", "dispatch", "status"]
    assert (actions[1].outcome, actions[1].duration_ms) == ("errored", 2000)
    assert not (tally.refused or tally.without_actions)
    assert MARKER not in repr(actions)


def test_a_run_split_over_files_and_the_summary(tmp_path):
    (tmp_path / "a").write_bytes(as_json(RUN, span(5, 1, 0, 1)))
    (tmp_path / "b").write_bytes(as_protobuf(CHILD, step(2, 1, 0, 1, agent=None, trace=2)))
    actions, tally = read(tmp_path, tenant="acme")
    assert [each.tenant for each in actions] == ["acme"] * 3
    assert (tally.read, tally.mapped, tally.pending, tally.ignored.total()) == (4, 2, 1, 1)


def test_traces_of_no_agent_are_called_out(tmp_path):
    assert "otlp" in read_bytes(tmp_path, as_json(span(1, 0, 0, 1)))[1].without_actions


def test_a_file_that_was_refused_whole_is_not_also_said_to_hold_no_agent(tmp_path):
    _, tally = read_bytes(tmp_path, b'{"data": ' + as_json(RUN).strip() + b"}")
    assert tally.refused.total() == 1 and not tally.without_actions


DAMAGED = {
    "deep": (LINES + b'{"x":' + b"[" * 500_000 + b"\n", "undecodable"),
    "long": (LINES + b'{"x":"' + b"a" * 2**24 + b'"}\n', "too_large"),
    "wrong type": (LINES + b'{"resourceSpans":"%s"}\n' % MARKER.encode(), "undecodable"),
    "bad id": (LINES + as_json(RUN | {"spanId": MARKER}) + b"\n", "invalid_value"),
    "cut short": (FORMS["prefixed"] + FORMS["prefixed"][:40], "undecodable"),
    "huge length": (FORMS["prefixed"] + b"\x7f\xff\xff\xff\n", "too_large"),
    "empty parts": (FORMS["prefixed"] + prefixed(b"\n\0" * 2**22), "too_large"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damage(tmp_path, damage):
    data, code = DAMAGED[damage]
    actions, tally = read_bytes(tmp_path, data)
    assert (len(actions), tally.refused) == (3, {code: 1})
    assert MARKER not in repr(tally)


def test_other_formats_do_not_load_protobuf():
    code = "import sys, fleetpulse.streams.cli.score; print('google.protobuf' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
