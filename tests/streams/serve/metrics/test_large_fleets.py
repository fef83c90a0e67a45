"""Past `max_exported_agents`, a scrape rests on what was kept, and on work between scrapes."""

import asyncio
import threading
from collections import Counter
from random import Random

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.scorers.efs.dimensions import Ecosystem
from fleetpulse.scorers.relevance import Yardstick
from fleetpulse.streams.engine.turns import Foreground
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.serve import large_tenants
from fleetpulse.streams.serve.metrics import relevance, scrape
from fleetpulse.streams.serve.metrics.scrape import prepare_scrape
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import T0, act, tasks
from tests.support.scrapes import local_state_of, scraped, series
from tests.support.stages import Driver


def with_spare_time(driver):
    local_state = local_state_of(driver)
    vars(local_state.engine).update(caught_up=True, settled=True, foreground=Foreground())
    return local_state


def prepared(local_state):
    while asyncio.run(prepare_scrape(local_state)):
        pass


def agents_with(name, found):
    return {(key[2], key[1]) for key in found if key[0] == name}


def counts_by_the_cards(driver):
    counts = Counter()
    for (tenant, _), agent in driver.agents.agents.items():
        if not (liveness := agent.liveness).retired:
            counts["partition_agents", "0", tenant] += 1
            counts["partition_armed_agents", "0", tenant] += liveness.expected(Settings())
            counts["partition_dormant_agents", "0", tenant] += liveness.dormancy is not None
    return dict(counts)


@pytest.mark.parametrize("seed", range(3))
def test_the_kept_counts_follow_whatever_happens_to_agents(seed):
    rng, driver = Random(seed), Driver(Settings(max_exported_agents=4), T0)
    local_state, most = with_spare_time(driver), Counter()
    for _ in range(60):
        for _ in range(rng.randrange(5)):
            tenant, agent = rng.choice("xy"), rng.choice("abcdefg")
            state = rng.choice(("working", "working", "working", "idle", "retired"))
            if rng.random() < 0.15:
                driver.forget(Forget(tenant, rng.choice((agent, agent, None))))
            else:
                driver.send([act("status", driver.now, tenant=tenant, agent=agent, state=state)])
        driver.move_to(driver.now + rng.choice((MINUTE_MS, MINUTE_MS, HOUR_MS, DAY_MS)))
        if rng.random() < 0.2:
            prepared(local_state)
        found, wanted = series(scraped(local_state)), counts_by_the_cards(driver)
        assert {key: n for key, n in found.items() if key[0].startswith("partition_")} == wanted
        most |= Counter(wanted)

        agents = driver.agents.agents
        serving = {name for name, each in agents.items() if not each.liveness.retired}
        dormant = {name for name in serving if agents[name].liveness.dormancy}
        shown = agents_with("agent_dormant", found)
        assert shown <= serving and len(shown) == min(4, len(serving))
        assert len(shown & dormant) == min(4, len(dormant))
    assert most["partition_dormant_agents", "0", "x"] > 1


def test_between_scrapes_it_finds_a_concern_that_raised_no_event(monkeypatch):
    monkeypatch.setattr(scrape, "_RANKING_SECONDS", -1)  # as if the scrape had got to nobody
    driver = Driver(Settings(max_exported_agents=1, w_low=0.01, w_recovered=0.02), T0)
    local_state = with_spare_time(driver)
    driver.send([*tasks("green", 20, agent="well"), *tasks("blocked", 20, agent="weak")])
    assert not driver.transitions()
    assert agents_with("agent_w_score", series(scraped(local_state))) == {("acme", "well")}
    prepared(local_state)
    assert agents_with("agent_w_score", series(scraped(local_state))) == {("acme", "weak")}


def test_lines_that_were_prepared_do_not_hide_a_later_change():
    driver = Driver(Settings(max_exported_agents=1), T0)
    local_state = with_spare_time(driver)
    driver.send([*tasks("green", 20, agent="first"), *tasks("green", 20, agent="second")])
    prepared(local_state)
    driver.send(tasks("blocked", 1, agent="first"))
    score = driver.cards()["acme"]["agents"]["first"]["w"]["score"]
    assert series(scraped(local_state))["agent_w_score", "first", "acme"] == score


def test_forgotten_names_do_not_pile_up_once_the_scrapes_have_stopped():
    driver = Driver(Settings(), T0)
    local_state = with_spare_time(driver)
    scraped(local_state)
    for number in range(20):
        driver.send([act("heartbeat", agent=f"run-{number}")])
        driver.forget(Forget("acme", f"run-{number}"))
    assert len(driver.agents.changes["metrics"]) == 20
    prepared(local_state)
    assert not driver.agents.changes["metrics"]


@pytest.mark.parametrize("cap", [0, 1, 7, 20, 59, 60])
def test_the_lowest_relevance_scores_of_all_tenants_are_exported(cap, monkeypatch):
    monkeypatch.setattr(relevance, "_SORTED_AT_ONCE", 3)
    rng, driver = Random(cap), Driver(Settings(max_exported_agents=cap), T0)
    for tenant in "abcdef":
        for agent in range(10):
            driver.send(tasks("green", rng.randint(1, 8), tenant=tenant, agent=f"a{agent}"))
    found = series(scraped(local_state_of(driver)))
    cards = [card for tenant in driver.cards().values() for card in tenant["agents"].values()]
    scores = sorted(card["relevance"]["score"] for card in cards)
    assert (
        sorted(n for key, n in found.items() if key[0] == "agent_relevance_score") == scores[:cap]
    )
    assert found["unexported_agents", "relevance"] == 60 - cap


def test_a_large_tenant_gets_the_same_series_and_its_agents_are_not_visited_on_the_loop(
    monkeypatch,
):
    driver, threads = Driver(Settings(), T0), set()
    driver.send(simulate(seed=1, end_ms=T0, tenants=2, per_day=2))
    driver.settle()
    small = series(scraped(local_state_of(driver)))

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*args):
            threads.add((name, threading.current_thread() is threading.main_thread()))
            return original(*args)

        monkeypatch.setattr(owner, name, watched)

    monkeypatch.setattr(large_tenants, "_QUICK_AGENTS", 0)
    watch(Ecosystem, "dimensions")
    watch(Yardstick, "scores")
    large = series(scraped(local_state_of(driver)))
    assert threads == {("dimensions", False), ("scores", False)}
    ours = [key for key in small if key[0].startswith(("agent_", "tenant_"))]
    assert [large[key] for key in ours] == [small[key] for key in ours]
