"""The problems and the summary of a reading, for standard error."""

import os
from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.ingest.files.tally import Problem, Tally
from fleetpulse.streams.ingest.formats import FORMATS
from fleetpulse.streams.reports.text import plain

MAX_PROBLEMS = 100
_MAX_NAMES = 3


def tally_lines(tally: Tally) -> Iterator[Text]:
    """Each problem, and then the summary."""
    yield from _problems("warning", "yellow", tally.warnings, len(tally.warnings))
    yield from _problems("refused", "red", tally.refusals, tally.refused.total())
    yield from _problems("unreadable", "red", tally.unreadable, len(tally.unreadable))
    for name, files in tally.without_actions.items():
        yield _without_actions(name, files, tally.files[name])
    for unread, files in tally.unread.items():
        passed = f"Passed over {counted(len(files), 'file')} of {unread.title}"
        if unread.advice:
            yield Text(f"{passed}, which is not read ({unread.advice}): {_some(files)}", "yellow")
        else:
            yield Text(f"{passed}.", "dim")
    if tally.turns:
        yield Text(f"Left out {counted(tally.turns.total(), 'turn')} ({_why(tally.turns)}).", "dim")
    if tally.skipped:
        files_text = counted(len(tally.skipped), "file")
        yield Text(f"Passed over {files_text} in no known format: {_some(tally.skipped)}", "dim")
    if tally.files or tally.topic:
        yield Text(_summary(tally))


def _problems(label: str, style: str, problems: Sequence[Problem], total: int) -> Iterator[Text]:
    for problem in problems[:MAX_PROBLEMS]:
        yield Text.assemble((f"{label}: ", style), plain(str(problem)))
    if total > MAX_PROBLEMS:
        yield Text.assemble((f"{label}: ", style), f"and {total - MAX_PROBLEMS:,} more")


def _without_actions(name: str, files: Sequence[str], out_of: int) -> Text:
    reader = FORMATS[name]
    if len(files) < out_of:  # Among others, such as an empty session, this is usual.
        return Text(f"{len(files):,} of {out_of:,} files gave no action: {_some(files)}", "dim")
    sentence = f"{_some(files)} read as {reader.title} but gave no action: {reader.why_no_actions}."
    return Text.assemble(("warning: ", "bold yellow"), sentence)


def _summary(tally: Tally) -> str:
    parts = [f"{tally.mapped:,} mapped"]
    if tally.ignored:
        parts.append(f"{tally.ignored.total():,} ignored ({_why(tally.ignored)})")
    if tally.pending:
        parts.append(f"{tally.pending:,} pending (no result yet)")
    if tally.cancelled:
        parts.append(f"{tally.cancelled:,} cancelled (by the user)")
    why = f" ({_why(tally.refused)})" if tally.refused else ""
    parts.append(f"{tally.refused.total():,} refused{why}")
    files = tally.topic or f"{counted(tally.files.total(), 'file')} ({_why(tally.files)})"
    return f"Read {counted(tally.read, 'record')} in {files}: {', '.join(parts)}."


def _why(counts: Mapping[str, int]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{reason}: {count:,}" for reason, count in counts.items())


def _some(files: Sequence[str]) -> str:
    more = f" and {len(files) - _MAX_NAMES:,} more" if len(files) > _MAX_NAMES else ""
    return plain(", ".join(map(_short_path, files[:_MAX_NAMES]))) + more


def _short_path(file: str) -> str:
    """Whole, since many files of one name lie in different folders."""
    for folder, short in ((os.getcwd(), ""), (os.path.expanduser("~"), "~/")):  # noqa: PTH109, PTH111
        if len(folder) > 1 and file.startswith(f"{folder}/"):
            return short + file[len(folder) + 1 :]
    return file
