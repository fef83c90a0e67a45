"""Settings of the worker and of the commands that talk to Kafka."""

from dataclasses import dataclass, field
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    # Kafka
    broker: str = "127.0.0.1:9092"
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")] = "fleetpulse"
    partitions: Annotated[int, Meta(ge=1, le=1000)] = 8
    replication: Annotated[int, Meta(ge=1, le=100)] | None = None
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    ssl_ca_file: str | None = None
    ssl_cert_file: str | None = None
    ssl_key_file: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = (
        "SCRAM-SHA-512"
    )
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    sasl_oauth_token_url: str | None = field(default=None, repr=False)
    sasl_oauth_client_id: str | None = None
    sasl_oauth_client_secret: str | None = field(default=None, repr=False)
    sasl_oauth_scope: str | None = None
    sasl_oauth_provider: Annotated[str, Meta(pattern=r"^[\w.]+:\w+$")] | None = None
    sasl_oauth_extensions: tuple[Annotated[str, Meta(pattern=r"^[A-Za-z]+=[ -~]+$")], ...] = ()
    output_format: Literal["avro", "json", "confluent"] = "avro"
    schema_registry: str | None = field(default=None, repr=False)

    # The worker
    worker_id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}$")] | None = None
    processes: Annotated[int, Meta(ge=1, le=256)] = 1
    session_timeout_seconds: Annotated[float, Meta(ge=1, le=1800)] = 10
    standby_replicas: Annotated[int, Meta(ge=0, le=10)] = 1
    checkpoint_seconds: Annotated[float, Meta(ge=0.1, le=3600)] = 30
    data_dir: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    redis: str | None = field(default=None, repr=False)

    # HTTP
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 6066
    grpc_port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    token: str | None = field(default=None, repr=False)
    no_auth: bool = False
    max_exported_agents: Annotated[int, Meta(ge=0)] = 10_000

    def check_redis(self) -> None:
        if self.redis and not _is_redis_url(self.redis):
            raise ValueError("redis must be a URL like redis://:PASSWORD@127.0.0.1:6379/0")

    @property
    def brokers(self) -> list[str]:
        return [address.strip() for address in self.broker.split(",") if address.strip()]


def _is_redis_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        over_tcp = text.startswith(("redis://", "rediss://")) and url.hostname and url.port != 0
    except ValueError:  # Its message may quote a password.
        return False
    return bool(over_tcp) or text.startswith("unix:///")
