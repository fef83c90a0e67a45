"""Who scores which partition, and who keeps a standby of it. A pure function of the claims.

A partition stays where it is until another worker has a standby that has caught up. Then it moves
in two rebalances: in the first its owner is told to release it, and in the second it is given away.
Safety rests on none of this: the new owner's producer fences the old one's.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace


class Claim(Struct, frozen=True):
    """What a worker holds as it joins the group."""

    token: str
    """New for each join. So the broker rebalances, and the answer shows which join it is for."""
    generation: int = 0
    """Of its last assignment. A worker that was frozen may claim what it has long lost."""
    active: frozenset[int] = frozenset()
    releasing: frozenset[int] = frozenset()
    standby: frozenset[int] = frozenset()
    warm: frozenset[int] = frozenset()
    """Those standbys that have caught up."""
    leaving: bool = False
    """It is stopping, and stays only to hand on what it is releasing."""


class Assignment(Struct, frozen=True):
    token: str
    """Of the claim."""
    active: frozenset[int]
    standby: frozenset[int]
    coming: frozenset[int]
    """The standbys that it is to take over. It joins again once the cold ones have caught up."""
    moving: frozenset[int] = frozenset()
    """Nobody is given these, so their last owners still commit their offsets."""


def assign(claims: Mapping[str, Claim], partitions: int, replicas: int) -> dict[str, Assignment]:
    """By member."""
    releasing = {number for claim in claims.values() for number in claim.releasing}
    staying = {name: claim for name, claim in claims.items() if not claim.leaving}
    assigned = _assign(staying, releasing, partitions, replicas) if staying else {}
    none = frozenset[int]()
    moving = frozenset(range(partitions)).difference(*(each.active for each in assigned.values()))
    return {
        name: replace(assigned.get(name, Assignment(claim.token, none, none, none)), moving=moving)
        for name, claim in claims.items()
    }


def _assign(
    claims: Mapping[str, Claim], releasing: set[int], partitions: int, replicas: int
) -> dict[str, Assignment]:
    numbers = range(partitions)
    owners = {
        number: name
        for name in sorted(claims, key=lambda name: (claims[name].generation, name))
        for number in claims[name].active
        if number in numbers
    }
    heirs = _heirs(claims, owners, numbers)
    targets = _balanced(claims, heirs)

    active: dict[str, set[int]] = {name: set() for name in claims}
    releasing = releasing - owners.keys()
    for number, target in targets.items():
        heir, warm = heirs[number], number in claims[target].warm
        if number not in releasing and not (number in owners and heir != target and warm):
            active[target if warm else heir].add(number)

    standby = _standbys(claims, targets, replicas)
    return {
        name: Assignment(
            claim.token,
            frozenset(active[name]),
            frozenset(standby[name] - active[name]),
            frozenset(n for n, target in targets.items() if target == name) - active[name],
        )
        for name, claim in claims.items()
    }


def _heirs(claims: Mapping[str, Claim], owners: dict[int, str], numbers: range) -> dict[int, str]:
    """Who can score each partition soonest: its owner, or whoever has most of its state."""
    heirs, load = dict(owners), _loads(claims, owners.values())
    for number in sorted(numbers, key=lambda n: min(_coldness(c, n) for c in claims.values())):
        if number not in heirs:
            _, _, name = min((_coldness(claims[name], number), load[name], name) for name in claims)
            heirs[number] = name
            load[name] += 1
    return heirs


def _balanced(claims: Mapping[str, Claim], heirs: dict[int, str]) -> dict[int, str]:
    """Where the partitions are to end up, by the fewest moves."""
    targets, load = dict(heirs), _loads(claims, heirs.values())
    while (most := max(load.values())) - (least := min(load.values())) > 1:
        _, number, name = min(
            (_coldness(claims[name], number), number, name)
            for name in claims
            if load[name] == least
            for number, holder in targets.items()
            if load[holder] == most
        )
        load[targets[number]] -= 1
        load[name] += 1
        targets[number] = name
    return targets


def _standbys(
    claims: Mapping[str, Claim], targets: dict[int, str], replicas: int
) -> dict[str, set[int]]:
    """Everyone who is to have a partition's state: its target, and `replicas` others."""
    holders = {name: {n for n, target in targets.items() if target == name} for name in claims}
    share = -(-len(targets) * min(replicas, len(claims) - 1) // len(claims))
    load = _loads(claims, ())
    for number in sorted(targets):
        others = sorted(
            (load[name] >= share, _coldness(claim, number), load[name], name)
            for name, claim in claims.items()
            if name != targets[number]
        )
        for *_, name in others[:replicas]:
            holders[name].add(number)
            load[name] += 1
    return holders


def _coldness(claim: Claim, number: int) -> int:
    return (number not in claim.warm) + (number not in claim.standby)


def _loads(claims: Mapping[str, Claim], holders: Iterable[str]) -> dict[str, int]:
    load = dict.fromkeys(claims, 0)
    for name in holders:
        load[name] += 1
    return load
