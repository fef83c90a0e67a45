"""The web page, in a real Chromium, against two real workers that share the fleet by Redis."""

import json
import re
import uuid
from contextlib import closing
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import act, tasks
from tests.support.browser import names
from tests.support.redis import RedisServer
from tests.support.runs import runs, troubled_fleet
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms

ODD_NAMES = ["<script>", "a/b", 'a"b', "a&q=b #c+%2F", "<img src=x>", "x" * 120]
ODD_TENANT = "<b>odd"
RIGHT_TO_LEFT = ["bot\u200f", "\u202ebot", "\u05e1\u05d5\u05db\u05df"]
LONG_NAME = "customer_support_escalation_router"
CROWD = 1100
NOW = now_ms()


def fleet():
    yield from simulate(seed=1, end_ms=NOW, days=10)
    for name in ODD_NAMES:
        yield from tasks("blocked", 10, NOW, tenant=ODD_TENANT, agent=name)
    for name in [*RIGHT_TO_LEFT, LONG_NAME, "caf\u00e9", "zed"]:
        yield from tasks("blocked", 10, NOW, tenant="world", agent=name)
    # The first has been silent since last night, and all the others' events come after its own.
    yield act("heartbeat", NOW - 10 * HOUR_MS, tenant="night", agent="owl")
    for n in range(CROWD):
        yield act("heartbeat", NOW - 2 * HOUR_MS, tenant="crowd", agent=f"bot-{n:04}")
    yield from tasks("blocked", 12, NOW, tenant="crowd", agent="zed")
    yield from runs(20, NOW - MINUTE_MS, "errored", gap=1000, tenant="shop", agent="crasher")
    yield from runs(1, NOW - 5000, tenant="shop", agent="crasher")
    yield act("project", NOW, tenant="empty", project_type="saas")
    for action in troubled_fleet(NOW - 80 * MINUTE_MS):
        if action.time < NOW - MINUTE_MS:
            action.tenant = "ops"
            yield action
    # It fell three days ago, and has come only part of the way back.
    slider = {"tenant": "slide", "agent": "slider"}
    yield from tasks("green", 300, NOW - 4 * DAY_MS, **slider)
    yield from tasks("blocked", 9, NOW - 3 * DAY_MS, **slider)
    yield from tasks("green", 5, NOW, **slider)


