"""Whether the spans that the worker has read gave actions."""

from http.client import HTTPException

import msgspec

from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.ingest.otel.ignored import REASONS
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.tools.doctor.check import TIMEOUT_SECONDS, Check
from fleetpulse.streams.tools.http_client import get

_MAX_ANSWER_BYTES = 1024 * 1024
_ADVICE = {
    "no_agent": "If it runs agents, add its SDK's lines from docs/sources.md.",
    "unowned": "Trace the agent itself, and not only its model and tool calls.",
    "no_room": "Raise otel_max_spans.",
    "unwanted_evaluation": "Name the evaluations that count in otel_evaluations.",
}


class _Service(msgspec.Struct):
    service: str
    spans: int
    without_action: dict[str, int]

    @property
    def trouble(self) -> str | None:
        """Most services have some spans that are no agent's."""
        counts = self.without_action
        idle = sum(counts.get(why, 0) for why in ("no_agent", "unowned", "repeated"))
        if self.spans and idle >= self.spans:
            return "unowned" if counts.get("unowned") else "no_agent"
        return next((why for why in ("no_room", "unwanted_evaluation") if counts.get(why)), None)

    def __str__(self) -> str:
        counts = self.without_action.items()
        return (
            f"{self.service} ({'; '.join(f'{REASONS.get(why, why)}: {n:,}' for why, n in counts)})"
        )


class _Answer(msgspec.Struct):
    services: list[_Service]


def check_spans(url: str, token: str | None) -> Check:
    try:
        answer = get(url, "/v1/spans", TIMEOUT_SECONDS, token, _MAX_ANSWER_BYTES)
        services = msgspec.json.decode(answer.body, type=_Answer).services
    except (OSError, ValueError, HTTPException, RecursionError):
        return Check("spans", "skipped", "Needs a worker that answers.")
    found = f"This worker has read {counted(sum(each.spans for each in services), 'span')}."
    listed = sorted((s for s in services if s.without_action), key=lambda s: not s.trouble)
    if listed:
        found += f" Some gave no action: {some(list(map(str, listed)))}."
    if listed and (trouble := listed[0].trouble):
        return Check("spans", "warning", found, _ADVICE[trouble])
    return Check("spans", "ok", found)
