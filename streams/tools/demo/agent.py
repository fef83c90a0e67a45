"""What a simulated agent does, one action at a time."""

from dataclasses import dataclass
from random import Random
from typing import Any

from fleetpulse.schemas import actions as kinds
from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.vocabulary import Outcome, Phase, Verdict

Span = tuple[float, float]
"""A stretch of the history, whose start is 0 and whose end is 1."""

_NEVER: Span = (0, 0)
_QUALITY_IN_A_SLUMP = 0.2
TASK_TYPES = ("feature", "bugfix", "review", "release")
_TASKS = ("Fix the flaky checkout test", "Roll out the price service", "Update the search index")
_RULES = ("no_source", "duplicate", "too_long", "speculation", "stale", "private_data")
_TOOLS = ("search", "read_file", "shell")
_POOR_VERDICTS: tuple[Verdict, ...] = ("yellow", "reshape", "blocked")

# How often each kind comes up in a day's work.
_MIX = {
    "task": 8,
    "dispatch": 6,
    "memory_write": 4,
    "receipt": 4,
    "decision": 4,
    "heartbeat": 3,
    "interaction": 2,
    "prediction": 2,
    "belief_update": 1,
    "replay": 1,
    "feedback": 1,
    "surprise": 0.5,
    "retrospective": 0.3,
    "journal": 0.3,
    "skill_update": 0.1,
}


@dataclass(frozen=True)
class Persona:
    name: str
    best_phase: Phase
    quality: float = 0.92
    """The chance that a piece of its work is good."""
    pace: float = 1.0
    """How busy it is, beside the others."""
    blocks: float = 0.0
    """The share of its dispatches that are blocked."""
    crashes: float = 0.0
    hangs: float = 0.0
    """The share of its days on which it stops without saying so."""
    slump: Span = _NEVER
    away: Span = _NEVER
    retires: bool = False
    """It says so when it goes away."""

    def quality_at(self, progress: float) -> float:
        return _QUALITY_IN_A_SLUMP if _within(progress, self.slump) else self.quality

    def is_away(self, progress: float) -> bool:
        return _within(progress, self.away)


# The most eventful come first, so that a small fleet has them too.
PERSONAS = (
    Persona("builder", "active_build", pace=1.5),
    Persona("migrator", "active_build", slump=(0.3, 0.6)),
    Persona("crawler", "active_build", hangs=0.08),
    Persona("deployer", "production", blocks=0.25),
    Persona("prototyper", "genesis", slump=(0.1, 1), away=(0.35, 1)),  # its low W lapses
    Persona("archivist", "maintenance", slump=(0.2, 0.5), away=(0.45, 0.75), retires=True),
    Persona("fuzzer", "stabilization", crashes=0.6),
    Persona("translator", "production", away=(0, 1)),  # has a profile and nothing else
    Persona("reviewer", "stabilization", quality=0.97),
    Persona("planner", "genesis", quality=0.85, pace=0.4),
    Persona("tester", "stabilization", slump=(0.7, 0.76)),
    Persona("scribe", "maintenance", pace=0.6, away=(0.55, 0.9)),
)


def _within(progress: float, span: Span) -> bool:
    return span[0] <= progress < span[1]


