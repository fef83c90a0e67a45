"""Every incident on real SDKs, through a proxy into two workers, one of which is killed."""

import json
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import parse_time
from tests.support import agents
from tests.support.agents.common import MARKER
from tests.support.parity import differences
from tests.support.processes import FLEETPULSE
from tests.support.proxy import Proxy
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms

# Each is a tenant.
PROGRAMS = {
    "pydantic": ["with_pydantic_ai"],
    "openai": ["with_openai_agents", "processor"],
    "langgraph": ["with_langgraph"],
}
CRASHING, CALLERS = ("billing", "refunds", "support"), ("scout", "clerk", "porter")
SILENCE_SECONDS, EVERY_SECONDS = 5, 4
HEALTHY_RUNS = 50

INCIDENTS = {
    **{("agent.failing", "pydantic", agent): "agent.succeeding" for agent in CRASHING},
    ("tenant.outage", "pydantic", None): "tenant.recovered",
    ("tokens.rose", "pydantic", "writer"): "tokens.steady",
    ("tool.failing", "openai", None): "tool.recovered",
    ("run.looping", "openai", "looper"): "run.ended",
    ("run.looping", "langgraph", "looper"): "run.ended",
    ("run.looping", "pydantic", "looper"): "run.ended",
    ("run.hung", "openai", "starter"): "run.ended",  # in its first call
    ("run.hung", "langgraph", "replica"): "run.ended",
    ("agent.overdue", "langgraph", "cron"): "agent.on_time",
}
TYPES = (*{kind for kind, _, _ in INCIDENTS}, *set(INCIDENTS.values()), "agent.dormant")


