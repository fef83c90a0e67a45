"""`python -m benchmarks.cold_start`: from the start of a lone worker to its first transitions."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from benchmarks import report
from benchmarks.command import COUNT, require_kcat, scratch_folder
from benchmarks.markers import Markers
from benchmarks.offsets import Offsets
from benchmarks.rig import Rig, Worker
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.ports import free_port
from fleetpulse.streams.tools.local.stack import WORKER_COMMAND

_SEED = """
import sys
from pathlib import Path
from benchmarks.veterans import Changelog, veterans
agents, now, partitions, folder, broker, topic = sys.argv[1:]
Changelog(veterans(int(agents), 1, int(now)), int(partitions), Path(folder)).produce(broker, topic)
"""


@click.command(context_settings={"show_default": True})
@click.argument("release", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--agents", type=COUNT, default=100_000, help="The size of the fleet.")
def main(release: Path, agents: int) -> None:
    """Start RELEASE and then today's worker, on one broker and the state that RELEASE stores.

    RELEASE is a checkout of commit 25a56e3, in which scripts/setup has been run.
    """
    require_kcat()
    programs = release.absolute() / ".venv" / "bin"
    with scratch_folder() as folder, LocalKafka(folder / "kafka") as kafka:
        settings = Settings(broker=kafka.address, port=free_port(), max_agents=2 * agents)
        ensure_topics(settings)
        where = folder, settings.broker, Topics(settings.prefix).agent_changelog
        arguments = map(str, (agents, now_ms(), settings.partitions, *where))
        subprocess.run([programs / "python", "-c", _SEED, *arguments], cwd=release, check=True)
        rig, theirs = Rig(settings, folder, 0), (str(programs / "fleetpulse"), "worker")
        starts = {
            "The release, with no tenants stored yet": theirs,
            "The release": theirs,
            "Today's worker, for the first time on that state": WORKER_COMMAND,
            "Today's worker": WORKER_COMMAND,
        }
        for number, (label, command) in enumerate(starts.items()):
            click.echo(f"{label}: {_seconds_to_score(rig, command, f'markers-{number}'):.1f} s")
        kafka.kill()
    click.echo(report.machine())


def _seconds_to_score(rig: Rig, command: Sequence[str], tenant: str) -> float:
    topics, start = Topics(rig.settings.prefix), time.monotonic()
    with (
        closing(Worker(rig.settings, rig.folder, command)) as worker,
        closing(Markers(rig, worker, tenant)) as markers,
        closing(Offsets(rig.settings, topics.group)) as offsets,
    ):
        worker.wait_ready()
        markers.send()
        markers.wait()
        seconds = time.monotonic() - start
        worker.wait_for(lambda: offsets.caught_up(topics.actions, topics.tenant_feed), "tenants")
        worker.stop()
    return seconds


if __name__ == "__main__":
    main()
