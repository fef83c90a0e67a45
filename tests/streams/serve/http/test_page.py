"""The web page, in a real Chromium, against real workers."""

import os
import subprocess
import uuid
from contextlib import closing

import pytest
from playwright.sync_api import expect

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import act, tasks
from tests.support.browser import Tab, chromium
from tests.support.programs import require
from tests.support.runs import troubled_fleet
from tests.support.workers import Cluster, now_ms

ODD_NAMES = ["<script>", "a/b", 'a"b', "a&q=b #c+%2F", "<img src=x>", "x" * 120]
ODD_TENANT = "<b>odd"
CROWD = 10_000


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def worker(browser, kafka, tmp_path_factory):
    """Holds the demo fleet, the odd names, and a crowd whose last agent is in trouble."""
    settings = Settings(broker=kafka.address, prefix=f"page-{uuid.uuid4().hex}", partitions=2)
    now = now_ms()
    actions = simulate(seed=1, end_ms=now, days=10)
    for name in ODD_NAMES:
        actions += tasks("blocked", 10, now, tenant=ODD_TENANT, agent=name)
    for n in range(CROWD - 1):
        actions.append(act("status", now, tenant="crowd", agent=f"bot-{n:04}", state="idle"))
    actions += tasks("blocked", 12, now, tenant="crowd", agent="zed")
    with closing(Cluster(settings, tmp_path_factory.mktemp("page"))) as cluster:
        running = cluster.worker(wait=False)
        send_actions(settings, actions)
        running.wait_ready()
        cluster.settle()
        yield running


@pytest.fixture
def tab(browser):
    with closing(Tab(browser)) as opened:
        yield opened


@pytest.fixture
def page(tab, worker):
    """Whatever a test does, nothing may go wrong in the console or leave the worker."""
    yield tab.page
    assert tab.errors == []
    assert [url for url in tab.requests if not url.startswith(f"{worker.url}/")] == []


def names(page):
    return page.locator("#rows a")


def tile(page, label):
    return page.locator(".tile:visible", has=page.get_by_text(label, exact=True)).locator("dd")


@pytest.mark.thorough
def test_ten_thousand_agents_are_paged_and_searched_with_the_worst_first(page, worker):
    page.goto(worker.url)
    page.get_by_label("Tenant").select_option("crowd")
    expect(page.locator("#range")).to_contain_text("1–25 of 10,000")
    expect(names(page)).to_have_count(25)
    expect(tile(page, "Low W")).to_have_text("1")
    worst, unscored = page.locator("#rows tr").all()[:2]
    expect(worst.locator("> *")).to_contain_text(["zed", "low W", "0.0412 actions"])
    expect(unscored.locator("td")).to_contain_text(["idle", "unknown", "unknown", "unknown"])

    page.get_by_role("button", name="Next").click()
    expect(page.locator("#range")).to_contain_text("26–50 of 10,000")
    page.get_by_label("Search agents").fill("bot-9876")
    expect(names(page)).to_have_text(["bot-9876"])
    page.get_by_label("Search agents").fill("nobody")
    expect(page.locator("#range")).to_have_text("No agent matches.")


def test_a_page_past_the_end_becomes_the_last(page, worker):
    page.goto(f"{worker.url}/#tenant=crowd&page=999")
    expect(page.locator("#range")).to_contain_text("9,976–10,000 of 10,000")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_odd_names_are_text_and_their_links_work(page, worker):
    page.goto(worker.url)
    page.get_by_label("Tenant").select_option(ODD_TENANT)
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
    page.evaluate("scrollTo(0, 50)")

    send_actions(worker.settings, tasks("blocked", 10, now_ms(), agent="newcomer"))
    expect(page.locator("#feed")).to_contain_text("newcomer's W fell")
    expect(names(page).nth(12)).to_have_text(name)
    expect(names(page).nth(12)).to_be_focused()
    assert page.evaluate("scrollY") == 50


@pytest.mark.parametrize("place", ["", "tenant=acme&agent=builder", "q=xxx"])
def test_nothing_overflows_a_phone(page, worker, place):
    page.set_viewport_size({"width": 360, "height": 720})
    page.goto(f"{worker.url}/#{place}")
    expect(page.locator("#board")).to_be_visible()
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_works_behind_a_path_prefix_and_says_when_an_answer_is_partial(tab, page, worker):
    def proxy(route):
        response = route.fetch(url=route.request.url.replace("/pulse/", "/", 1))
        body = response.body().replace(b'"partial":false', b'"partial":true')
        route.fulfill(response=response, body=body)

    page.route("**/pulse/**", proxy)
    page.goto(f"{worker.url}/pulse/")
    expect(page.locator("#notice")).to_contain_text("only part of the fleet")
    expect(names(page)).to_have_count(25)
    assert all(url.startswith(f"{worker.url}/pulse/") for url in tab.requests)
    page.unroute_all(behavior="ignoreErrors")


def test_a_first_visit_from_the_token_to_an_agent_to_an_outage(tab, cluster):
    """One story, because each worker takes seconds to start."""
    require("curl")
    token, page = "open-sesame-0123456789", tab.page
    worker = cluster.worker(token=token, partitions=1)
    assert page.goto(worker.url).status == 401
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wröng ✗\n")
    expect(page.get_by_role("alert")).to_have_text("The worker refused that token.")
    page.keyboard.type(f"{token}\n")
    expect(page.get_by_role("heading", name="No agents yet")).to_be_visible()

    page.reload()
    expect(page.get_by_role("heading", name="No agents yet")).to_be_visible()
    assert token not in page.content() + "".join(tab.requests)
    assert page.evaluate("localStorage.length") == 0

    command = page.locator("#first-action").inner_text()
    environment = {"PATH": os.environ["PATH"], "FLEETPULSE_TOKEN": token}
    subprocess.run(command, shell=True, env=environment, check=True, capture_output=True)
    expect(names(page)).to_have_text(["builder"])
    expect(page.locator("#rows")).to_contain_text("provisional, 1 action")
    assert [error for error in tab.errors if "401" not in error] == []

    worker.kill()
    expect(page.locator("#notice")).to_contain_text("out of reach. What you see is from")
    expect(names(page)).to_have_text(["builder"])
    worker.start()
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#notice")).to_be_empty()


def test_incidents_come_first_and_lead_to_their_traces(tab, cluster):
    worker = cluster.worker(trace_url="https://phoenix.example/traces/{trace}")
    now, page = now_ms(), tab.page
    actions = [each for each in troubled_fleet(now - 80 * 60_000) if each.time < now - 60_000]
    send_actions(cluster.settings, actions)
    page.goto(worker.url)
    fleet = page.locator("#fleet-concerns")
    expect(fleet).to_contain_text("Outage: 8 of the 13 agents that ran lately are failing")
    expect(tile(page, "Incidents")).to_have_text("9")
    expect(page.locator("#rows tr").first).to_contain_text("failing")

    names(page).first.click()
    attention = page.locator("#agent section", has_text="Needs attention").first
    expect(attention).to_contain_text("errored with Overloaded")
    link = attention.get_by_role("link").first
    expect(link).to_have_attribute("href", "https://phoenix.example/traces/trace-78")
    assert tab.errors == []
