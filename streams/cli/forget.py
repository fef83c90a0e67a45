"""`fleetpulse forget`"""

import sys

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.cli.inputs import agent_name, tenant_name
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.reports.text import plain
from fleetpulse.streams.tools.forgetting import forget


@click.command("forget")
@click.option("--tenant", required=True, metavar="NAME", help="The tenant.")
@click.option("--agent", metavar="NAME", help="Only this agent. Without it, the whole tenant.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_settings("broker", "prefix")
def command(settings: Settings, tenant: str, agent: str | None, yes: bool) -> None:
    """Delete an agent's or a tenant's scores, series and history, for good.

    What was open is resolved. Stop its senders first, since a new action starts it anew. Its
    records stay in Kafka until retention and compaction remove them.
    """
    request = Forget(tenant_name(tenant), None if agent is None else agent_name(agent))
    subject = plain(str(request))
    if not yes:
        if not sys.stdin.isatty():
            raise UsageFailure(f"Forgetting {subject} cannot be undone: add --yes to go on.")
        everyone = " and all its agents" * (agent is None)
        if not click.confirm(f"Forget {subject}{everyone}, for good?", err=True):
            raise Failure("Nothing was forgotten.")
    done, forgotten = forget(settings, request)
    if not done:
        click.echo(f"Kafka has the request. A worker will forget {subject} when it gets there.")
    elif not forgotten:
        raise Failure(f"The workers do not know {subject}, so nothing was forgotten.")
    else:
        agents = f" and its {counted(len(forgotten - {None}), 'agent')}" * (agent is None)
        click.echo(f"Forgot {subject}{agents}.")
