"""What the page says while something is wrong with the monitor itself."""

import os
import re
import signal
import subprocess
from contextlib import closing

import pytest
from kafka import KafkaProducer
from playwright.sync_api import expect

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.actions import act, tasks
from tests.support.browser import names
from tests.support.programs import require
from tests.support.redis import RedisServer
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms

pytestmark = pytest.mark.slow


def test_a_first_visit_from_the_token_to_an_agent(tab, cluster):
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

    send_actions(cluster.settings, [act("project", now_ms(), project_type="saas")])
    expect(page.get_by_role("heading", name="Tenant acme")).to_be_visible()
    expect(page.locator("#range")).to_have_text("No agents yet.")

    command = page.locator("#first-action").text_content()
    environment = {"PATH": os.environ["PATH"], "FLEETPULSE_TOKEN": token}
    subprocess.run(command, shell=True, env=environment, check=True, capture_output=True)
    expect(names(page)).to_have_text(["builder"])
    expect(page.locator("#rows")).to_contain_text("provisional, 1 action")
    assert [error for error in tab.errors if "401" not in error] == []


def test_each_trouble_of_the_monitor_is_named_and_nothing_stays_green(tab, tmp_path):
    """One story, because a broker and two workers take long to start."""
    with LocalKafka(tmp_path / "kafka") as kafka, RedisServer(tmp_path) as redis:
        settings = Settings(broker=kafka.address, partitions=2, redis=redis.url)
        with closing(Cluster(settings, tmp_path)) as cluster:
            actions = [t for n in range(30) for t in tasks("green", 1, now_ms(), agent=f"a{n:02}")]
            send_actions(settings, actions)
            first, second = cluster.worker(wait=False), cluster.worker(wait=False)
            wait_for(lambda: len(first.partitions()) == len(second.partitions()) == 1, 90)
            page = tab.page
            page.goto(first.url)
            is_live(page)
            redis_goes(page, redis)
            scoring_lags(page, cluster)
            the_worker_hangs(page, first)
            kafka.kill()
            is_old(page, "Kafka is away", r"Kafka.* These figures are \d+ s old")
            the_worker_dies(page, first)
    assert [error for error in tab.errors if "Failed to load" not in error] == []


def is_live(page):
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#notice")).to_be_empty()
    expect(page.locator("#rows .good")).to_have_count(25)
    expect(page.locator("#fleet-concerns")).to_contain_text("Nothing, on the evidence so far.")


def is_old(page, word, notice):
    expect(page.locator("#pulse")).to_have_text(word)
    expect(page.locator("#notice")).to_contain_text(re.compile(notice))
    expect(page.locator("#notice")).not_to_contain_text("Redis")
    expect(page.locator("#rows .badge").first).to_have_text("was active")
    expect(page.locator("#fleet .good")).to_have_count(0)


def redis_goes(page, redis):
    redis.kill()
    expect(page.locator("#pulse")).to_have_text("Partial")
    expect(page.locator("#notice")).to_contain_text("cannot use Redis")
    expect(page.locator("#fleet-concerns .good")).to_have_count(0)
    redis.start()
    is_live(page)


def scoring_lags(page, cluster):
    """An open transaction keeps a worker from reading on."""
    options = {"bootstrap_servers": cluster.settings.broker, "transactional_id": "in-the-way"}
    with closing(KafkaProducer(**options)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(cluster.topics.actions, b"{}", partition=0).get(30)
        is_old(page, "Behind", r"Scoring is behind.* These figures are \d+ s old")
        producer.abort_transaction()
    is_live(page)


def the_worker_hangs(page, worker):
    worker.process.send_signal(signal.SIGSTOP)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#range")).to_have_text("Not loaded.")
    expect(names(page)).to_have_count(0)
    worker.process.send_signal(signal.SIGCONT)
    expect(page.locator("#range")).to_contain_text("26–30 of 30")
    page.go_back()
    is_live(page)


def the_worker_dies(page, worker):
    worker.kill()
    is_old(page, "Not live", "out of reach. What you see is from")
    page.get_by_label("Search agents").fill("a07")
    expect(page.locator("#range")).to_have_text("Not loaded.")
    expect(names(page)).to_have_count(0)
    page.go_back()
    expect(page.get_by_label("Search agents")).to_have_value("")
    expect(names(page)).to_have_count(25)
    page.get_by_label("Type", exact=True).select_option("w.low")
    expect(page.locator("#feed-note")).to_have_text("Not loaded.")
