"""Runs a command, and prints its wall seconds, CPU seconds and peak bytes.

A child's peak starts at its parent's size, so this script stands between, and imports next to
nothing.
"""

import os
import sys
import time


def main(command: list[str]) -> int:
    quiet = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
    start = time.monotonic()
    _, status, usage = os.wait4(
        os.posix_spawn(command[0], command, os.environ, file_actions=[quiet]), 0
    )
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(time.monotonic() - start, usage.ru_utime + usage.ru_stime, peak)
    return bool(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