@pytest.fixture(scope="module")
def workers(browser, kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with RedisServer(folder) as redis:
        settings = Settings(
            broker=kafka.address,
            prefix=f"page-{uuid.uuid4().hex}",
            partitions=2,
            redis=redis.url,
            grace_seconds=1,
            import_grace_seconds=2,
            trace_url="https://phoenix.example/traces/{trace}",
        )
        with closing(Cluster(settings, folder)) as cluster:
            send_actions(settings, list(fleet()))
            both = cluster.worker(wait=False), cluster.worker(wait=False)
            wait_for(lambda: [len(each.partitions()) for each in both] == [1, 1], 90)
            cluster.settle()
            for each in both:
                wait_for(lambda w=each: is_whole(w), what="the whole fleet in Redis")
            yield both


def ask(worker, route):
    return json.loads(worker.get(f"/v1/{route}"))


def is_whole(worker):
    crowd = ask(worker, "agents?tenant=crowd&limit=1")
    return not crowd["partial"] and crowd["counts"]["dormant"] == CROWD


@pytest.fixture
def worker(workers):
    return workers[0]


@pytest.fixture
def page(tab, worker):
    """Whatever a test does, nothing may go wrong in the console or leave the worker."""
    yield tab.page
    assert tab.errors == []
    assert [url for url in tab.requests if not url.startswith(f"{worker.url}/")] == []


def tile(page, label):
    return page.locator(".tile:visible", has=page.get_by_text(label, exact=True)).locator("dd")


def concern(page, title):
    return page.locator(".concern:visible", has=page.get_by_role("heading", name=title))


def test_it_opens_on_what_needs_attention_with_reasons_next_steps_and_traces(page, worker):
    page.goto(worker.url)
    outage = page.locator(".concern").first
    expect(outage).to_contain_text("tenant ops: 8 of the 13 agents that ran lately are failing")
    expect(outage).to_contain_text("Next: Check what they share")
    expect(outage).to_be_in_viewport()
    trace = re.compile(r"https://phoenix.example/traces/trace-\d+")
    expect(outage.get_by_role("link", name="trace")).to_have_attribute("href", trace)

    page.goto(f"{worker.url}/#tenant=ops")
    concern(page, "Failing").get_by_role("link", name="crasher-0").click()
    attention = page.locator("#agent-body > *").first
    expect(attention).to_contain_text("errored with Overloaded")
    link = attention.get_by_role("link").first
    expect(link).to_have_attribute("href", "https://phoenix.example/traces/trace-78")


def test_the_page_the_report_and_either_workers_api_agree(page, workers, capsys):
    def unaged(text):
        return re.sub(r"for [\d.]+ \w+|since just now", "for a while", text)

    def listed(worker):
        return [
            (
                group["title"] + f" ({group['total']:,})" * (group["total"] > 1),
                group["next_step"],
                [(c["tenant"], c["agent"], unaged(c["reason"])) for c in group["cases"]],
            )
            for group in ask(worker, "concerns?limit=3")["groups"]
        ]

    def disagreements():
        page.goto("about:blank")
        page.goto(workers[0].url)
        expect(page.locator(".concern").first).to_be_visible()
        drawn, groups = page.locator(".concern").all_text_contents(), listed(workers[0])
        assert run(["report", "--url", workers[1].url]) in (0, 1)
        report = unaged(" ".join(capsys.readouterr().out.split()))
        if len(drawn) != len(groups) or groups != listed(workers[1]):
            return [drawn, groups]
        return [
            words
            for (title, next_step, cases), text in zip(groups, drawn, strict=True)
            for words in (title, next_step, *(reason for _, _, reason in cases))
            if words not in unaged(text) or words not in report
        ]

    assert len(listed(workers[0])) >= 5
    # A tenant's W is judged at the end of a minute, which may fall between two of the reads.
    assert not disagreements() or disagreements() == []
    counts = ask(workers[1], "agents")["counts"]
    figures = [counts["agents"], counts["attention"], *counts["concerns"].values()]
    expect(page.locator("#counts b")).to_have_text([f"{each:,}" for each in figures])


def test_twenty_crashes_in_twenty_one_runs_do_not_read_as_healthy(page, worker):
    page.goto(f"{worker.url}/#tenant=shop")
    row = page.locator("#rows tr")
    expect(row).to_contain_text("95% errored20 of 21; 1 clean")
    expect(row).not_to_contain_text(re.compile("active|100%"))
    expect(row.locator(".badge")).to_have_text(re.compile("failing|erroring"))


def test_a_count_is_a_filter(page, worker):
    page.goto(f"{worker.url}/#tenant=crowd")
    expect(page.locator("#range")).to_contain_text("1–25 of 1,101")
    expect(page.get_by_role("link", name="1,100 Dormant")).to_be_visible()
    page.get_by_role("link", name="1 Low W").click()
    expect(names(page)).to_have_text(["zed"])
    expect(page.locator("#rows tr > *")).to_contain_text(["zed", "under 0.5", "0.0412 actions"])
    expect(page.locator(".concern h3")).to_have_text(["Low W"])
    page.get_by_role("link", name="Show all").click()
    expect(names(page)).to_have_count(25)


def test_next_goes_to_the_top_of_the_list_and_back_undoes_each_step(page, worker):
    page.goto(worker.url)
    page.get_by_label("Tenant", exact=True).select_option("crowd")
    expect(page.locator("#range")).to_contain_text("1–25 of 1,101")
    for shown in ("26–50", "51–75"):
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#range")).to_contain_text(shown)
        expect(names(page).first).to_be_in_viewport()
    page.get_by_label("Search agents").press_sequentially("076", delay=300)
    expect(page.locator("#range")).to_contain_text("of 12")
    for shown in ("51–75", "26–50", "1–25 of 1,101"):
        page.go_back()
        expect(page.locator("#range")).to_contain_text(shown)
        expect(page.get_by_label("Search agents")).to_have_value("")
    page.go_back()
    expect(page.get_by_label("Tenant", exact=True)).to_have_value("")


def test_a_page_past_the_end_becomes_the_last(page, worker):
    page.goto(f"{worker.url}/#tenant=crowd&page=999")
    expect(page.locator("#range")).to_contain_text("1,101–1,101 of 1,101")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_search_finds_a_pasted_name(page, worker):
    page.goto(worker.url)
    for pasted, found in [
        ("  bot-0987 ", ["bot-0987"]),
        ("crowd / zed", ["zed"]),
        ("cafe\u0301", ["caf\u00e9"]),
        ("nobody", []),
    ]:
        page.get_by_label("Search agents").fill(pasted)
        expect(names(page)).to_have_text(found)
    expect(page.locator("#range")).to_have_text("No agent matches.")


def test_an_agents_view_has_its_runs_tools_and_tokens_over_time(page, worker):
    page.goto(f"{worker.url}/#tenant=shop&agent=crasher")
    expect(page.locator("#agent h2").first).to_have_text("Needs attention")
    expect(page.locator(".legend")).to_have_text(
        ["1 clean0 partial0 blocked20 errored", "21,000 input0 output", "21 ok0 denied0 error"]
    )
    expect(page.get_by_role("img", name="Runs a day").locator("rect.bad").first).to_be_visible()
    expect(page.locator(".tall tbody tr > *")).to_have_text(["search", "21", "0", "0"])


def test_a_warning_that_stays_open_while_w_rises_says_since_when(page, worker):
    page.goto(f"{worker.url}/#tenant=slide&agent=slider")
    warning = page.locator("section.card", has=page.get_by_role("heading", name="Early warning"))
    expect(warning).to_contain_text(re.compile(r"Open since .* \(3 days ago\). W has risen from"))


def test_tenants_have_an_overview_and_one_with_no_agents_is_there(page, worker):
    page.goto(worker.url)
    cards = {each["tenant"]: each for each in ask(worker, "tenants")["tenants"]}
    expect(page.locator("#tenants tbody tr")).to_have_count(len(cards))
    page.locator("#tenants").get_by_role("link", name="empty").click()
    expect(tile(page, "Its agents")).to_have_text("0")
    page.get_by_label("Tenant", exact=True).select_option("acme")
    acme = cards["acme"]
    expect(tile(page, "Phase")).to_have_text(acme["lifecycle"]["phase"])
    expect(tile(page, "Mean W")).to_contain_text(str(acme["w"]["score"])[:4])
    assert sorted(page.locator("#tenants tbody th").all_inner_texts()) == sorted(acme["tools"])


def test_a_share_just_under_one_is_not_100_percent(page, worker):
    def nearly_all(route):
        answer = route.fetch().json()
        tools = next(each for each in answer["tenants"] if each["tenant"] == "shop")["tools"]
        tools["search"] |= {"recent": 299 / 300, "usual": 1}
        route.fulfill(json=answer)

    wait_for(lambda: ask(worker, "tenants/shop")["tools"], what="the tenant's tools")
    page.route("**/v1/tenants?*", nearly_all)
    page.goto(f"{worker.url}/#tenant=shop")
    expect(page.locator("#tenants tbody td")).to_have_text(["21", "0", "99%", "100%"])
    page.unroute_all(behavior="ignoreErrors")


def test_the_history_keeps_a_quiet_tenants_night_and_filters_by_time_and_type(page, worker):
    def minute(time):
        return f"{datetime.fromtimestamp(time / 1000, UTC):%Y-%m-%dT%H:%M}"

    fell_silent, events = NOW - 10 * HOUR_MS + 30 * MINUTE_MS, page.locator("#feed li:has(.badge)")
    page.goto(f"{worker.url}/#tenant=night&agent=owl")
    expect(events.locator(".badge")).to_have_text(["agent.dormant"])
    expect(events.locator("time")).to_contain_text(minute(fell_silent)[-5:])

    page.goto(worker.url)
    page.get_by_label("Type", exact=True).select_option("agent.dormant")
    expect(events.locator(".badge")).to_have_text(["agent.dormant"] * 30)
    newest = events.all_text_contents()
    page.get_by_role("button", name="Older").click()
    expect(events.first).not_to_have_text(newest[0])
    assert not set(newest) & set(events.all_text_contents())

    page.get_by_label("Time", exact=True).select_option("Between…")
    page.get_by_label("From").fill(minute(fell_silent - MINUTE_MS))
    page.get_by_label("Until").fill(minute(fell_silent + MINUTE_MS))
    expect(events).to_have_text([re.compile("night / owl")])
    page.reload()
    expect(page.get_by_label("From")).to_have_value(minute(fell_silent - MINUTE_MS))
    page.get_by_label("Type", exact=True).select_option("tenant.outage")
    expect(page.locator("#feed-note")).to_contain_text("None match.")
    page.get_by_label("Time", exact=True).select_option("Last hour")
    expect(events).to_have_text([re.compile("tenant ops")])


def test_a_mute_from_the_page_shows_on_the_other_worker_until_it_is_ended(tab, workers):
    page, (first, second) = tab.page, workers
    page.goto(f"{first.url}/#tenant=night")
    concern(page, "Dormant").get_by_role("button", name="Mute").click()
    page.get_by_label("For", exact=False).last.select_option("4 hours")
    page.get_by_label("Note").fill("x" * 501)
    page.keyboard.press("Enter")
    expect(page.locator("#mute-refusal")).to_contain_text("501 characters")
    page.get_by_label("Note").fill("<b>moving</b> house")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_be_hidden()
    (mute,) = ask(first, "mutes")["mutes"]
    assert (mute["tenant"], mute["agent"], mute["concern"]) == ("night", "owl", "agent.dormant")
    lasts = datetime.fromisoformat(mute["until"]) - datetime.fromisoformat(mute["since"])
    assert lasts.total_seconds() == 4 * 3600

    page.goto(f"{second.url}/#tenant=night")
    expect(concern(page, "Dormant")).to_contain_text(re.compile("Muted until .*: <b>moving</b>"))
    expect(page.locator("#rows .badge")).to_have_text("dormant, muted")
    page.get_by_role("button", name="Unmute").click()
    expect(page.locator("#rows .badge")).to_have_text("dormant")
    assert [error for error in tab.errors if "400" not in error] == []


@pytest.mark.parametrize("name", RIGHT_TO_LEFT)
def test_a_right_to_left_name_leaves_the_sentence_in_order(page, worker, name):
    page.goto(f"{worker.url}/#tenant=world&agent={name}")
    sentence = page.locator("#feed p", has_text="W fell")
    expect(sentence).to_be_visible()
    page.goto(f"{worker.url}/#tenant=world&q={name}&type=w.low")
    expect(names(page).first).to_be_visible()
    assert page.evaluate(_BACKWARDS) == []


# The sentences in which a Latin letter or a digit is drawn to the left of the one before it.
_BACKWARDS = """() => [...document.querySelectorAll("#feed p, .case p")].filter((line) => {
  const texts = document.createTreeWalker(line, NodeFilter.SHOW_TEXT), range = new Range();
  let last = null;
  while (texts.nextNode()) {
    for (const { index } of texts.currentNode.data.matchAll(/[a-z0-9]/gi)) {
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + 1);
      const box = range.getBoundingClientRect();
      if (last && box.top < last.bottom - 4 && box.left < last.left) return true;
      last = box;
    }
  }
}).map((line) => line.textContent)"""


def test_a_link_needs_no_tenant(page, worker):
    page.goto(f"{worker.url}/#agent=owl")
    expect(page.get_by_role("heading", level=1)).to_have_text("owl in night")
    page.goto(f"{worker.url}/#agent=zed")
    expect(page.locator("#agent-body a")).to_have_text(["crowd / zed", "world / zed"])


def test_a_link_to_no_concern_is_explained(tab, worker):
    tab.page.goto(f"{worker.url}/#concern=w.lo")
    expect(tab.page.locator("#notice")).to_contain_text("did you mean 'w.low'?")


def test_odd_names_are_text_and_their_links_work(page, worker):
    page.goto(worker.url)
    page.get_by_label("Tenant", exact=True).select_option(ODD_TENANT)
    expect(names(page)).to_have_text(sorted(ODD_NAMES))
    for name in ODD_NAMES:
        page.locator("#rows").get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(f"{name} in {ODD_TENANT}")
        expect(tile(page, "W")).to_contain_text("10 actions")
        expect(page.locator("#feed")).to_contain_text(f"{name}'s W fell")
        assert page.locator("script, img").count() == 1  # the page's own script
        page.go_back()


def test_a_link_opens_an_agent_with_its_history_and_explanation(page, worker):
    page.goto(f"{worker.url}/#tenant=crowd&agent=zed")
    expect(page.get_by_role("img", name="W went from 0.04 to 0.04")).to_be_visible()
    expect(page.locator(".channels dd")).to_have_text(["0.04", "unknown", "unknown", "unknown"])
    expect(page.locator("#feed .badge", has_text="w.low")).to_have_count(1)
    section = page.locator("details", has=page.locator("pre")).first
    section.locator("summary").click()
    wait_for_a_refresh(page)
    expect(section.locator("pre").first).to_be_visible()


def test_a_weak_channel_looks_bad_however_low_w_may_go(page, worker):
    def lenient(route):
        route.fulfill(json=route.fetch().json() | {"w_low": 0.01})

    page.route("**/v1/explanation?*", lenient)
    page.goto(f"{worker.url}/#tenant=crowd&agent=zed")
    expect(page.locator(".channels .bad")).to_have_count(1)
    page.unroute_all(behavior="ignoreErrors")


def wait_for_a_refresh(page):
    """The second poll only starts once the first has been drawn."""
    for _ in range(2):
        page.wait_for_event("request", lambda request: "/v1/transitions" in request.url)


def test_an_unknown_agent_is_said_to_be_unknown(tab, worker):
    tab.page.goto(f"{worker.url}/#tenant=crowd&agent=nobody")
    expect(tab.page.get_by_text("This worker knows no such agent.")).to_be_visible()
    expect(tab.page.locator("#pulse")).to_have_text("Live")


def test_the_keyboard_alone_finds_an_agent_and_comes_back(page, worker):
    page.goto(f"{worker.url}/#tenant=crowd")
    expect(names(page)).to_have_count(25)
    page.keyboard.type("/zed")
    expect(names(page)).to_have_text(["zed"])
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(names(page)).to_be_focused()
    expect(names(page)).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="zed in crowd")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(names(page)).to_be_focused()
    expect(page.get_by_label("Search agents")).to_have_value("zed")


