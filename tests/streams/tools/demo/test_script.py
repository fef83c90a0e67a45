from io import StringIO
from itertools import takewhile

import pytest
from rich.console import Console

from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS, SECOND_MS
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.tools.demo import script
from fleetpulse.streams.tools.demo.run import TransitionPrinter
from tests.support.actions import DEFAULTS, T0

START = T0 + 12 * HOUR_MS


@pytest.fixture(scope="module")
def transitions() -> list[Transition]:
    present = takewhile(lambda action: action.time < START + 40 * MINUTE_MS, script.present(START))
    return replay([*script.past(START), *present], DEFAULTS).transitions


def test_the_story_happens_at_once_and_nothing_else_does(transitions: list[Transition]) -> None:
    news = [each for each in transitions if each.time >= START and each.type != "w.steady"]
    assert [(each.type, each.agent) for each in news] == [
        ("w.declining", script.DECLINER),
        ("w.low", script.DECLINER),
        ("agent.failing", script.CRASHER),
        ("agent.dormant", script.SILENT),
        ("run.looping", script.LOOPER),
        ("lifecycle.transition", None),
        ("affinity.recalculated", None),
        ("run.ended", script.LOOPER),
    ]
    assert news[-2].time <= START + 20 * SECOND_MS


def test_the_past_takes_one_line_before_the_news(transitions: list[Transition]) -> None:
    screen = StringIO()
    printer = TransitionPrinter(Console(file=screen, width=1000), START)
    for transition in transitions:
        printer.print(transition)
    printer.summarise_past()
    past, *news = filter(None, screen.getvalue().splitlines())
    earlier = sum(each.time < START for each in transitions)
    assert past.startswith(f"The past raised {earlier} transitions: ")
    assert len(news) == len(transitions) - earlier + 1
    assert news[7].startswith("That was the story.")
