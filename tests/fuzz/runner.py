"""Trying one numbered input, which is the same on every run."""

import signal
from random import Random

from tests.fuzz.mutations import mutate
from tests.fuzz.targets import TARGETS

_HANG_CPU_SECONDS = 5


class Hang(BaseException):
    """Not an `Exception`, which the code under test might catch."""


def input_for(target: str, seed: int, number: int) -> bytes:
    return mutate(Random(f"{target} {seed} {number}"), TARGETS[target].samples)


def attempt(target: str, data: bytes) -> bool:
    """Whether it was accepted. Hangs go by CPU time, so a busy machine cannot fake one."""
    before = signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, _HANG_CPU_SECONDS)
    try:
        return TARGETS[target].check(data)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _give_up(*_: object) -> None:
    raise Hang
