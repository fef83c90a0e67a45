import asyncio
import subprocess
from datetime import datetime
from random import Random

import pytest
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS
from fleetpulse.schemas.vocabulary import DIMENSIONS
from fleetpulse.scorers.agent import AGENT_MODELS, agent_card
from fleetpulse.scorers.catalog import MODELS
from fleetpulse.streams.serve.metrics.rotation import MAX_AGE_SCRAPES, Rotation
from fleetpulse.streams.serve.metrics.scrape import scrape
from tests.support.actions import T0, act, random_actions, signals, tasks
from tests.support.programs import require
from tests.support.scrapes import local_state_of, scraped, series
from tests.support.stages import Driver

NAMES = ("plain", 'a"b', "back\\slash\\n", "{a=1},b", "naïve 🤖", "<script>")


def behaviour(rng, time, agent):
    doubts = {"model_uncertainty": 1.0, "observation_uncertainty": 3.0}
    payloads = {
        "task": {"verdict": "green"},
        "model_call": {"outcome": "ok", "input_tokens": rng.randint(100, 200)},
        "heartbeat": {"run": "r"},
        "profile": {"every_seconds": 1e6},
        "dispatch": {"outcome": rng.choice(("clean", "errored", "blocked", "partial"))},
        "interaction": {"p": rng.random(), "accepted": rng.random() < 0.6},
        "replay": {"decision_id": rng.choice("xyz"), "decision": rng.choice("ab"), "expected": "a"},
        "prediction": {"predicted": rng.random(), "observed": rng.random()},
        "belief_update": {"prior": 0.0, "observation": 1.0, "posterior": rng.random(), **doubts},
    }
    return [act(kind, time, agent=agent, **fields) for kind, fields in payloads.items()]


@pytest.fixture(scope="module")
def fleet():
    """Agents with a long past and every figure, under awkward names."""
    past, rng = list(random_actions(1, 600, agents=NAMES)), Random(1)
    now = past[-1].time
    driver = Driver(Settings(), now)
    driver.send(past)
    driver.send(a for name in NAMES for _ in range(40) for a in behaviour(rng, now, name))
    finding = act("finding", now, finding_id="f", severity="p0", status="fail")
    driver.send([signals(now, production=5), finding])
    driver.move_to(now + HOUR_MS)
    assert not driver.dead_letters()
    return driver


def states(driver):
    return [each.state for each in driver.agents.agents.values()]


def test_the_fast_text_says_what_prometheus_client_would(fleet):
    registry, view, names = CollectorRegistry(), fleet.agents.view, set()
    for model in AGENT_MODELS.values():
        for gauge in model.gauges:
            names.add(name := f"agent_{gauge.name}")
            labels = filter(None, ("tenant", "agent", gauge.label))
            metric = Gauge(f"fleetpulse_{name}", gauge.help, list(labels), registry=registry)
            for state in states(fleet):
                reading = gauge.read(model.figures(getattr(state, model.key), view), view.settings)
                for own, value in reading.items() if gauge.label else [(None, reading)]:
                    if value is not None:
                        metric.labels(*filter(None, (state.tenant, state.agent, own))).set(value)
    reference = generate_latest(registry)

    def by_labels(text):
        return {key: value for key, value in series(text).items() if key[0] in names}

    found = by_labels(scraped(local_state_of(fleet)))
    assert found == by_labels(reference.decode())
    assert {key[1] for key in found} == set(NAMES)


