"""`python -m tests.recording [SOURCE...]`: record the fixtures again. It needs npm."""

import base64
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.recording.model import Model
from tests.recording.scrub import scrubbed
from tests.recording.sources import SDKS, SOURCES
from tests.support.recorded import RECORDED
from tests.support.spans import spans_in
from tests.support.waiting import wait_for

_NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "TRACELOOP_TELEMETRY": "false",
}
_CLAUDE_TRACES = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_TRACES_EXPORT_INTERVAL": "200",
}
_GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SOURCES)))
@click.option("--scenario", "only", multiple=True, help="Only this one.")
@click.option("--environments", type=Path, default=".venv-recording", help="Where to install.")
def main(names, only, environments):
    for name in names or SOURCES:
        source = SOURCES[name]
        env = _install(source, environments.resolve() / name)
        for scenario in source.scripts:
            if not scenario.startswith("child") and scenario in (only or [scenario]):
                with TemporaryDirectory() as home, Model(source.scripts) as model:
                    files = _record(source, scenario, env, Path(home), model)
                    places = {home: "/home/dev", str(env): "/opt/env", str(SDKS): "/opt/app"}
                    _save(RECORDED / name / scenario, files, places)
                click.echo(f"{name}/{scenario}: {sum(map(len, files.values()))} records")


def _install(source, env):
    if not env.exists():
        if source.installer == "npm":
            subprocess.run(["npm", "install", "--prefix", env, *source.packages], check=True)
        else:
            uv = [sys.executable, "-m", "uv", "--quiet"]
            subprocess.run([*uv, "venv", "--python", sys.executable, env], check=True)
            subprocess.run([*uv, "pip", "install", "--python", env, *source.packages], check=True)
    for script in SDKS.glob("*.mjs"):  # Node looks for packages beside the script.
        shutil.copy(script, env)
    return env


def _record(source, scenario, env, home, model):
    """The records of each file that it leaves."""
    for folder in ("shop", ".gemini"):
        (home / folder).mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(_GEMINI_SETTINGS))
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_EXPORTER_OTLP_ENDPOINT": model.url,
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), model.url),
        **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"), "none"),
        **(_CLAUDE_TRACES if source.output == "traces" else {}),
        **_NO_TELEMETRY,
    }
    command = [each.format(env=env, scenario=scenario, url=model.url) for each in source.command]
    with (home / "stdout").open("w") as out, (home / "stderr").open("w") as err:
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
        process = subprocess.Popen(
            command, cwd=home / "shop", env=variables, start_new_session=True, **streams
        )
    try:
        wait_for(lambda: process.poll() is not None or model.hanging.is_set(), 300, "its end")
        time.sleep(3 * model.hanging.is_set())  # for it to write what it has
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if source.output == "traces":
        files = {"traces.jsonl": [_as_json(*each) for each in model.exports]}
    else:
        paths = sorted(home.glob(source.output))
        top = os.path.commonpath([path.parent for path in paths] or [home])
        files = {
            path.relative_to(top): list(map(json.loads, path.read_text().splitlines()))
            for path in paths
        }
    if not any(files.values()):
        raise click.ClickException(f"Nothing was recorded:\n{(home / 'stderr').read_text()}")
    return files


def _as_json(content_type, body):
    if "json" in content_type:
        return json.loads(body)
    request = MessageToDict(ExportTraceServiceRequest.FromString(body), use_integers_for_enums=True)
    for span in spans_in(request):
        for each in (span, *span.get("links", ())):
            ids = each.keys() & {"traceId", "spanId", "parentSpanId"}
            each.update({key: base64.b64decode(each[key]).hex() for key in ids})
    return request


def _save(folder, files, places):
    shutil.rmtree(folder, ignore_errors=True)
    for name, records in files.items():
        text = "".join(json.dumps(scrubbed(each, places)) + "\n" for each in records).encode()
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".json":  # Another file's metadata, which is found by its name.
            path.write_bytes(text)
        else:
            Path(f"{path}.gz").write_bytes(gzip.compress(text, mtime=0))


main()
