"""Watching processes that a test started."""

import sys

import psutil

FLEETPULSE = (sys.executable, "-m", "fleetpulse.streams")


def alive(process: psutil.Process) -> bool:
    """A zombie is dead: in a container, there may be nothing to reap orphans."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
