import json
import signal
from urllib.parse import quote

from fleetpulse.streams.kafka.sending import send_actions
from tests.support.actions import tasks
from tests.support.redis import PASSWORD
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

AGENTS = ["a/b", 'a"b', "a:b", "<script>", *(f"agent-{n}" for n in range(12))]


def ask(worker, path):
    return json.loads(worker.get(path))


def test_either_worker_answers_for_the_fleet_whatever_befalls_redis(cluster, settings, redis):
    def send():
        send_actions(settings, [t for a in AGENTS for t in tasks("blocked", 10, now_ms(), agent=a)])

    def scored(page, actions):
        return [c["agent"] for c in page["agents"] if c["w"] and c["w"]["actions"] == actions]

    def whole(worker, actions):
        page = ask(worker, "/v1/agents")
        assert page["partial"] or page["total"] == len(AGENTS)
        return not page["partial"] and len(scored(page, actions)) == len(AGENTS)

    def split(actions):
        pages = [ask(worker, "/v1/agents") for worker in (first, second)]
        found = [agent for page in pages for agent in scored(page, actions)]
        return all(page["partial"] for page in pages) and sorted(found) == sorted(AGENTS)

    def lows(worker):
        return ask(worker, "/v1/transitions?type=w.low&agent=a%2Fb")["transitions"]

    def filled(actions):
        for worker in (first, second):
            wait_for(lambda w=worker: whole(w, actions), what="a whole answer")
        key = f"{settings.prefix}:transitions"
        wait_for(lambda: lows(first)[0] in map(json.loads, redis.client.zrange(key, 0, -1)))

    send()
    first = cluster.worker(redis=redis.url)
    wait_for(lambda: lows(first), what="a transition")
    second = cluster.worker(redis=redis.url)
    filled(10)
    assert wait_for(lambda: lows(second)) == lows(first)  # from before it started
    for agent in AGENTS:
        key = f"{settings.prefix}:agent:acme:{quote(agent, safe='')}"
        card = json.loads(redis.client.get(key))
        assert card["w"]["actions"] == 10
    assert ask(first, "/v1/tenants")["tenants"][0]["tenant"] == "acme"
    assert ask(second, "/v1/tenants/acme")["agents"].keys() == set(AGENTS)

    redis.client.flushall()
    filled(10)

    redis.kill()
    send()
    wait_for(lambda: split(20), what="scoring without Redis")
    redis.start()
    filled(20)

    redis.process.send_signal(signal.SIGSTOP)
    send()
    wait_for(lambda: split(30), what="scoring while Redis hangs")
    redis.process.send_signal(signal.SIGCONT)
    filled(30)

    first.stop()
    send()
    keys = [f"{settings.prefix}:agent:acme:{quote(agent, safe='')}" for agent in AGENTS]
    wait_for(lambda: all(json.loads(c)["w"]["actions"] == 40 for c in redis.client.mget(keys)))
    for worker in (first, second):
        assert 1 <= worker.log().count("Cannot use Redis") <= 2
        assert PASSWORD not in worker.log()
        assert "Traceback" not in worker.log()
