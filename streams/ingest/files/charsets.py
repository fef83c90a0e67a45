"""The encoding of text, found by charset-normalizer among the documented ones."""

import math
import re

from charset_normalizer import CharsetMatch, from_bytes

NARROW = ["utf_8", "cp1252", "latin_1"]
"""In order of preference. Any bytes are Latin-1, so there is always a match."""
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_CONTROLS = bytes(range(32))

# The library accepts no broken character, so it is shown only a byte-order mark if there is one,
# and otherwise a start that ends between two characters in each of those encodings.
_SAMPLE = re.compile(
    rb"\xff\xfe(?:\0\0)?|(?:\0\0)?\xfe\xff|\xef\xbb\xbf|(?:.{4})*..[\0-\x7f]{2}|.*", re.DOTALL
)


def file_encoding(head: bytes) -> str:
    return decode(_SAMPLE.findall(head[:1024])[0], NARROW + _WIDE).encoding


def decode(data: bytes, encodings: list[str] = NARROW) -> CharsetMatch:
    """The library ranks its matches as prose, and takes some valid UTF-8 for UTF-16.

    Logs and tables are mostly ASCII, so the match with the most of that is the right one.
    """
    matches = from_bytes(
        data,
        steps=1,
        chunk_size=16,
        threshold=math.inf,
        cp_isolation=encodings,
        preemptive_behaviour=False,
    )
    # It files matches with equal hashes under one, and UTF-16 can hash as its own bytes do.
    found = [each for match in matches for each in (match, *match.submatch)]
    return max(found, key=lambda each: (_ascii_share(str(each)), -encodings.index(each.encoding)))


def _ascii_share(text: str) -> float:
    return len(text.encode("ascii", "ignore").translate(None, _CONTROLS)) / (len(text) or 1)
