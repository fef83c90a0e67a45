"""Every check, in the order in which they are shown."""

from concurrent.futures import ThreadPoolExecutor

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.tools.doctor import cluster
from fleetpulse.streams.tools.doctor.check import Check, skipped
from fleetpulse.streams.tools.doctor.clocks import check_clocks
from fleetpulse.streams.tools.doctor.machine import check_java, check_settings
from fleetpulse.streams.tools.doctor.read_model import check_redis
from fleetpulse.streams.tools.doctor.worker_http import check_http


def examine(settings: Settings, worker_url: str) -> list[Check]:
    if (of_settings := check_settings(settings)).status == "failed":
        return without_settings(of_settings)
    # Side by side, so that servers that say nothing cost one timeout and not three.
    with ThreadPoolExecutor() as pool:
        java = pool.submit(check_java)
        redis = pool.submit(check_redis, settings.redis)
        http = pool.submit(check_http, worker_url, settings.token)
        of_kafka, stamped = cluster.check_cluster(settings)
    (of_redis, redis_skew), (of_http, worker_skew) = redis.result(), http.result()
    clocks = check_clocks(redis_skew + worker_skew, stamped)
    return [java.result(), of_settings, *of_kafka, of_redis, of_http, clocks]


def without_settings(failure: Check) -> list[Check]:
    rest = skipped("Needs sound settings.", *cluster.NAMES, "redis", "http", "clocks")
    return [check_java(), failure, *rest]
