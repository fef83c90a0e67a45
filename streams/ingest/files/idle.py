"""A finished log ends its agents as idle, so that none is reported as dormant."""

from collections.abc import Iterable, Iterator

from fleetpulse.schemas.actions import Action, AgentAction, Status


def with_final_idle(actions: Iterable[Action]) -> Iterator[Action]:
    """The actions, and then an idle status for each agent."""
    latest: dict[str, AgentAction] = {}
    for action in actions:
        yield action
        if isinstance(action, AgentAction) and action.time >= latest.get(action.agent, action).time:
            latest[action.agent] = action
    yield from map(idle_after, latest.values())


def idle_after(last: AgentAction) -> Status:
    """Its id is the same on every reading."""
    return Status(
        id=f"{last.id}:idle",
        time=last.time,
        tenant=last.tenant,
        session=last.session,
        agent=last.agent,
        state="idle",
    )
