"""Finds agents by a name that was typed, or pasted from a chat, a log or the page itself."""

import re
import unicodedata

from fleetpulse.streams.engine.slices import in_chunks
from fleetpulse.streams.serve.readmodel.rows import Row

# Soft hyphens, zero-width characters, and the marks and isolates that set a text's direction.
_INVISIBLE = re.compile("[\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


async def matching(rows: list[Row], text: str) -> list[Row]:
    """Those whose `tenant/agent` holds the text."""
    if not (text := _folded(text)):
        return rows
    return [
        row
        async for some in in_chunks(rows)
        for row in some
        if text in _folded(f"{row.tenant}/{row.agent}")
    ]


def _folded(text: str) -> str:
    if text.isascii():
        text = text.lower()
    else:
        decomposed = unicodedata.normalize("NFKD", _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFKC", decomposed.casefold())
    return " ".join(text.split()).replace(" /", "/").replace("/ ", "/")
