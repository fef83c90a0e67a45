from collections import Counter
from random import Random

import pytest

from fleetpulse.streams.engine.assignment import Claim, assign


def claim(generation=1, **numbers):
    return Claim("t", generation, **{name: frozenset(each) for name, each in numbers.items()})


def test_a_partition_moves_only_once_its_standby_is_warm_and_its_owner_has_let_go():
    everything = range(4)
    cold = assign({"a": claim(active=everything), "b": claim()}, 4, 1)
    assert (cold["a"].active, cold["b"].active) == ({*everything}, set())
    assert (cold["b"].standby, cold["b"].coming) == ({*everything}, {0, 1})

    warm = claim(standby=everything, warm=everything)
    first = assign({"a": claim(active=everything), "b": warm}, 4, 1)
    assert (first["a"].active, first["b"].active) == ({2, 3}, set())
    waiting = assign({"a": claim(active={2, 3}, releasing={0, 1}), "b": warm}, 4, 1)
    assert (waiting["b"].active, waiting["a"].moving) == (set(), {0, 1})
    second = assign({"a": claim(active={2, 3}), "b": warm}, 4, 1)
    assert (second["b"].active, second["b"].standby, second["a"].standby) == (
        {0, 1},
        {2, 3},
        {0, 1},
    )


def test_a_worker_that_is_leaving_hands_on_what_it_has_let_go_and_gets_nothing():
    leaving = Claim("t", 1, releasing=frozenset({1}), leaving=True)
    assigned = assign({"a": leaving, "b": claim(active={2, 3}, standby={0, 1})}, 4, 1)
    assert (assigned["b"].active, assigned["b"].standby) == ({0, 2, 3}, {1})
    assert assigned["a"].active == assigned["a"].standby == set()
    assert assign({"a": leaving}, 4, 1)["a"].active == set()


def test_a_lost_workers_partitions_go_to_their_standbys_though_that_is_uneven():
    claims = {"b": claim(active={2}, standby={0, 1}, warm={0, 1}), "restarted": claim(0)}
    assigned = assign(claims, 3, 1)
    assert (assigned["b"].active, len(assigned["restarted"].coming)) == ({0, 1, 2}, 1)


def test_a_worker_that_was_frozen_does_not_get_back_what_it_claims():
    assigned = assign({"a": claim(9, active={0}), "frozen": claim(3, active={0, 1})}, 2, 0)
    assert (assigned["a"].active, assigned["frozen"].active) == ({0}, {1})


@pytest.mark.parametrize("seed", range(40))
def test_workers_that_come_and_go_settle_evenly_and_no_partition_moves_cold(seed):
    rng, claims = Random(seed), {}
    partitions, replicas = rng.randint(1, 24), rng.randint(0, 2)
    for change in range(8):
        if len(claims) > 1 and rng.random() < 0.4:
            del claims[rng.choice(sorted(claims))]
        else:
            claims[f"{rng.random()}-{change}"] = claim(0)
        for _ in range(8):
            assigned, before = assign(claims, partitions, replicas), claims
            owned = {n for each in claims.values() for n in each.active}
            warm = {n for each in claims.values() for n in each.warm}
            for name, each in assigned.items():
                new = each.active - claims[name].active
                assert not new & owned
                assert new & warm <= claims[name].warm
            claims = {
                name: claim(active=each.active, standby=each.standby, warm=each.standby)
                for name, each in assigned.items()
            }
        assert claims == before, "it never settles"
        loads = [len(each.active) for each in claims.values()]
        assert max(loads) - min(loads) <= 1
        assert sorted(n for each in claims.values() for n in each.active) == [*range(partitions)]
        copies = Counter(n for each in claims.values() for n in each.standby)
        assert [copies[n] for n in range(partitions)] == [
            min(replicas, len(claims) - 1)
        ] * partitions
