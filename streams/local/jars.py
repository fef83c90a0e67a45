"""Kafka's own jars, from Maven Central."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.local.cache import cached_folder

log = logging.getLogger(__name__)

KAFKA_VERSION = "4.2.0"
_ARTIFACTS = f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}+org.slf4j:slf4j-simple:1.7.36"


def kafka_class_path() -> str:
    """The class path of a broker. The first call on a machine downloads it."""
    return str(cached_folder(f"kafka-{KAFKA_VERSION}", _download) / "*")


def _download(folder: Path) -> None:
    # jgo is slow to import, and needed once in a machine's life.
    from jgo.env import EnvironmentBuilder
    from jgo.maven import MavenContext

    log.warning("Fetching Kafka %s (43 MB, only this once).", KAFKA_VERSION)
    logging.getLogger("jgo").setLevel(logging.CRITICAL)
    # Not ~/.m2: jgo would later trust a file that an interrupted download left half written.
    with TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(repo_cache=Path(scratch, "repository"), timeout=60)
        builder = EnvironmentBuilder(context=maven, cache_dir=Path(scratch, "environment"))
        try:
            jars = builder.from_endpoint(_ARTIFACTS).all_jars
        except Exception as error:  # jgo has no error type of its own.
            raise Failure(
                f"Could not download Kafka from Maven Central ({type(error).__name__}): "
                "check the network, and try again."
            ) from error
        for jar in jars:
            shutil.copyfile(jar, folder / jar.name)
