"""What the workers have refused lately."""

from collections import Counter
from contextlib import suppress
from operator import attrgetter

from fleetpulse.schemas.encoding import decode_dead_letter
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.words import counted, listed
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.tools.doctor.check import Check
from fleetpulse.streams.tools.doctor.records import Records

_OFFSETS = 500
_AT_CAP = "Make room with forget_after_days or `fleetpulse forget`, or raise the cap."


def check_dead_letters(records: Records, topics: Topics) -> Check:
    held = records.offsets(topics.dead_letters)
    newest = records.read({partition: offsets[-_OFFSETS:] for partition, offsets in held.items()})
    since = now_ms() - DAY_MS
    letters = []
    for record in sorted(newest, key=attrgetter("timestamp")):
        if record.timestamp >= since:
            with suppress(Refused):
                letters.append(decode_dead_letter(record.value or b""))
    if not letters:
        return Check("dead letters", "ok", "Nothing was refused in the last 24 hours.")

    sampled = any(len(offsets) > _OFFSETS for offsets in held.values())
    codes = Counter(letter.code for letter in letters).most_common()
    return Check(
        "dead letters",
        "warning",
        f"{'At least ' if sampled else ''}{counted(len(letters), 'record')} refused in the last "
        f"24 hours: {listed(f'{count:,} {code}' for code, count in codes)}. "
        f"The latest: {letters[-1].reason}.",
        f"{_AT_CAP if 'over_cap' in dict(codes) else 'Correct their sender.'} "
        "`fleetpulse tail --dead-letters --from-start` shows each.",
    )
