from random import Random

from fleetpulse.schemas.times import DAY_MS
from tests.support.actions import T0, Driver, act
from tests.support.runs import run, runs


def test_each_day_has_its_runs_tokens_and_tool_calls():
    driver = Driver(*runs(2, T0, tokens=400), *run(T0 + 2 * DAY_MS, "errored", tool="error"))
    assert driver.wait_until(T0 + 3 * DAY_MS).card()["daily"] == {
        "runs": {
            "clean": [2, 0, 0, 0],
            "blocked": [0, 0, 0, 0],
            "errored": [0, 0, 1, 0],
            "partial": [0, 0, 0, 0],
        },
        "tokens": {"input": [800, 0, 1000, 0], "output": [0, 0, 0, 0]},
        "tools": {"ok": [2, 0, 0, 0], "error": [0, 0, 1, 0], "denied": [0, 0, 0, 0]},
    }
    assert driver.wait_until(T0 + 32 * DAY_MS).card()["daily"] == dict.fromkeys(
        ("runs", "tokens", "tools")
    )


def test_any_order_gives_the_sums_of_the_last_thirty_days():
    rng = Random(1)
    sent = [(rng.randrange(50), rng.randrange(10**6)) for _ in range(400)]
    driver = Driver(
        *(act("model_call", T0 + d * DAY_MS, outcome="ok", input_tokens=n) for d, n in sent)
    )
    found = driver.wait_until(T0 + 49 * DAY_MS).card()["daily"]["tokens"]["input"]
    assert found == [sum(n for d, n in sent if d == day) for day in range(20, 50)]
