"""A log record that holds an evaluation, as a span below the one that it judges."""

from xxhash import xxh3_64_digest, xxh3_128_digest

from fleetpulse.streams.ingest.otel.raw import Attributes, RawLog, RawSpan

_KEPT = ("gen_ai.evaluation.", "gen_ai.agent.", "agent.", "fleetpulse.", "gen_ai.response.id")


def as_span(record: RawLog, also_kept: tuple[str, ...]) -> RawSpan | None:
    """None for any other record. A record has no id, so its content gives one."""
    if "gen_ai.evaluation.name" not in record.attributes:
        return None
    kept = (*_KEPT, *also_kept)
    attributes: Attributes = {k: v for k, v in record.attributes.items() if k.startswith(kept)}
    identity = repr((record.time_ns, record.span_id, sorted(attributes.items()))).encode()
    return RawSpan(
        trace_id=record.trace_id if any(record.trace_id) else xxh3_128_digest(identity),
        span_id=xxh3_64_digest(identity),
        parent_id=record.span_id,
        name="",
        start_ns=record.time_ns,
        end_ns=record.time_ns,
        failed=False,
        status_message="",
        attributes=attributes,
        events=[],
        scope="",
        resource=record.resource,
        link=None,
    )
