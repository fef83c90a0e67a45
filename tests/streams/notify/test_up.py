"""From `up --notify` and the OpenTelemetry SDK's own exporter to a webhook."""

import re
import signal
import subprocess
import time
from urllib.request import urlopen

import psutil
import pytest
from opentelemetry.trace import Status, StatusCode

from tests.support.exporting import exporting
from tests.support.processes import FLEETPULSE, alive
from tests.support.waiting import wait_for
from tests.support.webhook import SECRET, Webhook

AGENTS = [f"agent-{n}" for n in range(6)]


def run_fleet(tracer, export, rounds, error=None):
    """The ids of the traces."""
    ids = []
    for agent in AGENTS * rounds:
        about = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent}
        with tracer.start_as_current_span(f"invoke_agent {agent}", attributes=about) as span:
            ids.append(f"{span.get_span_context().trace_id:032x}")
            if error:
                span.set_status(Status(StatusCode.ERROR))
                span.set_attribute("error.type", error)
        time.sleep(0.002)
    assert export()
    return ids


@pytest.mark.slow
def test_a_provider_outage_is_one_message_with_its_trace_and_then_its_resolution(tmp_path):
    command = [*FLEETPULSE, "up", "--kafka-port=0", "--port=0", "--partitions=2", "--data-dir=data"]
    command += ["--trace-url=https://traces.example/{trace}", "--set=notify_wait_seconds=15"]
    with (
        Webhook(503) as hook,
        (tmp_path / "stderr").open("w") as stderr,
        subprocess.Popen(
            [*command, "--notify", hook.url],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ) as up,
    ):
        try:
            printed = dict(up.stdout.readline().split(maxsplit=1) for _ in range(6))
            page = printed["Page"].strip()

            def notifiers():
                children = psutil.Process(up.pid).children()
                return [each for each in children if alive(each) and "notify" in each.cmdline()]

            with exporting(page.rstrip("/")) as (tracer, export):
                run_fleet(tracer, export, 30)
                crashed = run_fleet(tracer, export, 10, "503")
                told = hook.wait_for("Outage: default", 120)["message"]
                wait_for(lambda: "Sent to" in (tmp_path / "stderr").read_text())
                time.sleep(1)  # A kill before the message is recorded would repeat it.
                [killed] = notifiers()
                killed.kill()
                run_fleet(tracer, export, 30)
                hook.wait_for("Resolved: Outage: default", 120)

            assert hook.titles == ["Outage: default", "Resolved: Outage: default"]
            assert "the error type 503" in told
            assert re.search(r"Trace: https://traces.example/(\w+)", told)[1] in crashed
            with urlopen(re.search(r"Page: (\S+#tenant=default)", told)[1]) as response:
                assert response.status == 200
            [notifier] = notifiers()
            assert SECRET not in " ".join(notifier.cmdline()) + str(printed)
            up.send_signal(signal.SIGINT)
            assert up.wait(60) == 0 and not alive(notifier)
        finally:
            up.kill()
    assert SECRET not in (tmp_path / "stderr").read_text()