@dataclass
class Story:
    cluster: Cluster
    folder: Path
    programs: dict = field(default_factory=dict)
    culprits: dict = field(default_factory=dict)
    """The trace ids of the runs behind each incident."""
    outputs: list = field(default_factory=list)
    """What the API said while the incidents were open."""

    def play(self, tenant, *scenes):
        program = self.programs[tenant]
        print(json.dumps(scenes), file=program.stdin, flush=True)
        return json.loads(program.stdout.readline())

    def stage(self, incident, *scenes):
        self.culprits[incident] = self.play(incident[1], *scenes)

    def profile(self, tenant, agent, **fields):
        action = {"kind": "profile", "tenant": tenant, "agent": agent, "time": now_ms(), **fields}
        with (self.folder / "profiles.jsonl").open("a") as file:
            print(json.dumps(action), file=file)
        assert self.cluster.workers[0].request("POST", "/v1/actions", json.dumps(action))[0] == 202

    def healthy(self):
        pydantic = [
            {"agent": agent, "tokens": 100 + n % 7}
            for n in range(HEALTHY_RUNS)
            for agent in (*CRASHING, "writer")
        ]
        openai = [{"agent": CALLERS[n % 3], "calls": ["lookup"] * 2} for n in range(HEALTHY_RUNS)]
        with ThreadPoolExecutor() as pool:
            other = pool.submit(self.play, "openai", *openai)
            self.play("pydantic", *pydantic)
            other.result()

    def wait_until_told(self, types):
        """`types` is by incident."""

        def missing():
            told = {(t.type, t.tenant, t.agent) for t in self.cluster.transitions()}
            return {(kind, *incident[1:]) for incident, kind in types.items()} - told

        try:
            wait_for(lambda: not missing(), 90)
        except AssertionError:
            raise AssertionError(f"Never told: {missing()}") from None

    def command(self, *arguments):
        done = subprocess.run([*FLEETPULSE, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def on_files(self, *arguments):
        return self.command(*arguments, "--set", "otel_evaluations=quality", self.folder)


def cause_trouble(story, kill):
    """Each goes on only as long as it may take to be told."""
    for tenant in PROGRAMS:  # Half of each loop is in the state of the worker that dies.
        story.stage(
            ("run.looping", tenant, "looper"),
            {"agent": "looper", "calls": ["lookup"] * 10 + ["wait"], "slow_lookup": 6},
        )
    crashes = [{"agent": agent, "model_is": "down"} for agent in CRASHING]
    broken = [{"agent": agent, "calls": ["lookup"], "lookup_is": "down"} for agent in CALLERS]
    crashed, failed = story.play("pydantic", *crashes * 2), story.play("openai", *broken * 2)
    kill()
    crashed += story.play("pydantic", *crashes * 3)
    failed += story.play("openai", *broken * 3)
    for tenant in PROGRAMS:
        story.play(tenant)
    story.culprits["tenant.outage", "pydantic", None] = crashed
    story.culprits["tool.failing", "openai", None] = failed
    for index, agent in enumerate(CRASHING):
        story.culprits["agent.failing", "pydantic", agent] = crashed[index::3]
    story.stage(("tokens.rose", "pydantic", "writer"), *[{"agent": "writer", "tokens": 310}] * 10)
    story.stage(("w.low", "pydantic", "sloppy"), *[{"agent": "sloppy", "evaluation": "fail"}] * 20)

    story.stage(("agent.overdue", "langgraph", "cron"), {"agent": "cron"})
    story.profile("langgraph", "cron", every_seconds=EVERY_SECONDS)
    for tenant, stuck in (
        ("langgraph", {"agent": "replica", "calls": ["wait"]}),
        ("openai", {"agent": "starter", "model_is": "stuck"}),
    ):
        agent = stuck["agent"]
        story.profile(tenant, agent, silence_seconds=SILENCE_SECONDS)
        story.culprits["run.hung", tenant, agent] = story.play(tenant, stuck, {"agent": agent})[:1]


def recover(story):
    for tenant in PROGRAMS:
        story.play(tenant)
    # This run stays open, so that the agent cannot be late again before its schedule is lifted.
    story.play("langgraph", {"agent": "cron", "calls": ["wait"]})
    story.healthy()
    story.wait_until_told(INCIDENTS)
    story.profile("langgraph", "cron", every_seconds=0)
    story.play("langgraph")


def read_api(worker):
    paths = ["/metrics", "/v1/scorecard", "/v1/tenants", "/v1/agents", "/v1/transitions"]
    paths += [f"/v1/agent?tenant={t}&agent={agent}" for _, t, agent in INCIDENTS if agent]
    return [worker.get(path) for path in paths]


@pytest.fixture(scope="module")
def story(kafka, tmp_path_factory):
    settings = Settings(
        broker=kafka.address,
        prefix=f"test-{uuid.uuid4().hex[:12]}",
        partitions=2,
        session_timeout_seconds=6,
        grace_seconds=3,
        otel_evaluations=("quality",),
        log_level="debug",
    )
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(Cluster(settings, tmp_path_factory.mktemp("logs"))))
        story = Story(cluster, tmp_path_factory.mktemp("files"))
        survivor, victim = workers = [cluster.worker(wait=False) for _ in range(2)]
        proxy = stack.enter_context(closing(Proxy(workers, story.folder / "traces.pb")))
        for tenant, program in PROGRAMS.items():
            process = agents.start(
                *program,
                "staged",
                endpoint=proxy.url,
                resource={"service.namespace": tenant, "service.instance.id": f"{tenant}-0"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            story.programs[tenant] = stack.enter_context(process)
            stack.callback(process.kill)
        wait_for(lambda: all(worker.partitions() for worker in workers), 120, "both workers")

        story.healthy()
        cause_trouble(story, victim.kill)
        assert all(proxy.answered.values())
        story.wait_until_told({incident: incident[0] for incident in story.culprits})
        story.outputs += read_api(survivor)
        story.outputs.append(story.command("report", "--url", survivor.url).stdout)
        recover(story)
        cluster.settle()
        yield story


@pytest.fixture(scope="module")
def told(story):
    return story.cluster.transitions()


def find(told, kind, tenant, agent):
    return [each for each in told if (each.type, each.tenant, each.agent) == (kind, tenant, agent)]


@pytest.mark.parametrize("incident", INCIDENTS, ids=lambda each: " ".join(filter(None, each)))
def test_it_is_told_once_with_its_traces_and_then_resolved(story, told, incident):
    [opened], [closed] = find(told, *incident), find(told, INCIDENTS[incident], *incident[1:])
    assert closed.resolves == opened.id
    evidence = opened.details["evidence"]
    assert evidence
    assert {each["trace"] for each in evidence} <= set(story.culprits[incident])
    assert {each["instance"] for each in evidence} == {f"{incident[1]}-0"}


def test_no_other_incident_is_told(story, told):
    assert len([each for each in told if each.type in TYPES]) == 2 * len(INCIDENTS)
    assert story.cluster.dead_letters() == []


def test_the_deadlines_are_kept(told):
    for each in told:
        if each.type == "run.hung":
            assert (
                each.time - parse_time(each.details["evidence"][0]["time"])
                == SILENCE_SECONDS * 1000
            )
        elif each.type == "agent.overdue":
            assert each.value <= 3 * EVERY_SECONDS
    [outage] = find(told, "tenant.outage", "pydantic", None)
    assert outage.time == max(each.time for each in told if each.type == "agent.failing")


def test_the_events_say_what_is_shared(told):
    [outage] = find(told, "tenant.outage", "pydantic", None)
    [tool] = find(told, "tool.failing", "openai", None)
    assert outage.details["shared"]["error_type"] == "ProviderDown"
    assert (tool.details["tool"], tool.details["agents"]) == ("lookup", sorted(CALLERS))


def test_an_agent_that_fails_every_evaluation_is_low(story, told):
    [low] = find(told, "w.low", "pydantic", "sloppy")
    traces = {each["trace"] for each in low.details["evidence"]}
    assert traces and traces <= set(story.culprits["w.low", "pydantic", "sloppy"])


def test_files_give_the_same_events(story, told):
    def comparable(events):
        kept = (each for each in events if each["type"] in (*TYPES, "w.low"))
        return {each["id"]: each | {"emitted": None} for each in kept}

    from_files = comparable(json.loads(story.on_files("score", "--json").stdout)["transitions"])
    live = comparable(json.loads(encode_transition(each, "json")) for each in told)
    assert list(differences(live, from_files)) == []


def test_the_marker_appears_in_no_topic_log_or_output(story):
    cluster = story.cluster
    assert MARKER.encode() in (story.folder / "traces.pb").read_bytes()
    records = cluster.records(*cluster.topics.all)
    assert {record.topic for record in records} >= {*cluster.topics.copartitioned}
    texts = [repr((record.key, record.value, record.headers)) for record in records]
    texts += [worker.log() for worker in cluster.workers]
    texts += [*story.outputs, *read_api(cluster.workers[0])]
    for command in (["score"], ["score", "--json"], ["report"]):
        done = story.on_files(*command)
        texts += [done.stdout, done.stderr]
    assert [text for text in texts if MARKER in text] == []
