"""The two calls that fleetpulse makes to a Confluent Schema Registry."""

import base64
import json
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.errors import Failure, UsageFailure

T = TypeVar("T")

_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_TIMEOUT_SECONDS = 5


class RegistryAway(Failure):
    """The registry gave no usable answer. That says nothing about the record being decoded."""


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
        self._schemas: dict[int, str] = {}

    def schema(self, id: int) -> str:
        """The text of a schema. Ids never change their meaning, so each is fetched once."""
        if id not in self._schemas:
            try:
                self._schemas[id] = self._call(f"/schemas/ids/{id}", "schema", str)
            except HTTPError as error:
                if error.code == HTTPStatus.NOT_FOUND:
                    raise Refused("unknown_schema", f"the registry has no schema {id}") from None
                raise self._away(f"answered HTTP {error.code}") from None
        return self._schemas[id]

    def register(self, subject: str, text: str) -> int:
        """Register a schema under a subject, if it is new there, and return its id."""
        path = f"/subjects/{quote(subject, safe='')}/versions"
        try:
            return self._call(path, "id", int, body={"schema": text})
        except HTTPError as error:
            if error.code in (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise Failure(
                    f"The schema registry at {self.url} holds a schema for {subject} that "
                    "fleetpulse's does not fit."
                ) from None
            raise self._away(f"answered HTTP {error.code}") from None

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
            error.close()
            raise
        except (OSError, HTTPException) as error:
            raise self._away("cannot be reached") from error
        except (ValueError, KeyError, TypeError):
            value = None
        if not isinstance(value, kind):
            raise self._away("does not answer as a schema registry would")
        return value

    def _away(self, what: str) -> RegistryAway:
        return RegistryAway(f"The schema registry at {self.url} {what}.")
