"""Why a span or a log record gives no action."""

from collections import Counter

REASONS = {
    "no_agent": "no agent's run or step",
    "unowned": "a step of no run",
    "repeated": "seen before",
    "traced_twice": "a second span of one run",
    "no_room": "too many steps of one trace wait for their run",
    "forgotten": "a waiting step of an agent that was forgotten",
    "no_evaluation": "a log record that is no evaluation",
    "unwanted_evaluation": "an evaluation that otel_evaluations does not name, or with no verdict",
}

Ignored = Counter[tuple[str | None, str]]
"""By service and reason."""
