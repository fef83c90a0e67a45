"""A commit, and what kind of work it is."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from fleetpulse.streams.ingest.git.roles import roles_of

Kind = Literal["feature", "fix", "refactor", "test", "docs", "dependencies", "other"]

_BOT = re.compile(
    r"\[bot\]|^(dependabot|renovate|greenkeeper|snyk|github-actions|semantic-release)\b"
    r"|[ _-]bot\b",
    re.IGNORECASE,
)
_CHORE_BOT = re.compile(
    r"dependa|renovate|greenkeeper|snyk|pyup|pre-commit|actions|release|imgbot|weblate|crowdin",
    re.IGNORECASE,
)
# The first row that fits decides, so a convention's prefix beats a word further on.
_WORDS: tuple[tuple[Kind, str], ...] = (
    ("dependencies", r"^\w+\(deps[\w-]*\)|^bump \S+ from|\b(update|upgrade|bump)\w* dep(s|enden)"),
    ("feature", r"^feat(ure)?[(!:]"),
    ("fix", r"^(hot|bug)?fix"),
    ("refactor", r"^(refactor|perf|style)[(!:]"),
    ("test", r"^tests?[(!:]"),
    ("docs", r"^docs?[(!:]"),
    ("other", r"^(chore|ci|build)[(!:]|^(release|version|bump version|v?\d+\.\d+)\b"),
    ("feature", r"^(\S+: )?(add|implement|introduce|create|support|allow|enable|new)(s|d|ed)?\b"),
    ("fix", r"\b((hot|bug)?fix(es|ed|ing)?|bugs?|crash(es)?|regression|typos?|broken)\b"),
    ("fix", r"^(\S+: )?(correct|repair|resolve|prevent|avoid|handle|revert|patch|stop|don't)"),
    ("refactor", r"\b(refactor|clean ?up|simplif|renam|tidy|restructur|extract|reformat)"),
    ("feature", r"\b(add(s|ed)?|implement\w*|introduc\w+|features?)\b"),
)
_BY_WORDS = [(kind, re.compile(source, re.IGNORECASE)) for kind, source in _WORDS]
_BY_PATHS: tuple[Kind, ...] = ("test", "docs", "dependencies")


@dataclass
class Commit:
    id: str
    parents: list[str]
    time: int
    name: str
    email: str
    subject: str
    touched: list[str] = field(default_factory=list)
    """Like `added`, filled in only for commits that some check looks at closely."""
    added: list[str] = field(default_factory=list)
    """Not counting files that only moved."""

    @property
    def merge(self) -> bool:
        return len(self.parents) > 1

    @cached_property
    def routine(self) -> bool:
        """Whether it is a bot's chore, which shows no activity. An agent's features do count."""
        if not _BOT.search(self.name):
            return False
        return bool(_CHORE_BOT.search(self.name)) or self.kind not in ("feature", "fix", "refactor")

    @cached_property
    def roles(self) -> frozenset[str]:
        return frozenset().union(*map(roles_of, self.touched))

    @cached_property
    def kind(self) -> Kind:
        """By its paths if they are all of one sort, else by its words, else by what it adds."""
        roles = [roles_of(path) for path in self.touched]
        for kind in _BY_PATHS:
            if roles and all(kind in each for each in roles):
                return kind
        for kind, words in _BY_WORDS:
            if words.search(self.subject):
                return kind
        return "feature" if any(not roles_of(path) for path in self.added) else "other"
