import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from fleetpulse.streams.tools.local import children
from tests.support.processes import alive
from tests.support.waiting import wait_for

PARENT = """
from fleetpulse.streams.tools.local.children import spawn
spawn(["sh", "-c", "echo $$; exec sleep 600"]).wait()
"""


def started(script: str) -> children.Child:
    """A shell that has run `script`, and then sleeps."""
    child = children.spawn(["sh", "-c", f"{script}; echo; exec sleep 600"], stdout=subprocess.PIPE)
    assert child.stdout
    with child.stdout:
        child.stdout.readline()
    return child


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's parent-death signal")
def test_a_child_dies_when_its_parent_is_killed() -> None:
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        assert parent.stdout
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_for(lambda: not alive(child), 30, "the child to die")


def test_a_child_outlives_the_thread_that_asked_for_it() -> None:
    with ThreadPoolExecutor() as pool:
        child = pool.submit(started, "true").result()
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(0.2)
    children.stop(child)
    assert child.returncode == -signal.SIGTERM


def test_a_child_that_will_not_stop_is_killed() -> None:
    child = started("trap '' TERM")
    children.stop(child, timeout_seconds=0.1)
    assert child.returncode == -signal.SIGKILL
