"""`fleetpulse explain`: one agent's scores, taken apart."""

from difflib import get_close_matches

import click

from fleetpulse.scorers.core.words import listed
from fleetpulse.streams.cli.documents import not_found, prints_document
from fleetpulse.streams.reports.document import Section
from fleetpulse.streams.reports.explain.page import explanation
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_NEAR = 3


@click.command("explain")
@click.argument("agent")
@prints_document
def command(agent: str, snapshot: Snapshot) -> Section:
    """Show how an agent's scores were worked out.

    Reads FILE as `score` does. With none, asks a running worker.
    """
    names = sorted({name for tenant in snapshot.tenants.values() for name in tenant["agents"]})
    if agent not in names:
        raise not_found(snapshot, f"There is no agent {agent!r}{_hint(agent, names)}")
    return explanation(snapshot, agent)


def _hint(wanted: str, names: list[str]) -> str:
    wanted = wanted.casefold()
    by_folded = {name.casefold(): name for name in names}
    near = get_close_matches(wanted, by_folded, _MAX_NEAR)
    near += [name for name in by_folded if wanted in name]  # as in plugin:group:agent
    if offers := [by_folded[name] for name in dict.fromkeys(near)][:_MAX_NEAR]:
        return f"; did you mean {listed(offers, 'or')}?"
    return f", only {some(names)}." if names else ", nor any other yet."
