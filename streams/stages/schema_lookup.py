"""Writers' schemas from the registry, without ever blocking the stream."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor

from fleetpulse.streams.kafka.registry import RegistryAway, SchemaRegistry

log = logging.getLogger("fleetpulse.worker")

_MAX_ANSWERS = 1000
_FORGET_SECONDS = 60  # an unknown id may be registered later
_RETRY_SECONDS = 5


class SchemaPending(Exception):
    """The registry has not answered yet. The record is not at fault, so it must wait."""


class SchemaLookup:
    def __init__(self, registry: SchemaRegistry) -> None:
        self._registry = registry
        self._executor = ThreadPoolExecutor(1)
        self._answers: dict[int, tuple[float, Future[str]]] = {}
        self._away = False

    def __call__(self, schema_id: int) -> str:
        """The schema's text. Raises `SchemaPending`, or `Refused` for an unknown id."""
        asked_at, answer = self._answers.get(schema_id) or self._ask(schema_id)
        if not answer.done():
            raise SchemaPending
        age, error = time.monotonic() - asked_at, answer.exception()
        if isinstance(error, RegistryAway):
            if not self._away:
                log.warning("%s The partitions that need it wait.", error)
            self._away = True
            if age > _RETRY_SECONDS:
                del self._answers[schema_id]
            raise SchemaPending
        self._away = False
        if age > _FORGET_SECONDS:
            del self._answers[schema_id]
        if error:
            raise error.with_traceback(None)
        return answer.result()

    def _ask(self, schema_id: int) -> tuple[float, Future[str]]:
        if len(self._answers) >= _MAX_ANSWERS:
            del self._answers[next(iter(self._answers))]
        asked = time.monotonic(), self._executor.submit(self._registry.schema, schema_id)
        self._answers[schema_id] = asked
        return asked
