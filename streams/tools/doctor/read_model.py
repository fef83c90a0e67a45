"""Whether Redis answers. Neither its URL nor an error's text is shown: both can hold a password."""

import time
from contextlib import closing, suppress
from urllib.parse import urlsplit

from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from fleetpulse.streams.tools.doctor.check import TIMEOUT_SECONDS, Check, Skew


def check_redis(url: str | None) -> tuple[Check, list[Skew]]:
    if not url:
        return Check("redis", "skipped", "Not set, so each worker answers for its own part."), []
    try:
        where = f"Redis at {_address(url)}"
        with closing(_client(url)) as client:
            client.ping()
            return _writable(client, where), _skew(client)
    except (ValueError, TypeError):
        found = "The redis setting is not a Redis URL."
        advice = "Write redis://:PASSWORD@HOST:6379/0, with any / ? # in the password %-encoded."
    except (exceptions.AuthenticationError, exceptions.NoPermissionError):
        found = f"{where} refused the login."
        advice = "Put the right user and password in the redis setting."
    except (exceptions.ResponseError, exceptions.InvalidResponse):
        found = f"{where} answered with an error."
        advice = "Check the port and the database number in the redis setting."
    except (exceptions.RedisError, OSError):
        found = f"{where} does not answer. Scoring goes on without it."
        advice = "Start it, or correct the redis setting; TLS needs rediss://."
    return Check("redis", "failed", found, advice), []


def _address(url: str) -> str:
    parts = urlsplit(url)
    if "@" in parts.path + parts.query + parts.fragment:
        raise ValueError("the password has an unescaped / ? or #")
    return parts.netloc.rpartition("@")[2] or parts.path


def _client(url: str) -> Redis:
    return Redis.from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )


def _writable(client: Redis, where: str) -> Check:
    with suppress(exceptions.ResponseError):  # An ACL may keep INFO from this user.
        if client.info("replication").get("role") == "slave":
            found = f"{where} is a replica, which workers cannot write to."
            return Check("redis", "failed", found, "Name its primary in the redis setting.")
    return Check("redis", "ok", f"{where} answers.")


def _skew(client: Redis) -> list[Skew]:
    try:
        seconds, microseconds = client.time()
    except exceptions.ResponseError:
        return []
    return [Skew("Redis", seconds + microseconds / 1e6 - time.time())]
