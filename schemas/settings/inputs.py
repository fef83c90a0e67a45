"""Settings of the readers."""

import re
from dataclasses import dataclass
from typing import Literal

from fleetpulse.schemas.actions import Name
from fleetpulse.schemas.settings.limits import Count


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    # Regular expressions that classify an agent's result, tried before the built-in rules.
    clean_patterns: tuple[str, ...] = ()
    errored_patterns: tuple[str, ...] = ()
    blocked_patterns: tuple[str, ...] = ()
    partial_patterns: tuple[str, ...] = ()

    # A coding agent's turns are runs of PROGRAM@PROJECT, or of this name, or are left out.
    transcript_agent: Name | None = None
    sub_agents_only: bool = False

    # How to read 03/04/2026 and 1,234. If unset, each is inferred from the file.
    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None

    # What one gzip file may unpack to. Logs reach a ratio of 5 to 50, and bombs 1,000.
    max_gzip_ratio: Count = 300
    max_gzip_mib: Count = 16 * 1024

    def check_inputs(self) -> None:
        """Raise ValueError for a pattern that is broken, or that every result would match."""
        for name in ("clean_patterns", "errored_patterns", "blocked_patterns", "partial_patterns"):
            for pattern in getattr(self, name):
                try:
                    matches_anything = re.search(pattern, "") is not None
                except (re.error, OverflowError, RecursionError) as error:
                    raise ValueError(
                        f"{name} holds {pattern!r}, which is no regular expression ({error})"
                    ) from None
                if matches_anything:
                    raise ValueError(f"{name} holds {pattern!r}, which matches empty text")
