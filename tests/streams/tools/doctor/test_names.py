from random import Random
from uuid import UUID

import pytest

from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS, format_time
from fleetpulse.streams.tools.doctor.names import Names
from tests.support.actions import T0
from tests.support.stages import Driver

rng = Random(1)


def checked(name, hours_apart=0, **settings):
    driver, names = Driver(Settings(), T0), Names(Settings(**settings))
    driver.send([Heartbeat(time=T0 - n * hours_apart * HOUR_MS, agent=name(n)) for n in range(60)])
    driver.checkpoint()
    names.note(driver.tables[0])
    return names.check(whole=True)


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"review-{UUID(int=rng.getrandbits(128))}",
        lambda n: f"{rng.getrandbits(64):016x}",
        lambda n: f"job_{rng.getrandbits(32):08X}",
        lambda n: f"nightly-{format_time(T0 + n * 1000)}",
        lambda n: f"run{T0 + n}",
        lambda n: f"coder-{''.join(rng.choices('bcdfghjk24567', k=5))}",
    ],
)
def test_names_with_an_id_in_them_are_noticed_unless_they_are_forgotten(name):
    check = checked(name)
    assert check.status == "warning" and "forget_after_days" in check.advice
    assert checked(name, forget_after_days=7).status == "ok"


def test_a_plain_number_is_a_replicas_unless_the_agents_come_and_go():
    assert checked(lambda n: f"worker-{n}").status == "ok"
    assert "'worker-*'" in checked(lambda n: f"worker-{n}", hours_apart=3).found


def test_a_tenant_near_its_cap_is_noticed():
    check = checked(lambda n: f"worker-{n}", max_agents=70)
    assert check.status == "warning" and "max_agents is 70" in check.found
