"""Whether a record that msgspec accepted is already what `action_from_mapping` would give.

If it is not, the fast decoders fall back on `action_from_mapping`.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from fleetpulse.schemas.actions import KINDS, Action, MemoryWrite, Profile, Signals
from fleetpulse.schemas.coercion import clean_name, declared_fields, is_name, without_none
from fleetpulse.schemas.rules import RULES
from fleetpulse.schemas.vocabulary import SIGNALS


def is_canonical(action: Action, plain: bool = False) -> bool:
    """`plain` vouches that all its text is ASCII, with no white space.

    Raises Refused for an action that is canonical, but breaks a rule.
    """
    names_of, collections_are_canonical, rule = _CHECKS[type(action)]
    if not plain:
        names = names_of(action)
        together = "".join(filter(None, names))
        plain = together.isascii() and together.split() == [together]
        if not (plain or all(map(_is_clean, filter(None, names)))):
            return False
    if action.id is not None and not action.id.strip():
        return False
    if collections_are_canonical and not collections_are_canonical(action):
        return False
    if rule:
        rule(action)
    return True


def _names_getter(record: type[Action]) -> Callable[[Action], tuple[str | None, ...]]:
    return attrgetter(*(f.name for f in declared_fields(record) if is_name(without_none(f.type))))


def _is_clean(name: str) -> bool:
    return name == clean_name(name)


_COLLECTIONS: dict[type[Action], Callable[[Any], bool]] = {
    MemoryWrite: lambda action: all(map(_is_clean, action.rules_broken)),
    Profile: lambda action: all(map(_is_clean, action.type_affinity or ())),
    Signals: lambda action: SIGNALS.issuperset(action.signals),
}
_CHECKS = {
    record: (_names_getter(record), _COLLECTIONS.get(record), RULES.get(record))
    for record in KINDS.values()
}
FLAT = frozenset(KINDS.values()) - _COLLECTIONS.keys() - RULES.keys()
"""With plain text, one of these is canonical unless its id is empty."""
