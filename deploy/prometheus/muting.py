"""The rules that find which troubles are muted, and the alerts' expressions that leave them out."""

from collections.abc import Iterator, Mapping
from itertools import product

from deploy.prometheus.text import AlertRule, record
from deploy.prometheus.troubles import Trouble
from fleetpulse.schemas.mutes import Scope
from fleetpulse.scorers.declaration import Alert
from fleetpulse.scorers.liveness import DORMANT, MASS_AGENTS, MASS_DORMANCY, MASS_SHARE

_ENDS = "fleetpulse:mute_end"
_OPEN = "fleetpulse:concern"
_MUTED = "fleetpulse:muted"
_SCOPE = ", ".join(Scope._fields)
_FROM_READY = "and on (instance) fleetpulse_worker_ready == 1"


def recorded(troubles: Mapping[Alert, Trouble]) -> Iterator[str]:
    yield (
        "# Each mute's end, from the workers that can reach Kafka, or else as it was last known.\n"
    ) + record(
        _ENDS,
        "(",
        f"  max by ({_SCOPE}) (fleetpulse_mute_end_timestamp_seconds {_FROM_READY})",
        f"  or {_ENDS} unless on () (fleetpulse_mutes {_FROM_READY})",
        ") > time()",
    )
    named = (
        f'label_replace({_lingering(each.series, alert)}, "concern", "{each.concern.name}", "", "")'
        for alert, each in troubles.items()
    )
    yield "# Every trouble, under the name that a mute knows it by.\n" + record(
        _OPEN, f"group by ({_SCOPE}) (", *(f"  {line}" for line in _any_of(named)), ")"
    )
    yield "# Those that a mute covers. A label that a mute lacks matches anything.\n" + record(
        _MUTED, *_any_of(_covered())
    )


def of_trouble(trouble: Trouble, troubles: Mapping[Alert, Trouble]) -> AlertRule:
    alert = trouble.alert

    def unless_muted(series: str, muted: str) -> list[str]:
        causes = _muted_causes(alert, troubles)
        return [
            series,
            f"unless on (tenant, agent) {muted}",
            *(f"unless on ({labels}) {cause}" for labels, cause in causes),
        ]

    muted = _muted(trouble.concern.name)
    lines = unless_muted(trouble.series, muted)
    if alert.keep_firing_minutes:
        lines += unless_muted(f"or {_lingering(trouble.series, alert)}", _lingering(muted, alert))
    return AlertRule(
        alert, trouble.concern.next_step, lines, tuple(trouble.concerns), trouble.label
    )


def mass_dormancy() -> tuple[list[str], AlertRule]:
    """Muted agents count as neither dormant nor armed, so switching some off pages nobody.

    A mute of the whole alert covers each dormant agent too, so it releases none of their alerts.
    """
    dormant, armed = (f"sum by (tenant) (fleetpulse:{n}_agents)" for n in ("dormant", "armed"))
    left, mass = "fleetpulse:unmuted_dormant_agents", "fleetpulse:unmuted_mass_dormancy"
    muted = _muted(DORMANT.name)
    records = [
        record(left, f"{dormant} - count by (tenant) ({muted})", f"or {dormant}"),
        record(
            mass,
            f"{left} >= {MASS_AGENTS}",
            f"and {left} >= {MASS_SHARE} * ({armed} - {dormant} + {left})",
        ),
    ]
    # Agents past max_exported_agents are counted, but have no series for a mute to cover.
    whole = f'agent="", concern=~"{DORMANT.name}|"'
    lines = [
        "(",
        f"  {mass}",
        f"  or {_lingering(mass, MASS_DORMANCY)}"
        f" unless on (tenant) {_lingering(muted, MASS_DORMANCY)}",
        ")",
        f"unless on (tenant) {_ENDS}{{{whole}}}",
        f'unless on () {_ENDS}{{tenant="", {whole}}}',
    ]
    step = "Check what they share: their host, the model's provider, a key, or the route to Kafka."
    return records, AlertRule(MASS_DORMANCY, step, lines, page_filter=DORMANT.name)


def _muted_causes(alert: Alert, troubles: Mapping[Alert, Trouble]) -> Iterator[tuple[str, str]]:
    """Alertmanager cannot inhibit by an alert that a mute has ended, so the rules do it instead."""
    if alert.inhibited_by and (cause := troubles.get(alert.inhibited_by)):
        yield cause.subject, _muted(cause.concern.name)
        for labels, series in _muted_causes(cause.alert, troubles):
            yield cause.subject, f"({cause.series} and on ({labels}) {series})"


def _covered() -> Iterator[str]:
    for given in product(*((label, None) for label in Scope._fields)):
        lacks = ", ".join(f'{label}=""' for label in Scope._fields if label not in given)
        mutes = f"{_ENDS}{{{lacks}}}" if lacks else _ENDS
        yield f"{_OPEN} and on ({', '.join(filter(None, given))}) {mutes}"


def _muted(concern: str) -> str:
    return f'{_MUTED}{{concern="{concern}"}}'


def _lingering(series: str, alert: Alert) -> str:
    """In place of `keep_firing_for`, which would keep an alert firing into its mute."""
    minutes = alert.keep_firing_minutes
    return f"last_over_time({series}[{minutes}m])" if minutes else series


def _any_of(terms: Iterator[str]) -> list[str]:
    return [f"{'or ' * bool(n)}{term}" for n, term in enumerate(terms)]
