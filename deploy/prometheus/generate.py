"""The alert rules, made from the models' concerns.

`python -m deploy.prometheus.generate` writes rules.yml, and the runbooks that its alerts link to.
It reads `FLEETPULSE_*` and `./fleetpulse.toml` as a worker does, so the rules get the thresholds
that the workers have.
"""

import os
import textwrap
from collections import defaultdict
from pathlib import Path

from deploy.prometheus import monitor, muting, runbooks, troubles
from deploy.prometheus.text import alerting
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_settings
from fleetpulse.scorers.liveness import DORMANT

RULES = Path(__file__).with_name("rules.yml")
RUNBOOKS = Path(__file__).parents[2] / "docs" / "runbooks.md"
RUNBOOKS_PAGE = Path(__file__).with_name("assets") / "runbooks.html"

_HEADER = """\
# Alerts for fleetpulse. What to do about each is in docs/runbooks.md.
# Written by `python -m deploy.prometheus.generate`.
#
# First come the troubles, then the mutes, then the alerts. They are one group, which is evaluated
# in order, so a mute ends an alert and those that it inhibits at the same moment.
#
# A trouble is a recorded series that exists while it lasts, muted or not. Each has three parts:
#
#   max by (tenant, agent) (…)  the trouble, as scraped now, and as one series on any worker;
#   or itself unless on (…) …   or what was last recorded, unless a worker says otherwise,
#   unless on () count(…) == …  or every partition is scraped and the subject is in none of them.
#
# So a failed scrape, a moving partition and an outage of any length leave an alert as it was,
# while a recovery or a retirement ends it at once. The last part is not a rule of its own, since a
# scrape could land between that rule and its reader.
#
# An alert is its trouble, unless that is muted, or a muted trouble would have inhibited it. One
# that lingers uses last_over_time, since keep_firing_for would keep it firing into a mute.
groups:
  - name: fleetpulse
    rules:
"""


def rules(settings: Settings) -> str:
    declared = troubles.declared()
    dormancy = next(each.section for each in declared.values() if each.concern is DORMANT)
    mass_records, mass_alert = muting.mass_dormancy()

    sections: dict[str, list[str]] = defaultdict(list)
    for each in declared.values():
        sections[f"Troubles: {each.section}"].append(each.recorded(settings))
    sections[f"Troubles: {dormancy}"] += troubles.agent_counts()
    sections["Mutes"] += (*muting.recorded(declared), *mass_records)
    for each in declared.values():
        rule = muting.of_trouble(each, declared)
        sections[f"Alerts: {each.section}"].append(alerting(rule, settings))
    sections[f"Alerts: {dormancy}"].append(alerting(mass_alert, settings))
    sections["Alerts: monitor"] += (alerting(rule, settings) for rule in monitor.RULES)

    parts = ("\n".join([f"# --- {title} ---\n", *each]) for title, each in sections.items())
    return _HEADER + textwrap.indent("\n".join(parts), " " * 6)


if __name__ == "__main__":
    RULES.write_text(rules(load_settings({}, os.environ, None)), "utf-8")
    if RUNBOOKS.exists():  # A copy of deploy/ alone keeps the page that it came with.
        RUNBOOKS_PAGE.write_text(runbooks.page(RUNBOOKS.read_text("utf-8")), "utf-8")
