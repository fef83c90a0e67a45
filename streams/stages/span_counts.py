"""How many spans each service has sent, and why some gave no action."""

from collections import Counter
from collections.abc import Iterable

from fleetpulse.streams.ingest.otel.ignored import Ignored
from fleetpulse.streams.ingest.otel.span import UNKNOWN_SERVICE, Span

MAX_SERVICES = 100
OTHER_SERVICES = "(others)"


class SpanCounts:
    def __init__(self) -> None:
        self.received: Counter[str] = Counter()
        """By service."""
        self.ignored: Counter[tuple[str, str]] = Counter()
        """By service and reason. Log records count too."""

    def receive(self, spans: Iterable[Span]) -> None:
        for span in spans:
            self.received[self._label(span.service)] += 1

    def ignore(self, ignored: Ignored) -> None:
        for (service, reason), count in ignored.items():
            self.ignored[self._label(service), reason] += count

    def ignored_for(self, reason: str) -> int:
        return sum(count for (_, why), count in self.ignored.items() if why == reason)

    def _label(self, service: str | None) -> str:
        service = service or UNKNOWN_SERVICE
        if service not in self.received and len(self.received) >= MAX_SERVICES:
            service = OTHER_SERVICES
        self.received.setdefault(service, 0)
        return service
