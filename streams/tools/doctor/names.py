"""Whether agents are named for their runs, and so pile up until a cap refuses the next."""

import re
from collections import Counter, defaultdict

from fleetpulse.schemas.refusal import quote
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.packed_agent import read_head
from fleetpulse.streams.tools.doctor.check import Check

# An id: hexadecimal with a digit, as in a UUID or a time, or the end of a Kubernetes pod's name.
_ID = re.compile(
    r"(?<![a-z0-9])(?=[a-z-]*\d)(?:[0-9a-f]{8,}(?:-[0-9a-f]{4,})*|[0-9a-z]{16,})(?![a-z0-9])"
    r"|\d{6,}|\d{4}-\d\d-\d\d[\dt:.z_-]*|(?<=-)(?=[a-z]*\d)(?=\d*[a-z])[b-df-hj-np-tv-z2-9]{5}$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+")
_ENOUGH = 20  # of one pattern
_NEARLY_FULL = 0.8
_SHORT_LIVED = 0.8


class Names:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held: Counter[str] = Counter()
        self._spans: defaultdict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        """By tenant and pattern, the first and last action of each agent that nothing forgets."""
        self._with_ids: set[tuple[str, str]] = set()

    def note(self, entries: dict[bytes, bytes]) -> None:
        """Of one partition of the agents' changelog, in whole or in part."""
        for key in layout.keys_of("agent", entries):
            try:
                state = read_head(entries[key][1:]).state
            except ValueError:
                continue  # The state check names it.
            self._held[state.tenant] += 1
            if not self._settings.of(state.tenant, state.agent).forget_after_days:
                without_ids = _ID.sub("*", state.agent)
                group = state.tenant, _NUMBER.sub("*", without_ids)
                self._spans[group].append((state.first_seen, state.liveness.last_seen))
                if without_ids != state.agent:
                    self._with_ids.add(group)

    def check(self, whole: bool) -> Check:
        some = "" if whole else "At least "
        advice = "Set forget_after_days, which deletes an agent that has stopped acting"
        if made := [group for group in self._spans if self._made_per_run(group)]:
            tenant, pattern = group = max(made, key=lambda each: len(self._spans[each]))
            found = (
                f"{some}{counted(len(self._spans[group]), 'agent')} of {quote(tenant)} are named "
                f"like {quote(pattern)}, which looks like a name for each run."
            )
            advice += ". Better, name the agent for its job, and put the run's id in `run`."
            return Check("agents", "warning", found, advice)
        for tenant, count in self._held.most_common():
            if count >= _NEARLY_FULL * (cap := self._settings.of(tenant).max_agents):
                found = f"{some}{count:,} agents are in {quote(tenant)}, and max_agents is {cap:,}."
                advice += (
                    ", or raise max_agents. It caps each worker's share, which grows when another "
                    "worker is lost."
                )
                return Check("agents", "warning", found, advice)
        agents = counted(self._held.total(), "agent")
        return Check("agents", "ok", f"{some}{agents} stored, and none seem to pile up.")

    def _made_per_run(self, group: tuple[str, str]) -> bool:
        """A plain number may be a replica's. Then it takes short lives, begun day after day."""
        spans = self._spans[group]
        if len(spans) < _ENOUGH or group in self._with_ids:
            return len(spans) >= _ENOUGH
        starts = [first for first, last in spans if last - first < HOUR_MS]
        return len(starts) >= _SHORT_LIVED * len(spans) and max(starts) - min(starts) > DAY_MS
