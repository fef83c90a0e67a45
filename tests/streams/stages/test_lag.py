"""An old transition says whether it is old because its worker was behind."""

import pytest

from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.events import LATE_HEADER, is_old
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS
from tests.support.actions import T0, act, tasks
from tests.support.stages import Driver

SETTINGS = Settings()


def late_of_the_old(driver):
    """By agent and type."""
    events = [each for each in driver.outputs if each.topic.endswith(("transitions", "dormancy"))]
    return {
        (found.agent, found.type): LATE_HEADER in dict(each.headers)
        for each in events
        if is_old(found := decode_transition(each.value), SETTINGS.import_age_seconds)
    }


def run_until(driver, time):
    while driver.now < time:
        driver.move_to(driver.now + MINUTE_MS)


@pytest.mark.parametrize("import_after_minutes", [0, 60])
def test_what_happened_while_the_worker_was_down_is_late_and_an_import_is_not(import_after_minutes):
    driver = Driver(SETTINGS, T0)
    driver.send([act("heartbeat", T0, agent="silent")])
    driver = driver.restarted()
    driver.now = T0 + 3 * HOUR_MS
    driver.send(tasks("blocked", 10, T0 + HOUR_MS, agent="poor"))
    driver.move_to(driver.now)
    run_until(driver, driver.now + import_after_minutes * MINUTE_MS)
    imported = T0 + HOUR_MS if import_after_minutes else T0 - 5 * HOUR_MS
    driver.send(tasks("blocked", 10, imported, agent="imported"))
    run_until(driver, driver.now + HOUR_MS)
    assert late_of_the_old(driver) == {
        ("silent", "agent.dormant"): True,
        (None, "w.low"): True,
        ("poor", "w.low"): True,
        ("poor", "agent.dormant"): True,
        ("imported", "w.low"): False,
        ("imported", "agent.dormant"): False,
    }
