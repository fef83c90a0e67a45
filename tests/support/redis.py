"""A real redis-server on loopback, which keeps nothing over a restart."""

import subprocess
from contextlib import suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.programs import require
from tests.support.waiting import wait_for

PASSWORD = "hunter2"


class RedisServer:
    def __init__(self, folder: Path):
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0))
        self.process = None
        self._folder = folder

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.kill()

    def start(self):
        options = ("--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD)
        self.process = children.spawn(
            (require("redis-server"), *options, "--save", ""),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=self._folder,
        )
        wait_for(self._answers, what="Redis")
        return self

    def kill(self):
        children.kill(self.process)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()
