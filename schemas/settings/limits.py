"""The kinds of number that a setting may be."""

from typing import Annotated

from msgspec import Meta

Share = Annotated[float, Meta(ge=0, le=1)]
Percent = Annotated[float, Meta(ge=0, le=100)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Seconds = Annotated[float, Meta(ge=0, le=1e10)]
Positive = Annotated[float, Meta(gt=0, le=1e10)]
Count = Annotated[int, Meta(ge=1)]
WindowDays = Annotated[int, Meta(ge=1, le=90)]
