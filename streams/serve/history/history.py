"""A worker's history: a thread that keeps the index, and another that searches it."""

import asyncio
import logging
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.serve.history.follower import Follower
from fleetpulse.streams.serve.history.index import MEMORY_BYTES, Index, Unusable, delete
from fleetpulse.streams.serve.history.location import claim
from fleetpulse.streams.serve.history.search import Page, Search
from fleetpulse.streams.serve.readmodel.recent import KEPT, RecentTransitions

log = logging.getLogger("fleetpulse.worker")

_RETRY_SECONDS = 1
_NOTHING = Page([], None, None)


class History:
    def __init__(self, settings: Settings, recent: RecentTransitions) -> None:
        """It passes what it reads on to `recent`."""
        self._settings, self._recent = settings, recent
        self._index: Index | None = None
        self._caught_up = False
        self._fault: tuple[Index, Exception] | None = None
        """What a search met, for the keeping thread to act on."""
        self._searching = ThreadPoolExecutor(1, "history-search")

    def start(self) -> None:
        threading.Thread(target=self._run, name="history", daemon=True).start()

    async def search(self, search: Search) -> tuple[Page, bool]:
        """The page, and whether the index had all that Kafka has."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._searching, self._search, search)

    def _search(self, search: Search) -> tuple[Page, bool]:
        if (index := self._index) is None:
            return _NOTHING, False
        complete = self._caught_up and self._fault is None
        try:
            return index.search(search), complete
        except (Unusable, sqlite3.OperationalError) as error:
            self._fault = index, error
        except sqlite3.ProgrammingError:  # It was closed meanwhile.
            pass
        return _NOTHING, False

    def _run(self) -> None:
        try:
            self._keep(claim(self._settings))
        except (OSError, RuntimeError, sqlite3.Error) as error:  # RuntimeError: there is no home.
            log.warning(
                "Cannot keep the history on disk (%s), so up to %d MiB of it is kept in memory: "
                "set data_dir to a folder that can be written.",
                *(error, MEMORY_BYTES // 2**20),
            )
        self._keep(None)

    def _keep(self, file: Path | None) -> None:
        """Until the disk fails."""
        while True:
            try:
                with closing(Index(file)) as index:
                    self._serve(index)
            except Unusable as reason:
                log.info("Rebuilding the history from Kafka, since %s.", reason)
                if file:
                    delete(file)
                time.sleep(_RETRY_SECONDS)

    def _serve(self, index: Index) -> None:
        self._index = index
        try:
            while True:
                self._follow(index)
                self._caught_up = False
                time.sleep(_RETRY_SECONDS)
        finally:
            self._index, self._caught_up = None, False

    def _follow(self, index: Index) -> None:
        """Until Kafka fails."""
        try:
            with ExitStack() as stack:
                follower = Follower(self._settings, index, self._recent.add, stack)
                self._recent.add(index.search(Search(limit=KEPT)).found)
                while True:
                    self._raise_fault(index)
                    follower.step()
                    self._caught_up = follower.caught_up
        except (Unusable, sqlite3.Error):
            raise
        except Exception as error:  # The engine reports what is wrong with the broker.
            log.debug("Cannot read the transitions: %r.", error)

    def _raise_fault(self, index: Index) -> None:
        if fault := self._fault:
            self._caught_up, self._fault = False, None
            if fault[0] is index:
                raise fault[1]
