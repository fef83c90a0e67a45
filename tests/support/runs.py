"""Short ways to write runs, and a fleet that has each incident."""

from itertools import count
from operator import attrgetter
from random import Random

from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS, SECOND_MS
from tests.support.actions import T0, act

INCIDENTS = {
    "agent.failing": "agent.succeeding",
    "run.looping": "run.ended",
    "run.hung": "run.ended",
    "agent.overdue": "agent.on_time",
    "tool.failing": "tool.recovered",
    "tokens.rose": "tokens.steady",
    "tenant.outage": "tenant.recovered",
}
_numbers = count()


def labels(name, **more):
    return {"run": name, "trace": f"trace-{name}", **more}


def call(name, time, tool="search", outcome="ok", **fields):
    return act("tool_call", time, tool=tool, outcome=outcome, **labels(name, **fields))


def end(name, time, outcome="clean", **fields):
    return act("dispatch", time, outcome=outcome, **labels(name, **fields))


def run(
    time, outcome="clean", *, name=None, tokens=1000, tool="ok", uses="search", model="m-1", **who
):
    """A model call, a tool call and a dispatch, a second apart."""
    name = name or f"r{next(_numbers)}"
    failure = {"error_type": "Overloaded"} if outcome == "errored" else {}
    broken = {"error_type": "Timeout"} if tool == "error" else {}
    asked = {"outcome": "ok", "model": model, "input_tokens": tokens, "output_tokens": 0}
    return [
        act("model_call", time, **asked, **labels(name, **who)),
        call(name, time + SECOND_MS, uses, tool, signature=name, **broken, **who),
        end(name, time + 2 * SECOND_MS, outcome, **failure, **who),
    ]


def runs(number, start=T0, *args, gap=MINUTE_MS, **fields):
    return [each for n in range(number) for each in run(start + n * gap, *args, **fields)]


def incidents(transitions):
    return [each for each in transitions if each.type in {*INCIDENTS, *INCIDENTS.values()}]


def troubled_fleet(start=T0, seed=0):
    """Four hours, in time order. Each incident begins after the first, and all end."""
    rng, actions = Random(seed), []
    for minute in range(240):
        time, bad = start + minute * MINUTE_MS, 60 <= minute < 80
        for n in range(8):  # in step, so that their times tie
            crashes = "errored" if bad else "clean"
            actions += run(time, crashes, name=f"{minute}", agent=f"crasher-{n}")
        for n in range(3):
            tool = "error" if 100 <= minute < 110 else "ok"
            when = time + rng.randrange(50_000)
            actions += run(when, name=f"{minute}", agent=f"user-{n}", tool=tool, uses="crm")
        tokens = rng.randint(900, 1100) * (3 if bad else 1)
        actions += run(time, name=f"{minute}", agent="talker", tokens=tokens)
    loop = {"agent": "user-0", "tool": "read", "signature": "same"}
    actions += [call("loop", start + HOUR_MS + n * SECOND_MS, **loop) for n in range(30)]
    actions.append(end("loop", start + HOUR_MS + MINUTE_MS, "partial", agent="user-0"))
    actions.append(call("hang", start + HOUR_MS, agent="user-1", instance="pod-3"))
    actions.append(end("hang", start + 2 * HOUR_MS, "errored", agent="user-1"))
    actions.append(act("profile", start, agent="cron", every_seconds=1200.0))
    for minute in (0, 20, 40, *range(160, 240, 20)):
        actions += run(start + minute * MINUTE_MS, name=f"{minute}", agent="cron")
    actions.append(act("profile", start + 230 * MINUTE_MS, agent="cron", every_seconds=0.0))
    return sorted(actions, key=attrgetter("time"))
