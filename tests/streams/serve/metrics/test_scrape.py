import asyncio
import subprocess
from datetime import datetime
from random import Random

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS
from fleetpulse.scorers.agent import agent_card
from fleetpulse.streams.serve.metrics.catalogue import AGENT_GAUGES, RELEVANCE_GAUGES
from fleetpulse.streams.serve.metrics.families import family, render
from fleetpulse.streams.serve.metrics.figures import agent_figures, agent_samples
from fleetpulse.streams.serve.metrics.rota import Rota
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
    cards = [((s.tenant, s.agent), agent_figures(s, fleet.agents.view)) for s in states(fleet)]
    reference = render(*(family(gauge, ("tenant", "agent"), cards) for gauge in AGENT_GAUGES))

    def by_labels(text):
        names = {gauge.name for gauge in AGENT_GAUGES}
        return {key: value for key, value in series(text).items() if key[0] in names}

    found = by_labels(scraped(local_state_of(fleet)))
    assert found == by_labels(reference.decode())
    assert {key[1] for key in found} == set(NAMES)


def test_promtool_is_quiet_about_a_fleet_that_has_every_agent_series(fleet):
    text = scraped(local_state_of(fleet))
    names = {key[0] for key in series(text)}
    assert names >= {gauge.name for gauge in AGENT_GAUGES + RELEVANCE_GAUGES}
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
            (name.removeprefix("agent_"), *labels.values()): value
            for name, labels, value in agent_samples(state, view)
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


def test_a_rota_refreshes_everyone_in_turn_and_newcomers_at_once():
    rota = Rota(per_scrape=2)

    def figures(scrape, agents):
        rota.next_scrape()
        return "".join(rota.get(("acme", agent), str, scrape) for agent in agents)

    assert [figures(n, "abcde") for n in range(4)] == ["00000", "00110", "00112", "33112"]
    assert figures(4, "abcdef") == "334424"
