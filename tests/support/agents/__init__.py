"""Small agents on real SDKs with scripted models. Each module is a program that exports traces."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def start(module, *arguments, endpoint, resource, **options):
    """Nothing is inherited that could send traces, or anything else, elsewhere."""
    environment = {
        "PATH": os.environ["PATH"],
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_RESOURCE_ATTRIBUTES": ",".join(f"{key}={value}" for key, value in resource.items()),
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "OTEL_BSP_MAX_QUEUE_SIZE": "100000",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "60",
        "LANGSMITH_TRACING": "false",
    }
    command = [sys.executable, "-m", f"{__name__}.{module}", *arguments]
    return subprocess.Popen(command, env=environment, cwd=ROOT, **options)