class SimulatedAgent:
    def __init__(self, tenant: str, name: str, persona: Persona, rng: Random) -> None:
        self.tenant = tenant
        self.name = name
        self.persona = persona
        self.rng = rng
        self.session: str | None = None
        self._receipts = 0
        self._run_rng = Random(f"{tenant}/{name}")

    def action(self, kind: str, time: int, **fields: Any) -> AgentAction:
        """An action with exactly these fields."""
        record = kinds.KINDS[kind]
        assert issubclass(record, AgentAction)
        return record(
            time=time, tenant=self.tenant, agent=self.name, session=self.session, **fields
        )

    def work(self, time: int, quality: float, kind: str | None = None) -> AgentAction:
        """An action of this kind or of any, which is good with the chance `quality`."""
        kind = kind or self.rng.choices(list(_MIX), list(_MIX.values()))[0]
        return self.action(kind, time, **self._fields(kind, good=self.rng.random() < quality))

    def as_run(self, dispatch: kinds.Dispatch) -> list[AgentAction]:
        """A model call and a tool call, and then this dispatch, all naming one run."""
        rng, time = self._run_rng, dispatch.time
        labels = self.new_run()
        dispatch.run, dispatch.trace = labels["run"], labels["trace"]
        if dispatch.outcome == "errored":
            dispatch.error_type = dispatch.error_type or "TimeoutError"
        tokens = {"input_tokens": rng.randint(1500, 4000), "output_tokens": rng.randint(100, 600)}
        call = {"tool": rng.choice(_TOOLS), "outcome": "ok" if rng.random() < 0.98 else "error"}
        return [
            self.action("model_call", time, outcome="ok", model="m-1", **tokens, **labels),
            self.action("tool_call", time, **call, **labels),
            dispatch,
        ]

    def new_run(self) -> dict[str, str]:
        trace = f"{self._run_rng.getrandbits(128):032x}"
        return {"run": trace[:8], "trace": trace}

    def _fields(self, kind: str, good: bool) -> dict[str, Any]:
        rng = self.rng
        merit = round(rng.uniform(0.7, 1) if good else rng.uniform(0, 0.4), 2)
        match kind:
            case "task":
                return {
                    "verdict": "green" if good else rng.choice(_POOR_VERDICTS),
                    "iterations": rng.choice((1, 1, 1, 2) if good else (2, 3, 4)),
                    "p0_blocks": int(not good and rng.random() < 0.3),
                    "task_type": rng.choice(TASK_TYPES),
                }
            case "dispatch":
                outcome = self._outcome(good)
                return {
                    "outcome": outcome,
                    "task": rng.choice(_TASKS),
                    "task_type": rng.choice(TASK_TYPES),
                    "duration_ms": rng.randrange(2000, 300_000),
                    "reason": "permission denied" if outcome == "blocked" else None,
                }
            case "memory_write":
                broken = [] if good else rng.sample(_RULES, rng.randint(2, 5))
                return {"rules_broken": broken, "flagged": len(broken) > 3}
            case "receipt":
                self._receipts += 1
                skips = not good and rng.random() < 0.5
                return {
                    "faults": [] if good or skips else ["no_source"],
                    "hash": f"r{self._receipts}",
                    "prev": f"r{self._receipts - 1 - skips}",
                }
            case "decision":
                return {"score": round(2 * merit - 1, 2)}
            case "interaction":
                return {"p": merit, "accepted": rng.random() < 0.3 + 0.65 * merit}
            case "prediction":
                return {"predicted": round(rng.uniform(0.6, 1), 2), "observed": float(good)}
            case "belief_update":
                return {
                    "prior": 0.5,
                    "observation": merit,
                    "posterior": round(0.5 + rng.uniform(0.3, 0.7) * (merit - 0.5), 3),
                    "model_uncertainty": 0.2,
                    "observation_uncertainty": 0.2,
                }
            case "replay":
                number = rng.randrange(8)  # only two of the decisions are hard
                return {
                    "decision_id": f"d{number}",
                    "decision": "merge" if good or number >= 2 else "reject",
                    "expected": "merge",
                }
            case "feedback":
                mild = rng.random() < 0.2
                return {"sentiment": "neutral" if mild else "positive" if good else "negative"}
            case "surprise":
                return {"level": round(1 - merit, 2)}
            case "retrospective":
                return {
                    "errors_found": 3,
                    "errors_corrected": 3 * good,
                    "errors_repeated": 1 - good,
                }
        return {}

    def _outcome(self, good: bool) -> Outcome:
        luck = self.rng.random()
        if luck < self.persona.blocks:
            return "blocked"
        if luck < self.persona.blocks + self.persona.crashes:
            return "errored"
        return "clean" if good else "partial"
