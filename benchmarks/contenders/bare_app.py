"""A kafka-python loop that only consumes and parses."""

import json
import signal
import sys
from pathlib import Path
from threading import Event

from kafka import KafkaConsumer


def main(broker: str, group: str, actions: str, _transitions: str) -> None:
    stopping, records = Event(), 0
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    consumer = KafkaConsumer(
        actions,
        bootstrap_servers=broker,
        group_id=group,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=1000,
    )
    while not stopping.is_set():
        for batch in consumer.poll(timeout_ms=500).values():
            for record in batch:
                json.loads(record.value)
            records += len(batch)
    consumer.close()
    Path("tally.json").write_text(json.dumps({"records": records}))


if __name__ == "__main__":
    main(*sys.argv[1:])
