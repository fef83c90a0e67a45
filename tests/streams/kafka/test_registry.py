"""Against a stub on loopback, which answers as Confluent's REST API is documented to."""

import base64
import json
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any

import pytest

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.kafka.registry import RegistryAway, SchemaRegistry
from fleetpulse.streams.tools.local.ports import free_port


class Stub(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = (200, "")
        self.requests: list[tuple[str, str | None, Any]] = []

    def client(self, credentials: str = "ada:s3cret%2F@") -> SchemaRegistry:
        return SchemaRegistry(f"http://{credentials}127.0.0.1:{self.server_port}/base/")


class Handler(BaseHTTPRequestHandler):
    server: Stub

    def do_GET(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = f"{self.command} {self.path}"
        self.server.requests.append((request, self.headers["Authorization"], body))
        status, text = self.server.answer
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET


@pytest.fixture
def stub() -> Iterator[Stub]:
    with Stub() as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_schema_is_fetched_once_with_basic_auth(stub: Stub) -> None:
    stub.answer = (200, json.dumps({"schema": '"long"'}))
    registry = stub.client()
    assert [registry.schema(7), registry.schema(7)] == ['"long"'] * 2
    basic = "Basic " + base64.b64encode(b"ada:s3cret/").decode()
    assert stub.requests == [("GET /base/schemas/ids/7", basic, None)]


def test_register(stub: Stub) -> None:
    stub.answer = (200, '{"id": 12}')
    assert stub.client(credentials="").register("a/b-value", '"long"') == 12
    path = "POST /base/subjects/a%2Fb-value/versions"
    assert stub.requests == [(path, None, {"schema": '"long"'})]


def test_an_unknown_id_is_the_records_fault(stub: Stub) -> None:
    stub.answer = (404, '{"error_code": 40403}')
    with pytest.raises(Refused) as caught:
        stub.client().schema(7)
    assert caught.value.code == "unknown_schema"


@pytest.mark.parametrize("answer", [(500, ""), (401, ""), (200, "<html>"), (200, "[]")])
def test_any_other_answer_is_the_registrys_fault(stub: Stub, answer: tuple[int, str]) -> None:
    stub.answer = answer
    with pytest.raises(RegistryAway) as caught:
        stub.client().schema(7)
    assert "s3cret" not in str(caught.value)


def test_an_incompatible_schema_is_not_worth_retrying(stub: Stub) -> None:
    stub.answer = (409, "")
    with pytest.raises(Failure, match="does not fit") as caught:
        stub.client().register("subject", '"long"')
    assert not isinstance(caught.value, RegistryAway)


def test_a_registry_that_is_down() -> None:
    with pytest.raises(RegistryAway, match="cannot be reached"):
        SchemaRegistry(f"http://127.0.0.1:{free_port()}").schema(7)


@pytest.mark.parametrize("url", ["registry:8081", "http://", "http://ada:1/s3cret@127.0.0.1"])
def test_an_impossible_url_is_not_shown(url: str) -> None:
    with pytest.raises(UsageFailure, match=r"must be an http or https URL\.$"):
        SchemaRegistry(url)
