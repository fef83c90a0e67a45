"""The long run. It shows each distinct fault once, and keeps the input that caused it."""

import argparse
import logging
import sys
import tempfile
import time
import traceback
from collections import Counter

from tests.fuzz.runner import Hang, attempt, input_for
from tests.fuzz.targets import TARGETS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of CPU, for all targets")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    options = parser.parse_args()
    logging.disable()

    targets, faults, total = options.target or list(TARGETS), Counter(), 0
    for target in targets:
        until = time.process_time() + options.seconds / len(targets)
        tried = accepted = 0
        while time.process_time() < until:
            data = input_for(target, options.seed, tried)
            tried += 1
            try:
                accepted += attempt(target, data)
            except (Exception, Hang) as error:
                last = traceback.extract_tb(error.__traceback__)[-1]
                faults[place := (target, type(error), last.filename, last.lineno)] += 1
                if faults[place] == 1:
                    _show(target, data)
        print(f"{target:16} {tried:9,} inputs {accepted:9,} accepted", flush=True)
        total += tried
    print(f"{total:,} inputs, {len(faults)} distinct faults")
    return bool(faults)


def _show(target: str, data: bytes) -> None:
    with tempfile.NamedTemporaryFile(prefix=f"fuzz-{target}-", delete=False) as kept:
        kept.write(data)
    print(f"Fault on {kept.name}:\n{traceback.format_exc(limit=-4)}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
