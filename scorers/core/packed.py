"""A window of the newest floats, packed in a bytearray: eight bytes each, in memory and stored."""

from struct import Struct

_FLOAT = Struct("d")


def push(window: bytearray, value: float, keep: int) -> None:
    window += _FLOAT.pack(value)
    del window[: -keep * _FLOAT.size]


def floats(window: bytearray) -> list[float]:
    """The values, oldest first."""
    return memoryview(window).cast("d").tolist()  # type: ignore[return-value,unused-ignore]
