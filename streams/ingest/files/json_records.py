"""Splitting JSON into records without parsing it.

A streaming parser stops at the first error. Here a broken record is skipped, and the rest are read.
"""

import re
from collections.abc import Iterator

from fleetpulse.streams.ingest.files.content import MAX_RECORD_BYTES, Content, oversized

# A quote opens a string only if the string ends where JSON allows one to. Otherwise one missing
# quote would swap strings and syntax for the rest of the line.
_STRING = rb'"(?:[^"\\\n]++|\\.)*+"(?=\s*+[,:\]}])'
_FLAT_OBJECT = re.compile(rb'\{(?:[^{}"]++|%s)*+\}' % _STRING)
_TOKEN = re.compile(rb"%s|\\.|[{}\[\]]|:\s*+\{" % _STRING)
_COMMENT = re.compile(rb"(?m:^)(?:\xef\xbb\xbf)?[ \t]*+(?:#|//|```)[^\n]*+")
_BETWEEN_RECORDS = re.compile(rb"(?:%s|\n|[ \t\f,\[\]\0\x1a]++|\xef\xbb\xbf)*+" % _COMMENT.pattern)
_TRAILING_COMMA = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+(?:[\]}]|\Z))')
_NOT_AN_OBJECT = re.compile(rb"(?:%s|[^,{\n])*+" % _STRING)
_BETWEEN_OBJECTS = re.compile(rb"\}(?=[\s,]++\{)")
_MAX_DEPTH = 10_000
_UP_TO_AN_OBJECT = re.compile(rb"[^{]*+")

_ARRAY_START = re.compile(rb"\s*+\[\s*+[{\]]")
_WHOLE_LINE_OBJECT = re.compile(rb"^\{.*\}[ \t]*$", re.MULTILINE)
_JSON_LINE_STARTS = frozenset(b'{}[]",')


def looks_like_json(sample: bytes) -> bool:
    """Whether the lines are JSON for the most part, unlike prose that quotes some."""
    starts = [line[0] for line in map(bytes.lstrip, sample.splitlines()) if line]
    return 2 * sum(start in _JSON_LINE_STARTS for start in starts) >= len(starts)


def json_records(content: Content) -> Iterator[tuple[int, bytes]]:
    """Each line of JSON Lines, element of an array or pretty-printed object, by its first line."""
    sample = _COMMENT.sub(b"", content.sample)
    one_a_line = _WHOLE_LINE_OBJECT.search(sample) or b"\n" not in sample.strip()
    if one_a_line and not _ARRAY_START.match(sample):
        return ((number, line) for number, line in content.lines() if not _COMMENT.match(line))
    return _elements(content)


def without_trailing_commas(record: bytes) -> bytes:
    """The record without the commas that people leave after a last item."""
    return _TRAILING_COMMA.sub(rb"\1", record)


def _elements(content: Content) -> Iterator[tuple[int, bytes]]:
    window = _Window(content.text())
    while True:
        window.skip(_BETWEEN_RECORDS)
        if not window.fill():
            return
        line = window.line
        record = window.take(_record_end(window.data, window.position))
        if len(record) <= MAX_RECORD_BYTES:
            yield line, content.to_utf8(line, record)
        else:
            content.refuse_unread(line, oversized())
            window.skip(_UP_TO_AN_OBJECT)


def _record_end(data: bytes, start: int) -> int:
    """Where the record ends: at its closing brace or, lacking one, where the next begins."""
    if not data.startswith(b"{", start):
        return _match_end(_NOT_AN_OBJECT, data, start)
    if flat := _FLAT_OBJECT.match(data, start):
        return flat.end()
    open_lists = [0]  # For each open object, the lists that are open directly within it.
    for token in _TOKEN.finditer(data, start + 1):
        if len(open_lists) + open_lists[-1] > _MAX_DEPTH:  # Walking back out would take seconds.
            boundary = _BETWEEN_OBJECTS.search(data, token.start())
            return boundary.end() if boundary else len(data)
        match token[0][:1]:
            case b"{" if not open_lists[-1]:
                return token.start()
            case b"{" | b":":
                open_lists.append(0)
            case b"[":
                open_lists[-1] += 1
            case b"]" if open_lists[-1]:
                open_lists[-1] -= 1
            case b"}":
                open_lists.pop()
                if not open_lists:
                    return token.end()
    return len(data)


def _match_end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start


class _Window:
    """A position in a stream, with more than the longest record in view ahead of it."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._exhausted = False
        self.data = b""
        self.position = 0
        self.line = 1

    def fill(self) -> bool:
        """Read on if the view has grown short. False at the end of the stream."""
        ahead = len(self.data) - self.position
        if ahead <= MAX_RECORD_BYTES and not self._exhausted:
            parts = [self.data[self.position :]]
            for chunk in self._chunks:
                parts.append(chunk)
                ahead += len(chunk)
                if ahead > 1.5 * MAX_RECORD_BYTES:
                    break
            else:
                self._exhausted = True
            self.data, self.position = b"".join(parts), 0
        return ahead > 0

    def take(self, end: int) -> bytes:
        taken = self.data[self.position : end]
        self.position = end
        self.line += taken.count(b"\n")
        return taken

    def skip(self, pattern: re.Pattern[bytes]) -> None:
        while self.fill():
            self.take(_match_end(pattern, self.data, self.position))
            if self.position < len(self.data):
                return
