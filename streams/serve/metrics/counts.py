"""Agents by tenant and partition. These count those past `max_exported_agents` too."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from fleetpulse.streams.serve.metrics.text import PREFIX, header, labels_of
from fleetpulse.streams.stages.agent_table import Agent
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.local_state import in_chunks

_COUNTS = {
    "partition_agents": "The tenant's agents in this partition that are not retired.",
    "partition_armed_agents": "Those that are armed.",
    "partition_dormant_agents": "Those that are dormant.",
}

Serving = dict[AgentPartition, list[Agent]]
"""The agents that are not retired."""


async def counted(parts: Mapping[int, AgentPartition]) -> tuple[Serving, Iterable[bytes]]:
    serving: Serving = {}
    families = [[header(*each)] for each in _COUNTS.items()]
    for number, part in parts.items():
        settings, agents = part.view.settings, serving.setdefault(part, [])
        tenants: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
        async for some in in_chunks(list(part.agents.values())):
            for agent in some:
                if not (liveness := agent.liveness).retired:
                    agents.append(agent)
                    count = tenants[agent.name[0]]
                    count[0] += 1
                    if liveness.armed or liveness.in_run or liveness.dormancy:
                        count[1] += liveness.expected(settings.of(*agent.name))
                        count[2] += liveness.dormancy is not None
        async for rows in in_chunks(list(tenants.items())):
            known = [(f'{{partition="{number}",{labels_of(name)}}}', n) for name, n in rows]
            for place, name in enumerate(_COUNTS):
                lines = [f"{PREFIX}{name}{labels} {count[place]}.0\n" for labels, count in known]
                families[place].append("".join(lines).encode())
    return serving, (chunk for family in families for chunk in family)
