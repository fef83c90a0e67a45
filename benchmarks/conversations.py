"""Read real conversations' tool calls: a JSON list of `[tool, failed, signature]` on each line."""

import json
from pathlib import Path
from typing import NamedTuple


class Call(NamedTuple):
    tool: str
    failed: bool
    signature: str


def load(path: Path) -> list[list[Call]]:
    """The conversations in the file's order, each with its calls in theirs."""
    with path.open(encoding="utf-8") as lines:
        return [
            [Call(tool, bool(failed), signature) for tool, failed, signature in json.loads(line)]
            for line in lines
            if line.strip()
        ]
