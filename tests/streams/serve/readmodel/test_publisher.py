"""Real stages and a real Redis, with no broker and with rounds that are run by hand."""

import asyncio
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from msgspec import json

from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import SettingsError, load_settings
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from fleetpulse.streams.serve.history.search import Found
from fleetpulse.streams.serve.readmodel import publisher
from fleetpulse.streams.serve.readmodel.freshness import Freshness
from fleetpulse.streams.serve.readmodel.model import tenants_with_agents
from fleetpulse.streams.serve.readmodel.recent import KEPT, RecentTransitions
from fleetpulse.streams.serve.readmodel.remote import RedisFleet
from fleetpulse.streams.serve.readmodel.store import KINDS, RedisAway, Store
from tests.support.actions import T0, act, random_actions, tasks
from tests.support.stages import Driver


@dataclass(eq=False)
class Part:
    processor: object
    number: int = 0
    clock: int = T0
    end: None = None
    replaying: bool = False


class Owner:
    def __init__(self, loop, url):
        self.driver, self.store = Driver(Settings(), T0), Store(url, "p")
        self.parts = [Part(self.driver.agents), Part(self.driver.tenants)]
        local_state = SimpleNamespace(partitions=self.parts)
        self.recent = recent = RecentTransitions(Settings(redis=url))
        self.publishers = [publisher.Publisher(k, local_state, self.store, recent) for k in KINDS]
        self.run = loop.run

    def publish(self, *actions):
        self.driver.send(actions)
        for each in self.publishers * 2:  # A lost lease is claimed in the round after.
            self.run(each.publish())

    def agrees(self):
        fleet = RedisFleet(self.store, 1, self.driver.agents.view, Freshness())
        stored = self.run(tenants_with_agents(fleet))
        return json.decode(json.encode(stored)) == json.decode(json.encode(self.driver.cards()))


@pytest.fixture
def owner(redis, monkeypatch):
    """Makes one more owner of the only partition, unpaced."""
    monkeypatch.setattr(publisher.CpuThrottle, "wait_seconds", 0)
    monkeypatch.setattr(publisher, "_BUILD_SECONDS", 60)
    monkeypatch.setattr(publisher, "_RENEW_SECONDS", 0)
    owners = []
    with asyncio.Runner() as loop:
        yield lambda: owners.append(Owner(loop, redis.url)) or owners[-1]
        for each in owners:
            loop.run(each.store.close())


def test_redis_follows_the_cards_through_actions_and_days(owner):
    worker, actions = owner(), list(random_actions(1, 600, agents=("a", "b:c", "d\n")))
    for start in range(0, len(actions), 40):
        some = actions[start : start + 40]
        worker.driver.move_to(max(worker.driver.now, *(action.time for action in some)))
        worker.publish(*some)
        worker.driver.move_to(worker.driver.now + MINUTE_MS)
        worker.publish()
        assert worker.agrees()
    for _ in range(3):
        worker.driver.move_to(worker.driver.now + 12 * DAY_MS)
        worker.publish()
        assert worker.agrees()


@pytest.mark.parametrize("order", [1, -1])
def test_one_get_has_the_relevance_whichever_stage_writes_first(owner, redis, order):
    worker = owner()
    worker.publishers = worker.publishers[::order]
    worker.publish(act("profile"), *tasks("green", 3))
    assert json.decode(redis.client.get("p:agent:acme:builder"))["relevance"]["evidence"]
    assert worker.agrees()


def test_only_a_running_episode_is_written_again(owner, redis):
    worker = owner()
    worker.publish(*tasks("blocked", 10, agent="low"), *tasks("green", 10, agent="fine"))
    redis.client.delete("p:agent:acme:fine")
    worker.driver.move_to(T0 + MINUTE_MS)
    worker.publish()
    assert json.decode(redis.client.get("p:agent:acme:low"))["w"]["seconds_below"] == 60
    assert not redis.client.exists("p:agent:acme:fine")


