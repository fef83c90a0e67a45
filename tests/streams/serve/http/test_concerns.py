"""The one list of concerns, the counts as filters, and the search."""

from urllib.parse import urlencode

import pytest

from fleetpulse.schemas.mutes import Mute, Mutes
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.streams.reports.report.attention import attention_section
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import T0, act, random_actions, tasks
from tests.support.api import get, holding, names
from tests.support.runs import runs, troubled_fleet
from tests.support.stages import Driver
from tests.support.workers import now_ms


def ask(driver, route, **parameters):
    status, body = get(holding(driver), f"/v1/{route}?{urlencode(parameters)}")
    assert status == 200, body
    return body


def assert_all_agree(driver):
    """The list and the counts come from kept rows, and the report from whole cards."""
    scorecard, groups = ask(driver, "scorecard"), ask(driver, "concerns")["groups"]
    findings = attention_section(Snapshot.of(scorecard)).blocks if groups else []
    for group, finding in zip(groups, findings, strict=True):
        assert finding.title == group["title"] + f" ({group['total']:,})" * (group["total"] > 1)
        assert finding.next_step == group["next_step"]
        assert len(group["cases"]) == min(5, group["total"])
        for case, line in zip(group["cases"], finding.reasons, strict=False):
            assert line.endswith(f"{case['agent'] or case['tenant']}: {case['reason']}")
    cards = [card for each in scorecard["tenants"].values() for card in each["agents"].values()]
    held = [name for card in cards for name in {each["name"] for each in card["concerns"]}]
    counts = ask(driver, "agents")["counts"]
    assert counts["concerns"] == {name: held.count(name) for name in held}
    assert counts["attention"] == sum(bool(card["concerns"]) for card in cards)
    return {group["name"] for group in groups}


@pytest.mark.parametrize("seed", range(3))
def test_the_list_the_counts_and_the_report_agree_as_actions_and_days_pass(seed):
    driver, seen = Driver(Settings(), T0), set()
    actions = list(random_actions(seed, 900, agents=("a", "b", "c")))
    for start in range(0, len(actions), 150):
        some = actions[start : start + 150]
        driver.move_to(max(driver.now, *(action.time for action in some)))
        driver.send(some)
        seen |= assert_all_agree(driver)
    for days in (1, 8, 40, 70):
        driver.move_to(driver.now + days * DAY_MS)
        seen |= assert_all_agree(driver)
    assert len(seen) >= 3


def test_they_agree_on_the_demo_and_during_an_outage():
    driver = Driver(Settings(), T0)
    actions = [each for each in troubled_fleet(T0 - 75 * MINUTE_MS) if each.time < T0]
    driver.send(simulate(seed=1, end_ms=T0, days=80) + actions)
    driver.move_to(T0 + 2 * MINUTE_MS)
    assert {"tenant.outage", "agent.failing", "relevance.unused"} <= assert_all_agree(driver)


@pytest.fixture
def crowd():
    """Thirty dormant agents, behind which a low one and a crashing one would be lost."""
    driver = Driver(Settings(), T0)
    driver.send(act("heartbeat", T0 - n * 1000, agent=f"quiet-{n:02}") for n in range(30))
    driver.move_to(T0 + HOUR_MS)
    now = driver.now
    driver.send(tasks("blocked", 10, now, agent="bad") + tasks("green", 10, now, agent="fine"))
    driver.send(runs(20, now - 30_000, "errored", gap=1000, agent="crasher"))
    driver.send(runs(1, now - 5000, agent="crasher"))
    return driver


def test_every_count_is_a_filter(crowd):
    counts = ask(crowd, "agents")["counts"]
    wanted = counts | counts["concerns"]
    del wanted["agents"], wanted["concerns"]
    assert {name: ask(crowd, "agents", concern=name)["total"] for name in wanted} == wanted
    assert (wanted["agent.dormant"], wanted["attention"]) == (30, 32)
    low = ask(crowd, "agents", concern=" W.Low")
    assert (names(low), low["counts"]) == (["bad"], counts)
    status, body = get(holding(crowd), "/v1/agents?concern=w.lo")
    assert (status, body["error"]) == (400, "There is no concern 'w.lo'; did you mean 'w.low'?")


def test_twenty_crashes_in_twenty_one_runs_do_not_read_as_100_percent(crowd):
    (card,) = ask(crowd, "agents", agent="crasher")["agents"]
    shown = card["fields"]["calibration"]
    assert (shown["value"], shown["note"]) == ("95% errored", "20 of 21; 1 clean")
    assert any(each["badge"] for each in card["concerns"])
    assert names(ask(crowd, "agents"))[-1] == "fine"


def test_a_group_is_paged_with_the_longest_silence_first_and_the_muted_last(crowd):
    local_state = holding(crowd)
    mute = Mute(agent="quiet-29", since=0, until=now_ms() + HOUR_MS, note="known")
    local_state.mutes.mutes = Mutes([mute])

    def page(offset):
        path = f"/v1/concerns?concern=agent.dormant&limit=2&offset={offset}"
        (group,) = get(local_state, path)[1]["groups"]
        assert (group["total"], group["muted"]) == (30, 1)
        return [(case["agent"], case["mute"]) for case in group["cases"]]

    assert page(0) == [("quiet-28", None), ("quiet-27", None)]
    assert page(28) == [("quiet-00", None), ("quiet-29", mute.card())]
    explained = get(local_state, "/v1/explanation?tenant=acme&agent=quiet-29")[1]
    assert explained["mutes"] == {"agent.dormant": mute.card()}


@pytest.mark.parametrize(
    "typed",
    [
        "  caf\u00e9-bot\t",
        "acme / caf\u00e9-bot",
        "cafe\u0301-BOT",
        "\u2068caf\u00e9\u200b-bot\u2069",
    ],
)
@pytest.mark.parametrize("name", ["caf\u00e9-bot", "cafe\u0301-bot"])
def test_a_pasted_name_is_found(name, typed):
    driver = Driver(Settings(), T0)
    driver.send(act("heartbeat", agent=each) for each in (name, "cafe-bot"))
    assert ask(driver, "agents", q=typed)["total"] == 1


def test_a_tenant_is_listed_with_or_without_agents(crowd):
    crowd.send([act("project", crowd.now, tenant="empty", project_type="saas")])
    sizes = {each["tenant"]: each["agents_count"] for each in ask(crowd, "tenants")["tenants"]}
    assert sizes == {"acme": 33, "empty": 0}
    assert [each["tenant"] for each in ask(crowd, "tenants", tenant="empty")["tenants"]] == [
        "empty"
    ]
