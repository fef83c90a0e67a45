"""A worker's log: a few plain lines on standard error."""

import logging
import time

_LIBRARIES = ("faust", "mode", "aiokafka", "aiohttp.access", "asyncio")


def set_up_logging(level: str) -> None:
    """The libraries log thousands of lines a minute in an outage, so only `debug` shows theirs."""
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        datefmt="%Y-%m-%dT%H:%M:%SZ",
        level=logging.INFO if level == "debug" else level.upper(),
        force=True,
    )
    logging.getLogger("fleetpulse.worker").setLevel(level.upper())
    if level != "debug":
        quiet_libraries()


def quiet_libraries() -> None:
    # Faust's services log under the module of their class, which may be one of ours.
    for name in (*_LIBRARIES, "fleetpulse.streams.engine"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
