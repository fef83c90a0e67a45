"""The recorded series: one for each alert, which exists only during its trouble, muted or not."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from deploy.prometheus.text import record
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.catalog import MODELS, Level
from fleetpulse.scorers.declaration import MARGIN, Alert, Concern, Threshold

_UNLESS_ALL_SCRAPED = (
    "unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds))"
    " == max(fleetpulse_partitions)"
)


@dataclass(frozen=True)
class Trouble:
    """One alert may serve an agent's concern and a tenant's, which then have one name."""

    section: str
    alert: Alert
    concerns: dict[Level, Concern[Any, Any]]

    @property
    def concern(self) -> Concern[Any, Any]:
        return next(iter(self.concerns.values()))

    @property
    def subject(self) -> str:
        return "tenant, agent" if "agent" in self.concerns else "tenant"

    @property
    def label(self) -> str | None:
        """What tells one subject's alerts apart, such as `tool`."""
        first = self.concern.when[0]
        return first.gauge.label if first.only is None else None

    @property
    def series(self) -> str:
        name = self.alert.name.removeprefix("Fleetpulse")
        return f"fleetpulse:{self.alert.record or re.sub(r'(?<=.)(?=[A-Z])', '_', name).lower()}"

    def recorded(self, settings: ScoringSettings) -> str:
        by = ", ".join(filter(None, (self.subject, self.label)))
        levels = self.concerns.items()
        crossed = [_crossed(level, self.alert, each.when, settings) for level, each in levels]
        # Any series that the trouble is judged by shows that a worker has the subject.
        read = dict.fromkeys(
            f"fleetpulse_{level}_{threshold.gauge.name}"
            for level, each in levels
            for threshold in each.when
        )
        return record(
            self.series,
            f"max by ({by}) (",
            *(f"  {'or ' * bool(n)}{each}" for n, each in enumerate(crossed)),
            ")",
            f"or {self.series} unless on ({by}) ({' or '.join(read)})",
            _UNLESS_ALL_SCRAPED,
        )


def declared() -> dict[Alert, Trouble]:
    raisers: dict[tuple[str, Alert], dict[Level, Concern[Any, Any]]] = defaultdict(dict)
    for level, model in MODELS:
        for concern in model.concerns:
            if concern.alert:
                raisers[model.rule_group or model.key, concern.alert][level] = concern
    return {alert: Trouble(section, alert, each) for (section, alert), each in raisers.items()}


def agent_counts() -> Iterator[str]:
    # By partition, so that none is counted twice as it moves, nor missed while it is not scraped.
    for name in ("armed_agents", "dormant_agents"):
        scraped = f"max by (tenant, partition) (fleetpulse_partition_{name})"
        yield record(f"fleetpulse:{name}", scraped, f"or fleetpulse:{name}", _UNLESS_ALL_SCRAPED)


def _crossed(
    level: Level, alert: Alert, when: Sequence[Threshold[Any]], settings: ScoringSettings
) -> str:
    terms = [f"fleetpulse_{level}_{alert.value.name}"] if alert.value else []
    thresholds = (*when, *alert.once)
    for each in thresholds:
        only = f'{{{each.gauge.label}="{each.only}"}}' if each.only else ""
        margin = {">": f" + {MARGIN}", "<": f" - {MARGIN}"}.get(each.comparison, "")
        series, limit = (
            f"fleetpulse_{level}_{each.gauge.name}{only}",
            f"{each.value(settings):.15g}",
        )
        if isinstance(each.limit, str):
            own = f'fleetpulse_override{{setting="{each.limit}"}}'
            limit = f"ignoring (setting) ({own} or ignoring (setting) {series} * 0 + {limit})"
        terms.append(f"{series} {each.comparison} {limit}{margin}")
    labels = ", ".join(sorted({label for each in thresholds if (label := each.gauge.label)}))
    return (f" and ignoring ({labels}) " if labels else " and ").join(terms)
