"""A roster refuses what its worker would."""

from itertools import product
from random import Random

import pytest
from msgspec import msgpack

from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.stages.admission import Admission, Roster

NAMES = list(product("ABC", (None, "a", "b", "c")))


def refusal(check, *arguments):
    try:
        check(*arguments)
    except Refused as refused:
        return refused.reason
    return None


@pytest.mark.parametrize("seed", range(5))
def test_a_roster_that_is_renewed_only_by_the_revision_is_always_right(seed):
    rng, settings = Random(seed), Settings(max_tenants=2, max_agents=2)
    caps, held, reasons = Admission(settings), set(), set()
    revision, roster = caps.revision, None
    for _ in range(400):
        name = rng.choice(NAMES)
        if name in held:
            held.remove(name)
            caps.count(*name, -1)
        elif not refusal(caps.check, *name) or rng.random() < 0.1:  # as a hand-over may overfill it
            held.add(name)
            caps.count(*name, +1)
        if revision != caps.revision:
            revision, stored = caps.revision, caps.roster(each for each in held if each[1])
            roster = msgpack.decode(msgpack.encode(stored), type=Roster | None)

        for each in NAMES:
            expected = None if each in held else refusal(caps.check, *each)
            assert (roster and refusal(roster.check, *each, settings)) == expected
            reasons.add(expected and expected.split()[3])
    assert reasons == {None, "tenant", "agent"}
