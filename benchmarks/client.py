"""What one call to the client costs its caller, beside a bare `KafkaProducer.send`.

python -m benchmarks.client
"""

import logging
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kafka import KafkaProducer

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.streams.client import Client
from fleetpulse.streams.tools.local.broker import LocalKafka

# How many calls, and the pause after each. Back to back, the sending thread competes for the GIL.
PACES = {"back to back": (20_000, 0.0), "1 ms apart": (2000, 0.001)}


def measure(call: Callable[[], object], calls: int, pause_seconds: float) -> str:
    costs_us = []
    for _ in range(calls):
        start = time.perf_counter_ns()
        call()
        costs_us.append((time.perf_counter_ns() - start) / 1000)
        if pause_seconds:
            time.sleep(pause_seconds)
    return f"{statistics.fmean(costs_us):.0f} / {statistics.quantiles(costs_us, n=100)[-1]:.0f}"


def main() -> None:
    logging.getLogger("fleetpulse.client").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder)) as kafka:
        client = Client(kafka.address, agent="builder")
        report = partial(client.dispatch, "clean", task="Fix the build", duration_ms=1200)
        report()
        if not client.flush(60):
            raise SystemExit("Kafka did not take the first action.")
        producer = KafkaProducer(bootstrap_servers=kafka.address)
        action = Dispatch(time=0, agent="builder", outcome="clean", task="Fix it")
        send = partial(
            producer.send, "fleetpulse.actions", encode_action(action), action_key(action)
        )
        send().get(60)

        print("| Broker | Calls | `Client.dispatch` | `KafkaProducer.send` |\n|---|---|---|---|")
        for broker in ("up", "stopped"):
            if broker == "stopped":
                kafka.kill()
            for pace, how in PACES.items():
                ours = measure(report, *how)
                if broker == "up":
                    client.flush(60)
                bare = measure(send, *how)
                if broker == "up":
                    producer.flush(60)
                print(f"| {broker} | {pace} | {ours} | {bare} |")
        print(f"Mean / p99 in µs. {client.pending:,} actions wait.")
        kafka.start_node()  # The bare producer cannot be closed with records unsent.
        client.close(timeout=60)
        producer.close(timeout=60)
        print(f"With the broker back, {client.dropped} actions were lost.")


if __name__ == "__main__":
    main()
