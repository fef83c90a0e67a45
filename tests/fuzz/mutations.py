"""Ways to damage a valid input: blindly, and keeping its syntax so that it gets further in."""

import re
from collections.abc import Sequence
from random import Random

_BYTES = (
    *(bytes([byte]) for byte in b'\x00\x01\x02\x7f\x80\xff\n\r\t "\\,;|{}[]:-.e'),
    b"\xff" * 9 + b"\x01",  # the extremes of a varint
    b"\xfe" + b"\xff" * 8 + b"\x01",
    b"\xfe\xff\xff\xff\x0f",
    b"\x00" * 6 + b"\xf8\x7f",  # NaN and infinity as doubles
    b"\x00" * 6 + b"\xf0\x7f",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\xed\xa0\x80",
    *(char.encode() for char in "🤖²٣İ\u2028\u0085\u0301"),
)
_VALUES = (
    *b"null true false 0 -1 -0.0 0.5 5e-324 1e100 1e308 1e999 NaN -Infinity [] {} [[]]".split(),
    *b'[null] [1] [{}] {"a":{}} "" "0" "nan" "1e999" "\\ud800" "\\u0000" "\\u00b2"'.split(),
    *(b"%d" % n for n in (2**31, 2**63 - 1, 2**63, 2**64, -(2**63) - 1, 10**400)),
    b'" "',
    b"9" * 5000,
    b'"' + b"9" * 5000 + b'"',
    b'"' + b"x" * 201 + b'"',
    b"[" * 2000 + b"]" * 2000,
    b'"0001-01-01T00:00:00+23:59"',
    b'"1970-01-01T00:00:00Z"',
    b'"9999-12-31T23:59:60-23:59"',
    b'"2026-02-30 24:00"',
)
_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+"|[\w.+-]++')
_VALUE = re.compile(rb'(?<=:) ?(?:"(?:[^"\\]|\\.)*+"|[\w.+-]++|\[[^][]*+\]|\{[^{}]*+\})')


def mutate(rng: Random, samples: Sequence[bytes]) -> bytes:
    data = rng.choice(samples)
    for _ in range(rng.choice((1, 1, 1, 2, 3, 6))):
        data = _once(rng, data, rng.choice(samples))[: 2**17]
    return data


def _once(rng: Random, data: bytes, other: bytes) -> bytes:
    start = rng.randint(0, len(data))
    end = min(len(data), start + rng.choice((0, 1, 1, 2, 8, 64)))
    way = rng.randrange(12)
    if way >= 7 and (token := (_VALUE if way >= 9 else _TOKEN).search(data, start)):
        start, end = token.span()
        borrowed = _TOKEN.search(other, rng.randint(0, len(other)))
        new = borrowed[0] if borrowed and rng.random() < 0.3 else rng.choice(_VALUES)
        new = new.strip(b'"') if way == 7 else new
    elif way == 0:
        return data[:start]
    elif way == 1:
        new = b""
    elif way == 2:
        new = data[start:end] * rng.choice((2, 3, 300))
    elif way == 3:
        new = other[(at := rng.randint(0, len(other))) : at + rng.randint(1, 200)]
    elif way == 4:
        new = rng.choice(_BYTES)
    else:
        end = min(len(data), start + 1)
        new = bytes(byte ^ 1 << rng.randrange(8) for byte in data[start:end])
    return data[:start] + new + data[end:]