def test_names_cannot_collide(owner):
    worker = owner()
    worker.publish(*tasks("green", 1, tenant="a:b", agent="c"))
    worker.publish(*tasks("green", 2, tenant="a", agent="b:c"))
    worker.publish(*tasks("green", 3, tenant="a", agent="b%3Ac"))
    assert worker.agrees()


def test_an_earlier_owner_never_has_the_last_word(owner, redis):
    old, new = owner(), owner()
    old.driver.agents.loaded_at = old.driver.tenants.loaded_at = new.driver.agents.loaded_at - 60
    old.publish(*tasks("blocked", 10), *tasks("green", 1, agent="uncommitted"))
    new.publish(*tasks("green", 10))
    old.publish(*tasks("blocked", 1))
    assert new.agrees()
    assert not redis.client.exists("p:agent:acme:uncommitted")

    redis.client.flushall()
    old.publish()
    new.publish()
    old.publish()
    assert new.agrees()


def test_the_last_owners_cards_stay_until_the_next_has_replayed(owner):
    old, new, actions = owner(), owner(), [*tasks("green", 10), *tasks("blocked", 10)]
    old.driver.agents.loaded_at = old.driver.tenants.loaded_at = new.driver.agents.loaded_at - 60
    old.publish(*actions)
    for part in new.parts:
        part.replaying = True
    new.publish(*actions[:10])
    assert old.agrees() and not new.agrees()
    for part in new.parts:
        part.replaying = False
    new.publish(*actions[10:], *tasks("blocked", 1))
    assert new.agrees() and not old.agrees()


@pytest.mark.parametrize("others", [0, KEPT + 1])
def test_a_forgotten_agents_transitions_leave_redis_however_many_go_with_it(owner, redis, others):
    def read(type, time, *agents):
        each = {"type": type, "time": time, "emitted": time, "tenant": "acme", "summary": ""}
        worker.recent.add(Found(0, Transition(id=f"{a}{time}", agent=a, **each)) for a in agents)

    worker = owner()
    read("w.low", T0, "leaver", "stayer")
    worker.publish()
    assert redis.client.zcard("p:transitions") == 2
    read("agent.forgotten", T0 + 1, "leaver", *map(str, range(others)))
    worker.publish()
    [left] = redis.client.zrange("p:transitions", 0, -1)
    assert json.decode(left)["agent"] == "stayer"


def test_a_redis_that_went_back_to_a_snapshot_is_filled_again(owner, redis):
    worker = owner()
    worker.publish(*tasks("green", 10))
    redis.client.save()
    worker.publish(*tasks("blocked", 10))
    redis.kill()
    redis.start()
    assert not worker.agrees()
    worker.publish()
    assert worker.agrees()


def test_the_fleet_is_whole_only_once_every_partition_is_filled(owner, monkeypatch):
    worker = owner()
    monkeypatch.setattr(publisher, "_BUILD_SECONDS", -1)  # one write a round
    worker.publish(*(act("task", agent=name, verdict="green") for name in "abc"))
    assert worker.run(worker.store.leases(1)) == []
    worker.publish()
    worker.publish()
    assert [(each.clock, each.copied) for each in worker.run(worker.store.leases(1))] == [
        (T0, T0)
    ] * 2
    assert worker.run(worker.store.leases(2)) == []


def test_a_redis_that_refuses_is_reported_once(owner, redis, caplog):
    worker = owner()
    worker.publish(*tasks("green", 1))
    redis.client.config_set("maxmemory", 1)
    for _ in range(3):
        with pytest.raises(RedisAway):
            worker.publish(*tasks("green", 1))
    assert not worker.store.working
    assert caplog.text.count("Cannot use Redis") == 1


@pytest.mark.parametrize("url", ["127.0.0.1:6379", "redis://:hunter2/x@127.0.0.1", "redis://"])
def test_a_url_that_cannot_be_used_is_refused_unquoted(url):
    with pytest.raises(SettingsError, match="redis must be a URL") as refusal:
        load_settings({"redis": url}, {}, None)
    assert "hunter2" not in str(refusal.value)
