"""Ports on loopback."""

import random
import socket

from fleetpulse.streams.errors import Failure

LOOPBACK = "127.0.0.1"

# Below the range that outgoing connections draw from, so that none of them takes a port between
# its being chosen and its being bound, or while its server restarts.
_RANGE = range(12_000, 32_000)
_random = random.SystemRandom()  # Seeded programs must not all choose the same ports.
_handed_out: set[int] = set()


def free_port() -> int:
    """A port that nothing listens on, and that this process has not been given before."""
    for port in _random.sample(_RANGE, 100):
        if port not in _handed_out and _bind_error(LOOPBACK, port) is None:
            _handed_out.add(port)
            return port
    raise Failure(f"Found no free port on {LOOPBACK}.")


def require_free(port: int, purpose: str, host: str = LOOPBACK) -> None:
    """Fail, before anything slow is started, if `purpose` could not listen on `port`."""
    if error := _bind_error(host, port):
        raise Failure(f"Cannot use port {port} for {purpose}: {error.lower()}.")


def _bind_error(host: str, port: int) -> str | None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            return error.strerror or str(error)
    return None
