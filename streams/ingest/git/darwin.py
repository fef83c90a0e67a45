"""What the Darwin skill keeps in `.agents/`: a table of activity, and a journal for each agent."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.validation import action_from_mapping
from fleetpulse.streams.ingest.files.cells import MAX_TASK_CHARS, UNESCAPED_PIPE
from fleetpulse.streams.ingest.files.tally import Problem, Tally
from fleetpulse.streams.ingest.git.git import MAX_FILE_BYTES, Git
from fleetpulse.streams.ingest.outcomes import judge

_FOLDER = ".agents"
_TABLE = "project"
_NOT_JOURNALS = frozenset({_TABLE, "ecosystem", "readme", "agents"})
_DATE = r"(\d{4}-\d\d-\d\d)"
_ROW = re.compile(rf"\s*\|\s*{_DATE}\s*\|(.*)")
_ENTRY = re.compile(rf"(?:#+ |[-*] )[\s*\[]*{_DATE}")
_OUTCOMES = {
    "errored": re.compile(r"[^\w❌]*(❌|(fail(ed|ure)?|errored|aborted)\b|error\W*(:|$))", re.I),
    "blocked": re.compile(r"\W*blocked\b", re.I),
    "partial": re.compile(r"\W*(partial|incomplete)", re.I),
}


def read_pages(git: Git) -> dict[str, str]:
    """By name without `.md`. The working copy comes first: many never commit the folder."""
    rows = git.run("ls-tree", "-z", "--full-tree", git.head, f"{_FOLDER}/").split("\0")[:-1]
    listed = (row.partition("\t") for row in rows)
    blobs = {path: about.split()[2] for about, _, path in listed if about.startswith("100")}
    texts = git.texts(blobs.values()) if blobs else {}
    pages = {path.rpartition("/")[2]: texts.get(blob, "") for path, blob in blobs.items()}
    if git.work_tree and not (folder := git.work_tree / _FOLDER).is_symlink():
        for file in sorted(folder.glob("*.md")):
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= MAX_FILE_BYTES:
                name = os.fsencode(file.name).decode(errors="replace")
                pages[name] = file.read_text("utf-8-sig", errors="replace")
    return {name.removesuffix(".md"): text for name, text in pages.items() if name.endswith(".md")}


def darwin_actions(
    pages: dict[str, str], settings: Settings, tenant: str, tally: Tally
) -> Iterator[Action]:
    """A dispatch for each row, and a journal for each dated entry."""
    seen: Counter[str] = Counter()
    spelling: dict[str, str] = {}  # The table's `Builder` keeps its journal in `builder.md`.
    for page in sorted(pages, key=lambda page: (page.casefold() != _TABLE, page)):
        for number, line in _lines(pages[page]):
            try:
                fields = _row(line, settings) if page.casefold() == _TABLE else _entry(page, line)
                if not fields:
                    continue
                fields["agent"] = spelling.setdefault(fields["agent"].casefold(), fields["agent"])
                # By content and not by place, since new rows go on top as often as below.
                key = "|".join(fields.get(name, "") for name in ("kind", "time", "agent", "task"))
                seen[key] += 1
                digest = blake2b(f"{key}|{seen[key]}".encode(), digest_size=10).hexdigest()
                yield action_from_mapping({**fields, "id": f"darwin:{digest}"}, tenant=tenant)
            except Refused as refusal:
                tally.refuse(refusal.code, Problem(f"{_FOLDER}/{page}.md", number, refusal.reason))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Leaving out code blocks, where templates show sample rows."""
    fenced = False
    for number, line in enumerate(text.splitlines(), start=1):
        fenced ^= line.lstrip().startswith("```")
        if not fenced:
            yield number, line


def _row(line: str, settings: Settings) -> dict[str, str] | None:
    if not (row := _ROW.match(line)):
        return None
    cells = [cell.strip() for cell in UNESCAPED_PIPE.split(row[2].rstrip().removesuffix("|"))]
    if len(cells) < 4:
        raise Refused("missing_field", "a row needs a date, agent, action, scope and outcome")
    said = cells[-1]
    outcome = next((name for name, words in _OUTCOMES.items() if words.match(said)), None)
    return {
        "kind": "dispatch",
        "time": f"{row[1]}T00:00:00Z",
        "agent": cells[0].strip("*` "),
        "task": cells[1][:MAX_TASK_CHARS],
        "outcome": outcome or (judge(said, settings).outcome if said else "clean"),
    }


def _entry(page: str, line: str) -> dict[str, str] | None:
    if page.casefold() in _NOT_JOURNALS or not (entry := _ENTRY.match(line)):
        return None
    return {"kind": "journal", "time": f"{entry[1]}T00:00:00Z", "agent": page}
