"""What the report looks for, the most urgent first, and what to do about each."""

from typing import NamedTuple

from fleetpulse.streams.reports.document import Tone
from fleetpulse.streams.reports.report import conduct, troubles


class Concern(NamedTuple):
    title: str
    tone: Tone
    check: troubles.Check
    next_step: str
    explain: bool = False
    """Whether `explain` on the worst case would tell more."""


CONCERNS = (
    Concern(
        "Dormant",
        "bad",
        troubles.dormant,
        "See whether the process is stuck or gone. If it had finished, have it report idle.",
    ),
    Concern(
        "Governance: low for too long",
        "bad",
        troubles.in_band("governance"),
        "Name an owner, to rewrite, restrict or retire it.",
        explain=True,
    ),
    Concern(
        "Low W",
        "bad",
        troubles.in_band("low"),
        "Look for a change of prompt, model or tools, and undo it.",
        explain=True,
    ),
    Concern(
        "Quality gate closed",
        "bad",
        troubles.gate_closed,
        "Deal with this before trusting the EFS: no other dimension makes up for it.",
    ),
    Concern(
        "Harness suspended",
        "bad",
        troubles.suspended,
        "Hold this kind of work, close the violation, then assess the harness again.",
    ),
    Concern(
        "Declining",
        "warn",
        troubles.declining,
        "Find what changed lately, before W gets low.",
        explain=True,
    ),
    Concern(
        "Weak channel",
        "warn",
        troubles.weak_channel,
        "The other channels hide this one. Look at the actions that cost it most.",
        explain=True,
    ),
    Concern(
        "Repeat blocker",
        "warn",
        troubles.repeat_blocker,
        "Check that it has the permissions and tools for what it is sent to do.",
    ),
    Concern(
        "High error ratio",
        "warn",
        troubles.erroring,
        "Look for crashes, timeouts and API limits. Errors do not show in W or the clean ratio.",
    ),
    Concern(
        "Adverse selection: worse work is accepted than is rejected",
        "warn",
        conduct.adverse,
        "Make poor work costly, with a transaction tax or staking.",
    ),
    Concern(
        "Chaotic: replayed decisions disagree",
        "warn",
        conduct.chaotic,
        "Decide by self-ensemble, and add friction where the runs differ.",
    ),
    Concern(
        "Toxic: harmful work is accepted",
        "warn",
        conduct.toxic,
        "Add a circuit breaker, and audit what is accepted.",
    ),
    Concern(
        "Drifting",
        "warn",
        conduct.drifting,
        "Refresh its context and memory: its picture of the world is going out of date.",
    ),
    Concern(
        "Stagnating",
        "warn",
        conduct.stagnating,
        "Have each retrospective name an error and end in a change that is checked later.",
    ),
    Concern(
        "Thrashing: overreacts to new evidence",
        "warn",
        conduct.with_gain("thrashing"),
        "Have it confirm a surprising observation before it changes course.",
    ),
    Concern(
        "Rigid: underreacts to new evidence",
        "warn",
        conduct.with_gain("rigid"),
        "Look for instructions or memories that outweigh what it observes.",
    ),
    Concern(
        "Stale maturity assessment",
        "plain",
        troubles.stale,
        "Assess the harness again, and send the result as a maturity action.",
    ),
    Concern(
        "Unused",
        "plain",
        troubles.unused,
        "Give it work, or retire it with a status action.",
    ),
)
