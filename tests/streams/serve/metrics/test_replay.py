"""The rules hold an alert while its partition has no clock, so old figures must not show."""

import pytest

from fleetpulse.schemas.settings import Settings
from tests.support.actions import T0, tasks
from tests.support.scrapes import local_state_of, scraped, series
from tests.support.stages import Driver

CLOCK, OF_AGENTS, OF_TENANTS = "clock_timestamp_seconds", "agent_w_score", "tenant_w_score"


@pytest.mark.parametrize(("topic", "left"), [("actions", OF_TENANTS), ("tenant-feed", OF_AGENTS)])
def test_a_partition_that_is_replaying_has_no_clock_and_no_scores(topic, left):
    driver = Driver(Settings(), T0)
    driver.send(tasks("green", 30))
    driver.settle()
    local_state, watched = local_state_of(driver), {CLOCK, OF_AGENTS, OF_TENANTS}
    for replaying, wanted in ((True, {left}), (False, watched)):
        local_state.engine.partitions[topic].replaying = replaying
        names = {name for name, *_ in series(scraped(local_state))}
        assert names & watched == wanted and "consumer_lag_records" in names
