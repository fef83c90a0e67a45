"""Spans that came together, put in the order in which they ended."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from fleetpulse.streams.ingest.otel.span import Span
from fleetpulse.streams.ingest.otel.trace import MAX_DEPTH

_RANKS = {"start": 0, "other": 2, "run": 3}  # at one instant; steps are 1


def by_trace(spans: Iterable[Span]) -> dict[bytes, list[Span]]:
    """Each span once, and a run after all that is part of it."""
    traces: defaultdict[bytes, dict[bytes, Span]] = defaultdict(dict)
    for span in spans:
        if span.naming != "stand_in" or span.span_id not in traces[span.trace_id]:
            traces[span.trace_id][span.span_id] = span
    return {
        trace_id: sorted((_within_its_run(span, found) for span in found.values()), key=_order)
        for trace_id, found in traces.items()
    }


def _order(span: Span) -> tuple[int, int, int, bytes]:
    return span.end_ns, _RANKS.get(span.role, 1), -span.start_ns, span.span_id


def _within_its_run(span: Span, spans: Mapping[bytes, Span]) -> Span:
    """A coarse clock can end a span a little after its run."""
    above = span
    for _ in range(MAX_DEPTH):
        if above.role == "run" or above.parent_id not in spans:
            break
        above = spans[above.parent_id]
    if above.role == "run" and span.start_ns < above.end_ns < span.end_ns:
        return replace(span, end_ns=above.end_ns)
    return span
