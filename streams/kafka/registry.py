"""The calls that fleetpulse makes to a Confluent Schema Registry."""

import base64
import json
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from fleetpulse.schemas import catalog
from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.errors import Failure, Obstacle, UsageFailure, inert
from fleetpulse.streams.kafka.topics import Topics

T = TypeVar("T")

_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_TIMEOUT_SECONDS = 5
_MAX_REASON_BYTES = 64 * 1024
_DENIED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class RegistryAway(Obstacle):
    """The registry gave no usable answer. That says nothing about the record being decoded."""


class _Refusal(Exception):
    """An answer other than 200. Its text is the status, with the registry's own reason."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"HTTP {status}" + (f', "{reason}"' if reason else ""))
        self.status = status


class SchemaRegistry:
    """A blocking client. A user and password in the URL are sent as basic auth, never shown."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        # An unescaped / or # in a password would leave the rest of it in the path.
        if not usable or "@" in parts.path + parts.query + parts.fragment:
            raise UsageFailure("The setting schema_registry must be an http or https URL.")
        credentials, _, host = parts.netloc.rpartition("@")
        self.url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._basic_auth = base64.b64encode(unquote(credentials).encode()).decode()
        password = credentials.partition(":")[2]
        self._secrets = (self._basic_auth, password, unquote(password))
        self._schemas: dict[int, str] = {}

    def schema(self, id: int) -> str:
        """The text of a schema. Ids never change their meaning, so each is fetched once."""
        if id not in self._schemas:
            try:
                self._schemas[id] = self._call(f"/schemas/ids/{id}", "schema", str)
            except _Refusal as refusal:
                if refusal.status == HTTPStatus.NOT_FOUND:
                    raise Refused("unknown_schema", f"the registry has no schema {id}") from None
                raise self._refused(refusal, f"give the schema {id}", "read it") from None
        return self._schemas[id]

    def register(self, subject: str, text: str) -> int:
        """Register a schema under a subject, if it is new there, and return its id."""
        try:
            return self._call(f"{_path(subject)}/versions", "id", int, body=_body(text))
        except _Refusal as refusal:
            if refusal.status in (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise Failure(
                    f"The schema registry at {self.url} holds a schema for {subject} that "
                    f"fleetpulse's does not fit ({refusal})."
                ) from None
            if refusal.status in _DENIED:
                # A user who may only read can still use what someone else has registered.
                with suppress(RegistryAway):
                    if (id := self.find(subject, text)) is not None:
                        return id
            raise self._refused(refusal, f"register {subject}", "write that subject") from None

    def find(self, subject: str, text: str) -> int | None:
        """The id of a schema that is already registered under a subject. It changes nothing."""
        try:
            return self._call(_path(subject), "id", int, body=_body(text))
        except _Refusal as refusal:
            if refusal.status == HTTPStatus.NOT_FOUND:
                return None
            raise self._refused(refusal, f"look up {subject}", "read that subject") from None

    def check_readable(self) -> None:
        """Asks as a worker does. That the first id is unknown is as good an answer as any."""
        with suppress(Refused):
            self.schema(1)

    def _call(self, path: str, field: str, kind: type[T], body: Any = None) -> T:
        """GET, or POST `body`, and return one field of the answer."""
        request = Request(
            self.url + path,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE},
        )
        if self._basic_auth:
            request.add_unredirected_header("Authorization", f"Basic {self._basic_auth}")
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                value = json.load(response)[field]
        except HTTPError as error:
            with error:
                raise _Refusal(error.code, inert(_reason(error), *self._secrets)) from None
        except (OSError, HTTPException) as error:
            raise self._away("cannot be reached") from error
        except (ValueError, KeyError, TypeError):
            value = None
        if not isinstance(value, kind):
            raise self._away("does not answer as a schema registry would")
        return value

    def _refused(self, refusal: _Refusal, request: str, right: str) -> RegistryAway:
        what = f"refused to {request} ({refusal})"
        if refusal.status in _DENIED:
            return self._away(what, f"put a user who may {right} in the setting schema_registry")
        return self._away(what)

    def _away(
        self, what: str, fix: str = "check it, and the setting schema_registry"
    ) -> RegistryAway:
        return RegistryAway(f"The schema registry at {self.url} {what}", fix)


def output_subjects(prefix: str) -> dict[str, str]:
    """The schema that a worker registers under each subject."""
    topics = Topics(prefix)
    schemas = dict.fromkeys(topics.events, catalog.TRANSITION) | {
        topics.dead_letters: catalog.DEAD_LETTER
    }
    return {f"{topic}-value": schema.text for topic, schema in schemas.items()}


def _body(schema: str) -> dict[str, str]:
    """Apicurio 2.1 takes the quotes off `"{}"`. With an escape, it is the same JSON."""
    return {"schema": schema.replace('"{}"', r'"\u007b}"')}


def _path(subject: str) -> str:
    return f"/subjects/{quote(subject, safe='')}"


def _reason(error: HTTPError) -> str:
    """A registry's `message`, or whatever a proxy in front of it has sent."""
    text = ""
    with suppress(OSError, HTTPException, ValueError, KeyError, TypeError, RecursionError):
        text = error.read(_MAX_REASON_BYTES).decode(errors="replace")
        text = str(json.loads(text)["message"])
    return text
