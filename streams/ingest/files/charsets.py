"""The encoding of text, found by charset-normalizer among the documented ones."""

import math
import re

from charset_normalizer import CharsetMatch, from_bytes

NARROW = ["utf_8", "cp1252", "latin_1"]
"""In order of preference. Any bytes are Latin-1, so there is always a match."""
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]

# Up to 1 KiB that ends between two characters in each of those encodings.
_WHOLE_CHARACTERS = re.compile(rb"(?:.{4}){0,255}..[\0-\x7f]{2}|.{0,1024}", re.DOTALL)


def file_encoding(head: bytes) -> str:
    return decode(_WHOLE_CHARACTERS.findall(head[:1024])[0], NARROW + _WIDE).encoding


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
    return max(matches, key=lambda each: (_ascii_share(str(each)), -encodings.index(each.encoding)))


def _ascii_share(text: str) -> float:
    return (len(text.encode("ascii", "ignore")) - text.count("\0")) / (len(text) or 1)
