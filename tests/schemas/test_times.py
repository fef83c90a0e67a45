import random

import pytest

from fleetpulse.schemas.times import MAX_TIME_MS, format_time, parse_time, usual_time
from tests.schemas.samples import NOW


@pytest.mark.parametrize(
    ("written", "after_ms"),
    [
        ("2026-11-03T09:15:00Z", 0),
        (" 2026-11-03t09:15:00z ", 0),
        ("2026-11-03 09:15:00", 0),
        ("2026-11-03 09:15", 0),
        ("2026-11-03 09:15:00 UTC", 0),
        ("2026-11-03T14:45:00.5+05:30", 500),
        ("2026-11-03 01:15:00 -0800", 0),
        ("2026-11-03 10:15:00,25+01", 250),
        ("2026-11-03T09:15:00.999999999999Z", 999),
        ("2026-11-03T09:14:60Z", -1),
        ("2026-11-03", -33_300_000),
        (1_793_697_300, 0),
        (1_793_697_300.1239, 123),
        (1_793_697_300_123, 123),
        (1_793_697_300_123_999, 123),
        (1_793_697_300_123_999_999, 123),
        ("1793697300123999999", 123),
        ("1793697300.12399999999999999999999999999", 123),
        ("1.7936973e9", 0),
    ],
)
def test_spellings_of_a_time(written, after_ms):
    assert parse_time(written) == NOW + after_ms


@pytest.mark.parametrize(
    "written",
    [
        *("", "yesterday", "03/04/2026", "2026-02-30", "2026-11-03T25:00:00Z", "NaN", "1e999"),
        *("2026-11-03+02:00", "20261103", "20261103091500", "1969-12-31T23:59:59.999Z"),
        *("9999-12-31T23:59:59-01:00", -1, -0.0001, 10**21, float("nan"), float("inf")),
        *(True, None, [1]),
    ],
)
def test_what_is_not_a_time(written):
    with pytest.raises(ValueError, match="is not a time: "):
        parse_time(written)


def test_every_millisecond_survives_text_and_float_seconds():
    rng = random.Random(1)
    for time_ms in [0, MAX_TIME_MS, *(rng.randrange(MAX_TIME_MS) for _ in range(500))]:
        assert parse_time(format_time(time_ms)) == time_ms
    for time_ms in [1001, *(rng.randrange(2 * NOW) for _ in range(2000))]:
        assert parse_time(time_ms / 1000) == time_ms


def test_the_shortcut_for_the_usual_form_agrees_or_declines():
    rng, taken = random.Random(5), 0
    for _ in range(5000):
        text = list(format_time(rng.randrange(MAX_TIME_MS)))
        for _ in range(rng.randrange(3)):
            text[rng.randrange(len(text))] = rng.choice("0123456789:.-+ TZz_٣")
        if (quick := usual_time("".join(text))) is not None:
            assert quick == parse_time("".join(text))
            taken += 1
    assert 1500 < taken < 4000
