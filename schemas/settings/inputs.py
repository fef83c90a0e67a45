"""Settings of the readers."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    # Regular expressions that classify an agent's result, tried before the built-in rules.
    clean_patterns: tuple[str, ...] = ()
    errored_patterns: tuple[str, ...] = ()
    blocked_patterns: tuple[str, ...] = ()
    partial_patterns: tuple[str, ...] = ()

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