def test_a_transition_appears_without_moving_focus_or_scroll(page, worker):
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(f"{worker.url}/#tenant=acme")
    last = names(page).nth(11)
    last.focus()
    name = last.inner_text()
    top = last.bounding_box()["y"]

    send_actions(worker.settings, tasks("blocked", 10, now_ms(), agent="newcomer"))
    expect(page.locator("#feed")).to_contain_text("newcomer's W fell")
    expect(names(page).nth(12)).to_have_text(name)
    expect(names(page).nth(12)).to_be_focused()
    assert abs(names(page).nth(12).bounding_box()["y"] - top) < 80  # at most the new row


@pytest.mark.parametrize("place", ["", "tenant=acme&agent=builder", "q=xxx", "tenant=ops&since=0"])
def test_nothing_overflows_a_phone(page, worker, place):
    page.set_viewport_size({"width": 360, "height": 720})
    page.goto(f"{worker.url}/#{place}")
    expect(page.locator("#board")).to_be_visible()
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_name_has_its_own_line_on_a_phone(page, worker):
    page.set_viewport_size({"width": 360, "height": 720})
    page.goto(f"{worker.url}/#q={LONG_NAME}")
    expect(names(page)).to_have_text([LONG_NAME])
    assert names(page).bounding_box()["height"] < 24


def test_it_works_behind_a_path_prefix(tab, page, worker):
    def proxy(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace("/pulse/", "/", 1)))

    page.route("**/pulse/**", proxy)
    page.goto(f"{worker.url}/pulse/")
    expect(names(page)).to_have_count(25)
    assert all(url.startswith(f"{worker.url}/pulse/") for url in tab.requests)
    page.unroute_all(behavior="ignoreErrors")