def test_promtool_is_quiet_about_a_fleet_that_has_every_agent_series(fleet):
    text = scraped(local_state_of(fleet))
    names = {key[0] for key in series(text)}
    assert names >= {
        f"agent_{g.name}" for of, model in MODELS if of == "agent" for g in model.gauges
    }
    assert names >= {"tenant_w_score", "tenant_efs_gate", "tenant_swarm_toxicity"}
    command = [require("promtool"), "check", "metrics"]
    result = subprocess.run(command, input=text.encode(), capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_the_gauges_agree_with_the_scorecard(fleet):
    view, exported = fleet.agents.view, series(scraped(local_state_of(fleet)))
    for state in states(fleet):
        card = agent_card(state, view)
        w, windows, swarm = card["w"], card["calibration"]["windows"], card["swarm"]
        seen = datetime.fromisoformat(card["liveness"]["last_seen"]).timestamp()
        expected = {
            ("w_score",): w["score"],
            ("w_below_seconds",): w["seconds_below"],
            ("w_declining",): w["declining"],
            ("dormant",): card["liveness"]["state"] == "dormant",
            ("last_seen_timestamp_seconds",): seen,
            ("repeat_blocker",): windows["7d"]["repeat_blocker"],
            ("swarm_toxicity",): swarm["toxicity"],
            ("swarm_incoherence",): swarm["incoherence"],
            ("mismatch_trajectory", card["mismatch"]["trajectory"]): 1,
            ("gain_bias",): card["gain"]["bias"],
        }
        expected |= {("w_channel_score", name): w["channels"][name] for name in w["counting"]}
        for window, each in windows.items():
            expected["calibration_ratio", window] = each["ratio"]
            expected["error_ratio", window] = each["error_ratio"]
            expected["dispatches", window] = each["total"]
        found = {
            (name.removeprefix("agent_"), *(each for each in own if each != "acme")): value
            for (name, *labels), value in exported.items()
            for agent, *own in [labels or [None]]
            if agent == state.agent
        }
        assert expected.items() <= found.items()
        relevance = fleet.cards()["acme"]["agents"][state.agent]["relevance"]
        assert exported["agent_relevance_score", state.agent, "acme"] == relevance["score"]


def test_a_tenant_s_w_is_fresh_even_when_it_is_not_its_turn():
    driver, tenants = Driver(Settings(), T0), [f"team-{n}" for n in range(50)]
    local_state = local_state_of(driver)
    for verdict in ("green", "blocked"):
        driver.send(each for name in tenants for each in tasks(verdict, 20, tenant=name))
        found, cards = series(scraped(local_state)), driver.cards()
        for name in tenants:
            assert found["tenant_w_score", name] == pytest.approx(cards[name]["w"]["score"])


def test_a_retired_agent_has_no_series_and_a_provisional_one_no_w():
    driver = Driver(Settings(), T0)
    driver.send([*tasks("green", 20, agent="gone"), act("status", agent="gone", state="retired")])
    driver.send(tasks("blocked", 1, agent="new"))
    found = series(scraped(local_state_of(driver)))
    assert not [key for key in found if "gone" in key]
    assert found["partition_agents", "0", "acme"] == found["agent_armed", "new", "acme"] == 1
    assert ("agent_w_score", "new", "acme") not in found


def test_past_the_cap_trouble_comes_first_and_everyone_is_still_counted():
    driver = Driver(Settings(max_exported_agents=3), T0)
    for name in ("well-1", "well-2", "silent-1", "silent-2", "silent-3"):
        driver.send(tasks("green", 20, agent=name))
    driver.send(tasks("blocked", 15, agent="low"))
    driver.send(act("status", agent=name, state="idle") for name in ("well-1", "well-2", "low"))
    driver.move_to(T0 + HOUR_MS)
    found = series(scraped(local_state_of(driver)))
    assert {key[1] for key in found if key[0] == "agent_dormant"} == {"low", "silent-1", "silent-2"}
    relevant = {key[1] for key in found if key[0] == "agent_relevance_score"}
    assert len(relevant) == 3
    assert "low" in relevant  # it was invoked least
    assert found["unexported_agents", "scores"] == found["unexported_agents", "relevance"] == 3
    assert found["partition_dormant_agents", "0", "acme"] == 3
    assert found["partition_armed_agents", "0", "acme"] == 3


def test_overlapping_scrapes_share_one_rendering_even_if_the_first_hangs_up(fleet):
    async def scrapes():
        local_state = local_state_of(fleet)
        first, *others = [asyncio.create_task(scrape(local_state)) for _ in range(3)]
        await asyncio.sleep(0)
        first.cancel()
        return *await asyncio.gather(*others), await scrape(local_state)

    second, third, later = asyncio.run(scrapes())
    assert second is third
    assert later is not third


def kept(rotation, key, version, fresh, cost=1):
    if rotation.find(key, version) is None:
        rotation.keep(key, version, fresh, cost)
    return rotation.find(key, version)


def test_a_rotation_refreshes_everyone_in_turn_and_newcomers_at_once():
    rotation = Rotation(per_scrape=2)

    def figures(scrape, agents, changed=""):
        rotation.next_scrape()
        return "".join(kept(rotation, agent, agent in changed, str(scrape)) for agent in agents)

    assert [figures(n, "abcde") for n in range(4)] == ["00000", "11000", "11220", "31223"]
    assert figures(4, "abcdef") == "344234"
    assert figures(5, "abcdef", changed="f") == "544535"


def test_no_figure_outlasts_twenty_scrapes_in_a_large_fleet():
    rotation = Rotation(per_scrape=1)
    for scrape_number in range(3 * MAX_AGE_SCRAPES):
        rotation.next_scrape()
        oldest = min(kept(rotation, agent, None, scrape_number) for agent in range(1001))
        assert scrape_number - oldest < MAX_AGE_SCRAPES
    assert scrape_number - oldest > 1


def test_one_costly_figure_is_worked_out_only_every_twenty_scrapes():
    rotation, made = Rotation(per_scrape=1000), set()
    for scrape_number in range(3 * MAX_AGE_SCRAPES):
        made.add(kept(rotation, "tenant", None, scrape_number, cost=100_000))
        rotation.next_scrape()
    assert made == {0, MAX_AGE_SCRAPES, 2 * MAX_AGE_SCRAPES}


def test_a_gate_that_closes_shows_at_the_next_scrape_though_there_was_no_fitness():
    driver, tenants = Driver(Settings(), T0), [f"team-{n}" for n in range(200)]
    local_state = local_state_of(driver)
    driver.send(act("heartbeat", tenant=name) for name in tenants)
    assert not [key for key in series(scraped(local_state)) if key[0].startswith("tenant_efs")]
    for status, closed in (("fail", 1), ("pass", 0)):
        finding = {"finding_id": "leak", "severity": "p0", "status": status}
        driver.send(act("finding", tenant=name, **finding) for name in tenants)
        found = series(scraped(local_state))
        assert {found["tenant_efs_gate", "open_p0", name] for name in tenants} == {closed}


@pytest.mark.parametrize(("days", "apart", "flag"), [(2, 3, 0), (7, 3, 1), (7, 10, 0), (14, 10, 1)])
def test_the_repeat_blocker_gauge_follows_its_window(days, apart, flag):
    driver = Driver(Settings(repeat_blocker_days=days), T0)
    driver.send(act("dispatch", time, outcome="blocked") for time in (T0 - apart * DAY_MS, T0))
    assert (
        series(scraped(local_state_of(driver)))["agent_repeat_blocker", "builder", "acme"] == flag
    )


def test_a_family_s_name_stays_text():
    driver, name = Driver(Settings(), T0), 'a"b\\c'
    scores = dict.fromkeys(DIMENSIONS, 3)
    driver.send([act("maturity", family=name, scores=scores, critical=list(DIMENSIONS))])
    assert series(scraped(local_state_of(driver)))["tenant_maturity_level", name, "acme"] == 3


def test_past_the_cap_an_agent_gets_its_series_as_soon_as_any_alert_needs_them():
    driver = Driver(Settings(max_exported_agents=1), T0)
    local_state = local_state_of(driver)
    driver.send(act("status", agent=f"a{n}", state="idle") for n in range(3000))

    def exported():
        return {key[1] for key in series(scraped(local_state)) if key[0] == "agent_dormant"}

    assert exported() == {"a0"}
    driver.send([act("dispatch", agent="a2999", outcome="blocked")])
    assert exported() == {"a0"}
    driver.send([act("dispatch", agent="a2999", outcome="blocked")])
    assert exported() == {"a2999"}
