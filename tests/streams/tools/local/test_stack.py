import socket
from pathlib import Path

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.tools.local.stack import running_stack, worker_environment


def test_the_worker_gets_exactly_these_settings(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLEETPULSE_PARTITIONS", "3")  # A flag has since put the default back.
    settings = Settings(prefix="mine", no_auth=True, silence_seconds=2.5, token="s3cret é")
    assert load_settings(env=worker_environment(settings)) == settings


def test_an_http_port_in_use_is_found_before_kafka_starts(tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = Settings(port=taken.getsockname()[1])
        with pytest.raises(Failure, match="for HTTP"), running_stack(settings, None, tmp_path):
            pass
    assert not list(tmp_path.iterdir())
