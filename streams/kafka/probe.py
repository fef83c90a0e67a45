"""One bare connection to a broker, to find out why connecting fails.

kafka-python's clients retry whatever goes wrong and then report a timeout, so that a wrong
password looks like an outage.
"""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from kafka import errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

_REFUSALS = {
    SaslHandshakeRequest.API_KEY: errors.UnsupportedSaslMechanismError,
    SaslAuthenticateRequest.API_KEY: errors.SaslAuthenticationFailedError,
}


class _HungUpAtLogin(Exception):
    """The broker closed the connection at a step of the login. The argument is what that means."""


def probe(options: Mapping[str, Any], timeout_ms: float) -> None:
    """Connect to the one broker in `options` and log in, or raise kafka-python's error."""
    # A broker hangs up straight after refusing a login, and kafka-python drops an answer that
    # arrives together with the hang-up. A broker that was only stopping does not do it twice.
    with suppress(_HungUpAtLogin):
        return _connect(options, timeout_ms)
    try:
        _connect(options, timeout_ms)
    except _HungUpAtLogin as hang_up:
        raise hang_up.args[0] from None


def _connect(options: Mapping[str, Any], timeout_ms: float) -> None:
    async def log_in(manager: Any) -> None:
        [broker] = manager.cluster.bootstrap_brokers()
        connection = manager.get_connection(
            broker.node_id, timeout_ms=timeout_ms, refresh_metadata_on_err=False
        )
        try:
            # The connection's own timeout does not cover the TLS handshake.
            await manager.wait_for(connection.init_future, timeout_ms)
        except errors.KafkaConnectionError as error:
            for unanswered in connection.parser.in_flight_requests if connection.parser else ():
                if refusal := _REFUSALS.get(unanswered.request_api_key):
                    raise _HungUpAtLogin(refusal) from error
            raise

    with (
        closing(NetworkSelector()) as network,
        closing(KafkaConnectionManager(network, **options)) as manager,
    ):
        manager.run(log_in, manager)
