"""A live run may leave out the page for a gap that is over, if an outage may have made that gap."""

from msgspec.structs import replace

LIVENESS = ("agent.dormant", "agent.resumed")


def without_excused(seen, wanted, overlaps_outage):
    """Both lists in a form that compares, and the number of such gaps.

    A gap is an agent's silence, or a run's. `overlaps_outage` is given the event that ended one and
    was not raised, and the gap's start and end.
    """
    raised = {_place(each) for each in seen if _ends_a_gap(each)}
    starts = {
        each.id: each.time - each.value * 1000
        for each in wanted
        if each.type in (LIVENESS[0], "run.hung")
    }
    gaps = [
        each
        for each in wanted
        if _ends_a_gap(each)
        and _place(each) not in raised
        and overlaps_outage(each, starts[each.resolves], each.time)
    ]
    excused = {id for each in gaps for id in (each.id, each.resolves)}
    # An id counts its agent's events, so those after a missing one have other ids.
    renumbered = {(each.tenant, each.agent) for each in gaps}

    def comparable(each):
        return (
            replace(each, id="", resolves=None) if (each.tenant, each.agent) in renumbered else each
        )

    kept = (each for each in wanted if each.id not in excused)
    return list(map(comparable, seen)), list(map(comparable, kept)), len(gaps)


def _ends_a_gap(event):
    if event.type == "run.ended":
        return event.from_ == "hung" and event.details["reason"] in ("resumed", "ended")
    return event.type == LIVENESS[1]


def _place(event):
    return event.type, event.tenant, event.agent, event.time
