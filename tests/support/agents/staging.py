"""With the argument `staged`, a program performs the runs that a test asks for on standard input.

Each line is a JSON list of `Scene`s. The answer is a line with their trace ids, once each run has
ended or is stuck, and its spans are exported. An empty list lets the stuck runs go on.
"""

import asyncio
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass

from opentelemetry import trace

from tests.support.agents.common import MARKER


@dataclass
class Scene:
    agent: str
    calls: Sequence[str] = ()
    """The tools that its model asks for, one at a time: `lookup` or `wait`."""
    tokens: int = 100
    """Of each model call."""
    model_is: str = "up"
    """Or `down`, or `stuck`."""
    lookup_is: str = "up"
    slow_lookup: int = 0
    """The number of the one lookup that gets stuck."""
    evaluation: str | None = None


class ProviderDown(Exception):
    pass


scene: ContextVar[Scene] = ContextVar("scene")
_settled: ContextVar[asyncio.Event] = ContextVar("settled")
_stuck: list[tuple[asyncio.Event, asyncio.Event]] = []


async def wait(query: str) -> str:
    """Waits."""
    released, settled = asyncio.Event(), _settled.get()
    _stuck.append((released, settled))
    settled.set()
    await released.wait()
    return query


async def lookup(query: str) -> str:
    """Looks up."""
    scene.get().slow_lookup -= 1
    if scene.get().slow_lookup == 0:
        await wait(query)
    if scene.get().lookup_is == "down":
        raise ConnectionError(MARKER)
    return f"Nothing on {query}."


async def ask_provider():
    if scene.get().model_is == "down":
        raise ProviderDown(f"Error code: 503 - {MARKER}")
    if scene.get().model_is == "stuck":
        await wait(MARKER)


def run_program(main, perform):
    asyncio.run(_serve(perform) if "staged" in sys.argv else main())


async def _serve(perform):
    running = set()
    while line := await asyncio.to_thread(sys.stdin.readline):
        scenes, trace_ids = [Scene(**each) for each in json.loads(line)], []
        for each in scenes:
            _settled.set(settled := asyncio.Event())
            running.add(task := asyncio.create_task(_request(perform, each, trace_ids)))
            task.add_done_callback(lambda _, settled=settled: settled.set())
            await settled.wait()
            if task.done():
                task.result()
        for _ in range(0 if scenes else len(_stuck)):
            released, settled = _stuck.pop(0)
            settled.clear()
            released.set()
            await settled.wait()
        await asyncio.to_thread(trace.get_tracer_provider().force_flush, 120_000)
        print(json.dumps(trace_ids), flush=True)


async def _request(perform, each, trace_ids):
    scene.set(each)
    tracer = trace.get_tracer("shop")
    with tracer.start_as_current_span(f"POST /{MARKER}") as span:
        trace_ids.append(f"{span.get_span_context().trace_id:032x}")
        with suppress(ProviderDown):
            await perform(each)
        if each.evaluation:
            result = {
                "gen_ai.evaluation.name": "quality",
                "gen_ai.evaluation.score.label": each.evaluation,
                "gen_ai.evaluation.explanation": MARKER,
            }
            judged = {"gen_ai.agent.name": each.agent}
            with tracer.start_as_current_span("evaluate", attributes=judged) as evaluation:
                evaluation.add_event("gen_ai.evaluation.result", result)
