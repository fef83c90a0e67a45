"""Kafka's own jars, from Maven Central."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.tools.local.cache import cached_folder

log = logging.getLogger(__name__)

KAFKA_VERSION = "4.2.0"
_JAR_LIST = Path(__file__).with_name("jars.txt")


def kafka_class_path() -> str:
    """The class path of a broker. The first call on a machine downloads it."""
    return str(cached_folder(f"kafka-{KAFKA_VERSION}", _download) / "*")


def _download(folder: Path) -> None:
    from jgo.maven import MavenContext  # Slow to import, and needed once in a machine's life.

    log.warning("Fetching Kafka %s (43 MB, only this once).", KAFKA_VERSION)
    logging.getLogger("jgo").setLevel(logging.CRITICAL)
    jars = [line for line in _JAR_LIST.read_text().splitlines() if not line.startswith("#")]
    # Not ~/.m2: jgo would later trust a file that an interrupted download left half written.
    with TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(4) as pool:
        maven = MavenContext(repo_cache=Path(scratch), timeout=60)

        def fetch(coordinates: str) -> Path:
            group, name, version = coordinates.split(":")
            return Path(maven.project(group, name).at_version(version).artifact().resolve())

        try:
            for jar in pool.map(fetch, jars):
                jar.rename(folder / jar.name)
        except Exception as error:  # jgo has no error type of its own.
            raise Failure(
                f"Could not download Kafka from Maven Central ({type(error).__name__}): "
                "check the network, and try again."
            ) from error
