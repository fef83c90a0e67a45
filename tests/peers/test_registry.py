"""A real schema registry: Apicurio, through its copy of Confluent's API."""

import io
import json
from urllib.request import urlopen

import fastavro
import pytest

from fleetpulse.schemas import catalog
from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.streams.kafka.registry import SchemaRegistry
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def registry_url(registry_jar, tmp_path):
    port, log = free_port(), tmp_path / "registry.log"
    options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    with log.open("wb") as out:
        command = ["java", *options, "-jar", str(registry_jar)]
        process = children.spawn(command, stdout=out, stderr=out, cwd=tmp_path)
    try:
        wait_for(lambda: "Listening on" in log.read_text() or process.poll(), 180, "the registry")
        yield f"http://127.0.0.1:{port}/apis/ccompat/v6"
    finally:
        children.kill(process)
        print(log.read_text()[-5000:])


def test_another_client_reads_the_outputs_by_the_registered_schemas(registry_url, cluster):
    def decoded(record):
        assert record.value[0] == 0
        with urlopen(f"{registry_url}/schemas/ids/{int.from_bytes(record.value[1:5])}") as answer:
            schema = json.loads(json.load(answer)["schema"])
        return fastavro.schemaless_reader(io.BytesIO(record.value[5:]), schema)

    topics = cluster.topics
    id = SchemaRegistry(registry_url).register(f"{topics.actions}-value", catalog.ACTION.text)
    blocked = [Dispatch(time=now_ms() + n, agent="clerk", outcome="blocked") for n in range(3)]
    records = [{"key": action_key(a), "value": encode_action(a, "confluent", id)} for a in blocked]
    worker = cluster.worker(schema_registry=registry_url, output_format="confluent")
    cluster.produce([*records, {"value": b"no action"}])
    cluster.settle()
    worker.stop()
    worker.start()  # It finds its schemas there already.

    (transition,) = map(decoded, cluster.records(topics.transitions))
    assert (transition["type"], transition["agent"]) == ("calibration.repeat_blocker", "clerk")
    assert json.loads(transition["details"])["task"] == ""
    (letter,) = map(decoded, cluster.records(topics.dead_letters))
    assert (letter["code"], letter["value"]) == ("undecodable", b"no action")
