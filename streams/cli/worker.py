"""`fleetpulse worker`."""

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.cli.process.logs import set_up_logging
from fleetpulse.streams.cli.process.pool import run_pool
from fleetpulse.streams.serve.http.exposure import check_exposure


@click.command("worker")
@with_settings(
    *("broker", "prefix", "partitions", "replication", "worker_id"),
    *("processes", "standby_replicas"),
    *("host", "port", "grpc_port", "token", "no_auth", "data_dir", "output_format"),
    *("schema_registry", "otlp_topic", "redis"),
    *("silence_seconds", "grace_seconds", "import_grace_seconds"),
)
def command(settings: Settings) -> None:
    """Run one worker against any Kafka. Start more to scale out.

    It creates the topics that are missing, and waits for a broker that is not up yet.
    With --otlp-topic it also reads the traces that an OpenTelemetry Collector writes there.
    """
    check_exposure(settings)
    if settings.processes > 1:
        set_up_logging(settings.log_level)
        raise click.exceptions.Exit(run_pool(settings))
    # Imported here, so that --help and a wrong flag need not wait for Faust to load.
    from fleetpulse.streams.cli.process.main import run_worker

    run_worker(settings)
