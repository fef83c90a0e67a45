"""`fleetpulse mute`"""

import json

import click

from fleetpulse.schemas.mutes import Mute
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import parse_duration
from fleetpulse.scorers.core.words import moment
from fleetpulse.scorers.muting import new_mute, scope_of
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.kafka.mutes import read_mutes, write_mute
from fleetpulse.streams.reports.text import plain

_DEFAULT_LENGTH = "1h"


@click.command("mute")
@click.option("--agent", metavar="NAME", help="Without --tenant, every agent of this name.")
@click.option("--tenant", metavar="NAME", help="Without --agent, the tenant and all its agents.")
@click.option("--concern", metavar="NAME", help="Only this one, such as agent.dormant.")
@click.option(
    "--for", "length", metavar="TIME", help=f"Such as 30m, 2h or 7d.  [default: {_DEFAULT_LENGTH}]"
)
@click.option("--note", metavar="TEXT", help="Why, for whoever sees it on the page.")
@click.option("--end", is_flag=True, help="End the mute that was set with the same names.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@with_settings("broker", "prefix")
def command(
    settings: Settings,
    agent: str | None,
    tenant: str | None,
    concern: str | None,
    length: str | None,
    note: str | None,
    end: bool,
    as_json: bool,
) -> None:
    """Quiet the notifications and alerts of an agent, a tenant or a concern, for a time.

    With none of the three, it lists the mutes. Scores and transitions go on as before.
    """
    if (agent, tenant, concern, length, note) == (None,) * 5 and not end:
        _list(read_mutes(settings).active(now_ms()), as_json)
        return
    if end and (length or note):
        raise UsageFailure("--end takes neither --for nor --note.")
    try:
        scope = scope_of(tenant, agent, concern)
        seconds = parse_duration(_DEFAULT_LENGTH if length is None else length)
        held = read_mutes(settings)
        mute = None if end else new_mute(scope, seconds, note or "", now_ms(), held)
    except ValueError as error:
        raise UsageFailure(f"That is no mute: {error}.") from None
    if end and not held.of(scope, now_ms()):
        raise Failure(f"There is no mute of {scope}; `fleetpulse mute` lists them.")
    write_mute(settings, scope, mute)
    if mute:
        _list([mute], as_json)
    else:
        click.echo(plain(f"Ended the mute of {scope}."), err=as_json)


def _list(mutes: list[Mute], as_json: bool) -> None:
    if not mutes:
        click.echo("Nothing is muted.", err=True)
    for mute in mutes:
        line = f"Muted until {moment(mute.until)}: {mute.scope}"
        line += f" ({mute.note})" if mute.note else ""
        click.echo(json.dumps(mute.card()) if as_json else plain(line))
