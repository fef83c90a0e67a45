import json

import pytest
import zstandard

from tests.support import spans
from tests.support.reading import read, read_bytes
from tests.support.transcripts import jsonl

RUN = spans.run(1, 0, 1)


@pytest.mark.parametrize(
    ("data", "title"),
    [
        (jsonl({"type": "thread.started", "thread_id": "t"}), "codex exec --json"),
        (jsonl({"resourceMetrics": []}), "OTLP metrics"),
        (jsonl({"batches": [{"scopeSpans": []}]}), "another spelling of OTLP"),
        (json.dumps([{"traceId": "a", "localEndpoint": {}}], indent=1).encode(), "Zipkin"),
        (jsonl({"data": [{"traceID": "a", "spans": [{"operationName": "b"}]}]}), "Jaeger"),
        (b"PK\x03\x04rest", "zip"),
    ],
)
def test_a_known_format_that_is_not_read_is_named(tmp_path, data, title):
    _, named = read_bytes(tmp_path, data)
    assert title in named.unreadable[0].reason
    _, found = read(tmp_path)
    assert [title in each.title for each in found.unread] == [True]
    assert not (found.skipped or found.unreadable)


def test_wrapped_traces_are_refused_with_the_cause(tmp_path):
    _, tally = read_bytes(tmp_path, jsonl({"data": spans.request(RUN)}))
    assert tally.refusals[0].reason == "it has no resourceSpans at its top level"


@pytest.mark.parametrize("request_", [spans.as_json(RUN), spans.as_protobuf(RUN)], ids=len)
def test_zstd_around_the_file_or_around_each_request(tmp_path, request_):
    packed, plain = zstandard.compress(request_), read_bytes(tmp_path, request_)[0]
    assert read_bytes(tmp_path, packed)[0] == plain != []
    assert read_bytes(tmp_path, len(packed).to_bytes(4) + packed)[0] == plain


def test_zstd_that_is_cut_short_or_a_bomb(tmp_path):
    cut, bomb = zstandard.compress(spans.as_json(RUN))[:-3], zstandard.compress(bytes(2**26))
    for data, cause in ((cut, "zstd data is cut short"), (bomb, "max_gzip_ratio")):
        assert cause in read_bytes(tmp_path, data)[1].unreadable[0].reason
