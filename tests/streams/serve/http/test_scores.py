from unittest.mock import ANY
from urllib.parse import quote, urlencode

import pytest
from msgspec import json

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS
from fleetpulse.streams.serve.readmodel import local
from tests.support.actions import T0, act, tasks
from tests.support.api import get, holding, names
from tests.support.stages import Driver

ODD_NAMES = ["a/b", 'a"b', "%2F", "..", "<script>", "{x}", "a b+c?#", "é"]


@pytest.fixture
def driver():
    driver = Driver(Settings(), T0)
    driver.send(tasks("green", 20, agent="silent"))
    driver.move_to(T0 + HOUR_MS)
    now = driver.now
    driver.send(tasks("green", 10, now, agent="good") + tasks("blocked", 10, now, agent="bad"))
    driver.send([act("status", now, agent="a-new", state="idle")])
    driver.send(tasks("green", 12, now, tenant="other", agent="guest"))
    return driver


def test_the_routes_are_parts_of_the_scorecard(driver):
    local_state, cards = holding(driver), json.decode(json.encode(driver.cards()))
    scorecard = get(local_state, "/v1/scorecard")[1]
    stamp = {
        "at": scorecard["at"],
        "now": ANY,
        "partial": False,
        "partial_reason": None,
        "stale": None,
    }
    assert scorecard["tenants"] == cards
    assert get(local_state, "/v1/tenants/acme")[1] == stamp | cards["acme"]
    assert (
        get(local_state, "/v1/tenants/acme/agents/bad")[1] == stamp | cards["acme"]["agents"]["bad"]
    )
    narrowed = get(local_state, "/v1/scorecard?agent=bad")[1]["tenants"]
    assert [name for card in narrowed.values() for name in card["agents"]] == ["bad"]
    del cards["acme"]["agents"]
    assert get(local_state, "/v1/tenants")[1]["tenants"][0] == {
        "tenant": "acme",
        "agents_count": 4,
        **cards["acme"],
    }


def test_order_paging_and_search(driver):
    local_state = holding(driver)
    assert names(get(local_state, "/v1/tenants/acme/agents")[1]) == [
        "bad",
        "good",
        "silent",
        "a-new",
    ]
    first = get(local_state, "/v1/agents?limit=3")[1]
    assert (names(first), first["total"], first["next"]) == (["silent", "bad", "good"], 5, 3)
    assert first["counts"] == {
        "agents": 5,
        "dormant": 1,
        "low": 1,
        "declining": 0,
        "incidents": 0,
        "attention": 2,
        "concerns": {"agent.dormant": 1, "w.low": 1},
    }
    last = get(local_state, "/v1/agents?limit=2&offset=3")[1]
    assert (names(last), last["next"]) == (["guest", "a-new"], None)
    assert names(get(local_state, "/v1/agents?q=G")[1]) == ["good", "guest"]
    assert names(get(local_state, "/v1/agents?q=G&tenant=other")[1]) == ["guest"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_name_can_be_asked_for(name):
    driver = Driver(Settings(), T0)
    driver.send(tasks("green", 10, tenant=name, agent=name))
    local_state, segment = holding(driver), quote(name, safe="")
    path = f"/v1/tenants/{segment}/agents/{segment}"
    query = urlencode({"tenant": name, "agent": name})
    for route in (path, f"/v1/agent?{query}"):
        assert get(local_state, route)[1]["w"]["actions"] == 10
    for route in (f"{path}/explanation", f"/v1/explanation?{query}"):
        assert get(local_state, route)[1]["title"] == f"{name} in tenant {name}"


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/v1/tenants/nobody", 404, "no tenant 'nobody'"),
        ("/v1/tenants/nobody/agents", 404, "no tenant 'nobody'"),
        ("/v1/tenants/acme/agents/nobody/explanation", 404, "no agent 'nobody'"),
        ("/v2", 404, "no route"),
        ("/v1/agent?tenant=acme", 400, "Name the agent"),
        ("/v1/agents?limit=0", 400, "limit must"),
        ("/v1/agents?offset=-1", 400, "offset must"),
        ("/v1/transitions?limit=many", 400, "limit must"),
        ("/v1/transitions?type=w.lo", 400, "w.low"),
    ],
)
def test_a_mistake_is_named(driver, path, status, words):
    found, body = get(holding(driver), path)
    assert found == status
    assert words in body["error"]


def test_a_worker_with_part_of_the_fleet_says_so(driver):
    local_state = holding(driver, partitions=2)
    assert get(local_state, "/v1/agents")[1]["partial"]
    assert "another may hold it" in get(local_state, "/v1/agent?agent=nobody")[1]["error"]


def test_a_page_of_a_large_fleet_builds_only_its_own_cards(monkeypatch):
    driver = Driver(Settings(), T0)
    driver.send(act("task", agent=f"a{n:04}", verdict="green") for n in range(4500))
    driver.send(tasks("blocked", 10, agent="a4400"))
    expected = json.decode(json.encode(driver.cards()["acme"]))
    built, build = [], local.agent_card
    monkeypatch.setattr(local, "agent_card", lambda *args: built.append(1) or build(*args))
    page = get(holding(driver), "/v1/agents?limit=3")[1]
    assert (names(page), page["total"], len(built)) == (["a4400", "a0000", "a0001"], 4500, 3)
    assert expected.items() <= get(holding(driver), "/v1/tenants/acme")[1].items()


def test_a_list_and_an_explanation_give_the_concerns_and_fields(driver):
    silent, bad, good = get(holding(driver), "/v1/agents?limit=3")[1]["agents"]
    assert [each["reason"] for each in silent["concerns"]] == [
        "silent for 60 min, since 2026-01-01 00:00Z"
    ]
    assert [(each["name"], each["badge"]) for each in bad["concerns"]] == [("w.low", "low W")]
    assert good["concerns"] == []
    assert bad["fields"]["w"] == {"label": "W", "value": "0.05", "note": "10 actions"}
    assert bad["fields"]["calibration"]["value"] is None
    explained = get(holding(driver), "/v1/explanation?tenant=acme&agent=bad")[1]
    assert (explained["concerns"], explained["fields"]) == (bad["concerns"], bad["fields"])
