import subprocess

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.topics import Topics, ensure_topics, partition_for
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.programs import require
from tests.support.records import consume


def test_agrees_with_the_murmur2_of_librdkafka(kafka: LocalKafka, prefix: str) -> None:
    settings = Settings(broker=kafka.address, prefix=prefix, partitions=3)
    ensure_topics(settings)
    topic = Topics(prefix).actions
    keys = [f"acme/{'é' * (n % 3)}{n**3}" for n in range(200)]
    subprocess.run(
        [require("kcat"), "-P", "-b", kafka.address, "-t", topic, "-K:", "-Xpartitioner=murmur2"],
        input="".join(f"{key}:value\n" for key in keys).encode(),
        check=True,
    )
    landed = {record.key: record.partition for record in consume(kafka.address, topic)}
    assert landed == {key.encode(): partition_for(key.encode(), 3) for key in keys}
