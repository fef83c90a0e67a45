"""Records what an installed release stores, as the fixture of `test_upgrade.py`.

Run it once for a release: `python -m tests.streams.worker.record_release FLEETPULSE NAME`.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from kafka import KafkaConsumer, TopicPartition
from msgspec import msgpack

from fleetpulse.schemas.actions import Chain
from fleetpulse.schemas.encoding import action_to_json
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, format_time
from fleetpulse.streams.kafka.topics import partition_for
from fleetpulse.streams.tools.demo.history import simulate
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.releases import FIXTURES, LOGS, follow, moved, positions_folder
from tests.support.transcripts import call, jsonl, result
from tests.support.workers import Cluster, now_ms


class Recorder:
    def __init__(self, fleetpulse, cluster, folder):
        self.fleetpulse, self.cluster, self.folder = fleetpulse, cluster, folder
        self.logs, self.data = folder / "logs", folder / "data"
        self.logs.mkdir()

    def record(self):
        cluster, end = self.cluster, now_ms() - 2 * HOUR_MS
        actions = simulate(seed=5, end_ms=end, days=30, agents=6, tenants=2, per_day=2.5)
        half = len(actions) // 2
        checkpointed, replayed, queued = actions[:half], actions[half:-200], actions[-200:]
        day = format_time(end - DAY_MS)[:10]

        self.send(checkpointed)
        self.append(day, range(3), call("t1"), result("t1", "Done."), call("t2"))
        self.follow(4)
        self.score().stop()
        # Killed before any checkpoint: outputs are committed, and most of their state is not.
        worker = self.score(checkpoint_seconds=3600)
        self.send(replayed)
        cluster.settle()
        # These raise no transition, so only the tenant feed holds them.
        self.send(
            [Chain(time=replayed[-1].time, tenant=t, success=True) for t in ("acme", "acme-2")]
        )
        cluster.settle()
        worker.kill()
        self.send(queued)
        [positions] = self.data.rglob("*.msgpack")
        assert positions.parent == positions_folder(self.data, cluster.settings)
        stored = {
            "topics": {name.partition(".")[2]: self.dump(name) for name in cluster.topics.all},
            "positions": moved(msgpack.decode(positions.read_bytes()), bytes(self.logs), LOGS),
        }

        self.append(day, range(3, 5), result("t2", "BLOCKED: no token", at=20))
        self.follow(3)
        scorecard = self.score().scorecard()
        assert cluster.dead_letters() == []
        outputs = cluster.records(cluster.topics.transitions, cluster.topics.dormancy)
        return stored | {
            "files": {file.name: file.read_bytes() for file in self.logs.iterdir()},
            "unsent": 3,
            "scorecard": scorecard,
            "transitions": [record.value for record in outputs],
        }

    def send(self, actions):
        """As Avro by the release's `send`, but for one agent, which must be repartitioned."""
        misplaced, lines = [], []
        for action in actions:
            key, value = action_key(action), json.dumps(action_to_json(action)).encode()
            if key.endswith(b"/migrator"):
                misplaced.append(
                    {"key": key, "value": value, "partition": 1 - partition_for(key, 2)}
                )
            else:
                lines.append(value)
        (file := self.folder / "sent.jsonl").write_bytes(b"\n".join(lines))
        environment = worker_environment(self.cluster.settings)
        subprocess.run([self.fleetpulse, "send", "--strict", file], env=environment, check=True)
        self.cluster.produce(misplaced)

    def append(self, day, minutes, *transcript):
        tasks = [
            {"kind": "task", "agent": "clerk", "verdict": "green", "time": f"{day}T09:0{n}:00Z"}
            for n in minutes
        ]
        for name, lines in (("actions.jsonl", tasks), ("session.jsonl", transcript)):
            with (self.logs / name).open("ab") as file:
                file.write(jsonl(*lines).replace(b"2026-03-01", day.encode()))

    def follow(self, count):
        assert follow([self.fleetpulse], self.cluster, self.logs, self.data) == count

    def score(self, **changes):
        worker = self.cluster.worker(command=[self.fleetpulse, "worker"], **changes)
        self.cluster.settle()
        return worker

    def dump(self, topic):
        """For each partition, its end offset and its committed records."""
        parts, records = [TopicPartition(topic, n) for n in range(2)], self.cluster.records(topic)
        with closing(KafkaConsumer(bootstrap_servers=self.cluster.settings.broker)) as consumer:
            ends = consumer.end_offsets(parts)
        return [
            {
                "end": ends[part],
                "records": [
                    (r.offset, r.timestamp, r.key, r.value, r.headers)
                    for r in records
                    if r.partition == part.partition
                ],
            }
            for part in parts
        ]


def main(fleetpulse, name):
    with tempfile.TemporaryDirectory() as scratch, LocalKafka(Path(scratch) / "kafka") as kafka:
        with closing(
            Cluster(Settings(broker=kafka.address, partitions=2), Path(scratch))
        ) as cluster:
            content = msgpack.encode(Recorder(fleetpulse, cluster, Path(scratch)).record())
        kafka.kill()
    assert scratch.encode() not in content
    with (FIXTURES / f"release-{name}.msgpack.gz").open("xb") as file:
        file.write(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
