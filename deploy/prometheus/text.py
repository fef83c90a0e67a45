"""One rule as YAML, laid out for a person to read."""

from collections.abc import Sequence
from typing import NamedTuple

from deploy.page import page_url
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.catalog import Level
from fleetpulse.scorers.declaration import Alert

_TENANT = "{{ $labels.tenant }}"
_WHO: dict[tuple[Level, ...], str] = {
    ("agent",): "{{ $labels.agent }} in " + _TENANT,
    ("tenant",): "The fleet of " + _TENANT,
    ("agent", "tenant"): "{{ with $labels.agent }}{{ . }} in{{ else }}The fleet of{{ end }} "
    + _TENANT,
}
_VALUES = {
    "value": '{{ $value | printf "%.2f" }}',
    "count": "{{ $value }}",
    "percent": "{{ $value | humanizePercentage }}",
    "duration": "{{ $value | humanizeDuration }}",
}

# Each base is an external label, so that an operator can set it without generating the rules.
_RUNBOOKS = (
    '{{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}'
)
_PAGE = '{{{{ or $externalLabels.fleetpulse_page_url "{}" }}}}'
_PLACE = (
    "{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}"
    "{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}"
)


class _OwnSettings:
    """Each setting as a template, which shows a subject's override if it has one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __getattr__(self, name: str) -> str:
        query = f"fleetpulse_override{{setting='{name}',tenant=%q,agent=%q}}"
        found = f'printf "{query}" $labels.tenant $labels.agent | query'
        default = getattr(self._settings, name)
        return (
            f"{{{{ with {found} }}}}{{{{ first . | value }}}}{{{{ else }}}}{default}{{{{ end }}}}"
        )


class AlertRule(NamedTuple):
    alert: Alert
    next_step: str
    expression: Sequence[str]
    levels: tuple[Level, ...] = ("tenant",)
    label: str | None = None
    page_filter: str | None = None
    """The concern whose agents the page is to list."""


def record(name: str, *lines: str) -> str:
    return f"- record: {name}\n{_expression(lines)}"


def alerting(rule: AlertRule, settings: Settings) -> str:
    alert = rule.alert
    names = {
        "tenant": _TENANT,
        "who": _WHO[rule.levels],
        "label": f"{{{{ $labels.{rule.label} }}}}",
    }
    place = _PLACE + (f"&concern={rule.page_filter}" if rule.page_filter else "")
    annotations = {
        "summary": alert.summary,
        "description": alert.description.format(s=_OwnSettings(settings), **_VALUES, **names),
        "next_step": rule.next_step,
        "runbook_url": f"{_RUNBOOKS}#{alert.name.lower()}",
        "page_url": _PAGE.format(page_url(settings)) + place,
    }
    return (
        f"- alert: {alert.name}\n{_expression(rule.expression)}"
        + (f"  for: {alert.for_minutes}m\n" if alert.for_minutes else "")
        + f"  labels:\n    severity: {alert.severity}\n  annotations:\n"
        + "".join(f"    {name}: >-\n      {text}\n" for name, text in annotations.items())
    )


def _expression(lines: Sequence[str]) -> str:
    if len(lines) == 1:
        return f"  expr: {lines[0]}\n"
    return "  expr: |\n" + "".join(f"    {line}\n" for line in lines)
