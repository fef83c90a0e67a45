"""What a format has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import IntEnum
from typing import ClassVar

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MAX_TIME_MS
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.tally import Tally


class Confidence(IntEnum):
    """How sure a reader is that a file is in its format. The surest one reads it."""

    NONE = 0
    WEAK = 1
    """Enough for a file that the user named, but not for one found in a folder."""
    LIKELY = 2
    STRONG = 3
    CERTAIN = 4


class Reader(ABC):
    """Turns files of one format into actions. One instance reads all of a run's files.

    A reader counts each record in the tally, and refuses a bad one through its `Content` and
    reads on. It never raises for what a file holds. Actions may come in any order.
    """

    name: ClassVar[str]
    """As `--format` takes it."""
    title: ClassVar[str]
    """Completes "this file looks like ..."."""
    why_no_actions: ClassVar[str]
    """Why a file in this format might give no action."""

    def __init__(self, settings: Settings, tenant: str, tally: Tally) -> None:
        self.settings = settings
        self.tenant = tenant
        self.tally = tally
        self.now_ms = MAX_TIME_MS
        """What has not arrived by now is taken never to."""

    @property
    def progress(self) -> int:
        """Grows with each record that gives an action."""
        return self.tally.mapped

    @staticmethod
    @abstractmethod
    def confidence(content: Content) -> Confidence:
        """Judge by `content.head` or `content.sample`, consuming nothing."""

    @abstractmethod
    def read(self, content: Content) -> Iterator[Action]:
        """The actions of one file."""

    def finish(self) -> Iterator[Action]:
        """Whatever had to wait until every file was read."""
        return iter(())
