"""What the recording of a release and its upgrade test have in common."""

import re
import subprocess
from hashlib import blake2b
from pathlib import Path

from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.waiting import wait_for

FIXTURES = Path(__file__).parents[1] / "fixtures"
LOGS = b"<logs>"
"""Stands for the followed folder in a fixture."""


def moved(value, old, new):
    """Decoded MessagePack, with one folder in place of another."""
    if isinstance(value, dict):
        return {moved(key, old, new): moved(each, old, new) for key, each in value.items()}
    if isinstance(value, list):
        return [moved(each, old, new) for each in value]
    return value.replace(old, new) if isinstance(value, bytes) else value


def positions_folder(data, settings):
    """Where the released `send --follow` keeps its positions for this destination."""
    destination = f"{settings.broker}\0{settings.prefix}\0default".encode()
    return data / "follow" / blake2b(destination, digest_size=8).hexdigest()


def follow(fleetpulse, cluster, logs, data):
    """Run `send --follow` until it has saved new positions, and return how many actions it sent."""

    def saved():
        return [file.read_bytes() for file in data.rglob("*.msgpack")]

    before, environment = saved(), worker_environment(cluster.settings)
    command = [*fleetpulse, "send", logs, "--follow", "--data-dir", data]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: saved() != before, 60, "new positions")
        finally:
            process.terminate()
        return int(re.search(r"Sent ([\d,]+) action", process.stderr.read())[1].replace(",", ""))
