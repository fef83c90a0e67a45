import asyncio

import pytest
from aiohttp.test_utils import TestClient, TestServer

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli import demo, up
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.cli.process import main
from fleetpulse.streams.serve.http.exposure import check_exposure
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.stages.local_state import LocalState


def ask(requests, authorization=None):
    """The response to each method and path, from a worker that has a token."""

    async def send():
        headers = {"Authorization": authorization} if authorization else {}
        async with TestClient(TestServer(make_app(LocalState(Settings(token="s3cret"))))) as http:
            return [await http.request(*request, headers=headers) for request in requests]

    return asyncio.run(send())


def test_only_health_is_open():
    routes = [
        (r.method, r.resource.canonical) for r in make_app(LocalState(Settings())).router.routes()
    ]
    responses = dict(zip(routes, ask(routes), strict=True))
    opened = {path for (_, path), response in responses.items() if response.status != 401}
    assert opened == {"/healthz", "/readyz"}
    assert responses["GET", "/metrics"].headers["WWW-Authenticate"].startswith("Bearer")
    assert responses["GET", "/"].content_type == "text/html"


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("Bearer s3cret", 200),
        ("bearer s3cret", 200),
        ("Bearer s3cre", 401),
        ("Bearer é", 401),
        ("Basic s3cret", 401),
        ("Bearer", 401),
    ],
)
def test_the_token_must_be_right(header, status):
    assert ask([("GET", "/v1/agents")], header)[0].status == status


@pytest.mark.parametrize("command", ["worker", "up", "demo"])
def test_an_open_address_is_refused_before_anything_starts(command, monkeypatch, capsys):
    for module, name in ((main, "run_worker"), (up, "running_stack"), (demo, "running_stack")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("it started"))
    assert run([command, "--host", "0.0.0.0"]) == 2
    assert "--no-auth" in capsys.readouterr().err


@pytest.mark.parametrize(
    "values",
    [
        {"host": "::1"},
        {"host": "localhost"},
        {"host": "0.0.0.0", "token": "s3cret"},
        {"host": "::", "no_auth": True},
    ],
)
def test_a_guarded_or_local_address_is_allowed(values):
    check_exposure(Settings(**values))
