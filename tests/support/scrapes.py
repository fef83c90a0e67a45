"""A scrape of stages that have no broker."""

import asyncio
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from fleetpulse.streams.serve.metrics.scrape import scrape
from fleetpulse.streams.stages.local_state import LocalState


def local_state_of(driver):
    """What a worker would hold, were `tests.support.stages.Driver` its one partition."""
    parts = {
        topic: SimpleNamespace(
            number=0,
            clock=driver.now,
            position=0,
            end=0,
            topic=topic,
            processor=processor,
            replaying=False,
        )
        for topic, processor in (("actions", driver.agents), ("tenant-feed", driver.tenants))
    }
    local_state = LocalState(driver.context.settings)
    local_state.counters = driver.context.counters
    local_state.engine = SimpleNamespace(
        partitions=parts, partition_count=1, whole={0}, standbys={}, ready=True, lost={}
    )
    return local_state


def scraped(local_state):
    return asyncio.run(scrape(local_state)).decode()


def series(text):
    """Each value, by name without the prefix and label values in the order of their names."""
    samples = [s for each in text_string_to_metric_families(text) for s in each.samples]
    found = {
        (s.name.removeprefix("fleetpulse_"), *(v for _, v in sorted(s.labels.items()))): s.value
        for s in samples
    }
    assert len(found) == len(samples), "a series is there twice"
    return found
