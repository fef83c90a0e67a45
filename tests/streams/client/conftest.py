import pytest

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.streams.client import Client
from fleetpulse.streams.client.outbox import Outbox


@pytest.fixture
def reported(monkeypatch):
    """What clients hand to their outboxes, as a worker would read it. Nothing is sent."""
    actions, decode = [], ActionDecoder().decode
    monkeypatch.setattr(
        Outbox, "put", lambda _, c: actions.append(decode(encode_action(c.action), 2**42))
    )
    return actions


@pytest.fixture
def client(reported):
    return Client(agent="builder", tenant="acme", heartbeat_seconds=0)
