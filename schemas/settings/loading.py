"""Gather the settings from flags, the environment and a TOML file, in that precedence."""

import dataclasses
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from itertools import chain, combinations_with_replacement
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import msgspec
from msgspec import inspect

from fleetpulse.schemas.coercion import clean_name, without_none
from fleetpulse.schemas.refusal import quote, suggest
from fleetpulse.schemas.settings import Settings, overrides
from fleetpulse.schemas.settings.scoring import ORDERED, ScoringSettings

ENV_PREFIX = "FLEETPULSE_"
CONFIG_VARIABLE = "FLEETPULSE_CONFIG"
DEFAULT_CONFIG = Path("fleetpulse.toml")

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
# What Kubernetes sets in every pod for each Service whose name starts with "fleetpulse". The
# value must fit too, so that FLEETPULSE_PORT=6066 is still a setting and a typo still an error.
_ADDRESS = r"(\d+(\.\d+){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]+)"
_SERVICE_LINK = re.compile(
    rf"""\w+_SERVICE_HOST={_ADDRESS}
    | \w+_SERVICE_PORT(_\w+)?=\d+
    | \w+_PORT=(tcp|udp|sctp)://\S+:\d+
    | \w+_PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=\S+""",
    re.VERBOSE,
)


class SettingsError(ValueError):
    """A setting is unknown or impossible. The message is for the user, and holds no secret."""


class _Given(NamedTuple):
    name: str
    value: object
    source: str


def load_settings(
    flags: Mapping[str, object] | None = None,
    env: Mapping[str, str] | None = None,
    config: Path | None = None,
) -> Settings:
    """`env` defaults to the process's. A flag that is None and an empty variable are absent."""
    return load_with_names(flags or {}, os.environ if env is None else env, config)[0]


def load_with_names(
    flags: Mapping[str, object], env: Mapping[str, str], config: Path | None
) -> tuple[Settings, set[str]]:
    """Also the settings that a source names, even with their default values."""
    if config is None and env.get(CONFIG_VARIABLE):
        config = Path(env[CONFIG_VARIABLE])
    types = get_type_hints(Settings, include_extras=True)
    fields = {field.name: field for field in dataclasses.fields(Settings)}

    # Later sources overwrite earlier ones.
    chosen: dict[str, _Given] = {}
    for given in (*_from_file(config), *_from_env(env), *_from_flags(flags)):
        if given.name not in fields:
            raise SettingsError(
                f"unknown setting {quote(given.name)} ({given.source}){suggest(given.name, fields)}"
            )
        chosen[given.name] = given
    settings = Settings(
        **{
            name: _overrides(given, types)
            if name == "overrides"
            else _convert(given, types[name], secret=not fields[name].repr)
            for name, given in chosen.items()
        }
    )
    _check_together(settings)
    _check_overrides(settings)
    return settings, set(chosen)


def _from_file(config: Path | None) -> Iterator[_Given]:
    path = config or DEFAULT_CONFIG
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        if config is None and isinstance(error, FileNotFoundError):
            return
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"cannot read {path}: it is not UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    for name, value in table.items():
        yield _Given(name, value, f"in {path}")


def _from_env(env: Mapping[str, str]) -> Iterator[_Given]:
    for variable, value in env.items():
        ours = variable.startswith(ENV_PREFIX) and variable != CONFIG_VARIABLE
        if ours and value and not _SERVICE_LINK.fullmatch(f"{variable}={value}"):
            yield _Given(variable.removeprefix(ENV_PREFIX).lower(), value, f"from {variable}")


def _from_flags(flags: Mapping[str, object]) -> Iterator[_Given]:
    for name, value in flags.items():
        if value is not None:
            value = str(value) if isinstance(value, Path) else value
            yield _Given(name, value, f"from --{name.replace('_', '-')}")


def _convert(given: _Given, annotation: Any, *, secret: bool) -> Any:
    declared = without_none(inspect.type_info(annotation))
    try:
        value = _from_text(given.value, declared) if isinstance(given.value, str) else given.value
        value = msgspec.convert(value, annotation, strict=False)
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            raise ValueError("expected a finite number")  # msgspec reads "null" and "nan"
    except ValueError as error:
        shown = "the value given" if secret else quote(given.value)
        cause = "" if secret else f": {_expectation(declared, error)}"
        raise SettingsError(f"{given.name} ({given.source}) cannot be {shown}{cause}") from None
    return value


def _overrides(given: _Given, types: Mapping[str, Any]) -> Any:
    try:
        value = msgspec.json.decode(given.value) if isinstance(given.value, str) else given.value
        tables = msgspec.convert(value, list[dict[str, Any]])
    except msgspec.MsgspecError:
        raise SettingsError(
            f"overrides ({given.source}) must be tables, each headed [[overrides]] in a file, or "
            "a JSON array of objects"
        ) from None
    if len(tables) > overrides.MAX_OVERRIDES:
        raise SettingsError(
            f"there are {len(tables):,} overrides ({given.source}), and the limit is "
            f"{overrides.MAX_OVERRIDES}: a pattern such as 'batch-*' can stand for many names"
        )
    numbered = enumerate(tables, 1)
    return tuple(_override(each, f"override {n}, {given.source}", types) for n, each in numbered)


def _override(table: dict[str, Any], place: str, types: Mapping[str, Any]) -> overrides.Override:
    known = {each.name for each in dataclasses.fields(ScoringSettings)}
    known.difference_update(overrides.NEVER_OVERRIDDEN)
    converted = {}
    for name, value in table.items():
        if name in overrides.PATTERNS:
            if not (isinstance(value, str) and value.strip()):
                raise SettingsError(f"{name} ({place}) must be a name or a pattern, in quotes")
            converted[name] = clean_name(value)  # as names are
        elif name in known:
            if "agent" in table and overrides.is_of_a_tenant(name):
                raise SettingsError(f"{name} ({place}) is for a whole tenant: leave out agent")
            converted[name] = _convert(_Given(name, value, place), types[name], secret=False)
        elif name in types:
            raise SettingsError(f"{name} ({place}) is the same for all: set it above the overrides")
        else:
            hint = suggest(name, [*known, *overrides.PATTERNS])
            raise SettingsError(f"unknown setting {quote(name)} ({place}){hint}")
    if not any(name in table for name in overrides.PATTERNS):
        raise SettingsError(f"{place}, needs a tenant or an agent pattern")
    if not overrides.values_of(table):
        raise SettingsError(f"{place}, sets nothing")
    return converted


def _check_overrides(settings: Settings) -> None:
    """Each must hold with the rest of the settings, and with any other that can match with it."""
    checked = {*chain(*ORDERED), "trace_url"}
    tables = [(n, each) for n, each in enumerate(settings.overrides, 1) if checked & each.keys()]
    for (m, one), (n, other) in combinations_with_replacement(tables, 2):
        if overrides.may_overlap(one, other):
            held = (t for _, t in tables if overrides.covers(t, one) or overrides.covers(t, other))
            together = settings.with_overrides(*held)
            try:
                together.check_scoring()
                together.check_incidents()
            except ValueError as error:
                where = (
                    f"override {n}" if m == n else f"overrides {m} and {n}, which may both match"
                )
                raise SettingsError(f"{error} (with {where})") from None


def _from_text(text: str, declared: inspect.Type) -> object:
    """Parse the text of a variable or a flag. Numbers are left to msgspec."""
    if isinstance(declared, inspect.StrType):
        return text
    text = text.strip()
    items = [item.strip() for item in text.split(",") if item.strip()]
    match declared:
        case inspect.BoolType():
            return _SWITCHES.get(text.lower(), text)
        case inspect.LiteralType(values=words):
            return {str(word).lower(): word for word in words}.get(text.lower(), text)
        case inspect.CollectionType():
            return msgspec.json.decode(text) if text.startswith("[") else items
        case inspect.DictType() if text.startswith("{"):
            return msgspec.json.decode(text)
        case inspect.DictType():
            pairs = [item.partition("=") for item in items]
            if not all(equals for _, equals, _ in pairs):
                raise ValueError("expected name=value pairs with commas, or a JSON object")
            return {key.strip(): value.strip() for key, _, value in pairs}
    return text


def _expectation(declared: inspect.Type, error: Exception) -> str:
    match declared:
        case inspect.LiteralType(values=words):
            return f"expected one of {', '.join(map(str, words))}"
        case inspect.BoolType():
            return "expected true or false"
        case inspect.IntType() | inspect.FloatType():
            noun = "a whole number" if isinstance(declared, inspect.IntType) else "a finite number"
            limits = {
                "at least": declared.ge,
                "above": declared.gt,
                "at most": declared.le,
                "below": declared.lt,
            }
            bounds = [f"{words} {limit:g}" for words, limit in limits.items() if limit is not None]
            return ", ".join([f"expected {noun}", *bounds])
    cause = str(error).replace("`", "")
    return cause[0].lower() + cause[1:]


def _check_together(settings: Settings) -> None:
    if settings.output_format == "confluent" and not settings.schema_registry:
        raise SettingsError("output_format 'confluent' needs schema_registry, the registry's URL")
    for name in dir(Settings):
        if name.startswith("check_") and callable(check := getattr(settings, name)):
            try:
                check()
            except ValueError as error:
                raise SettingsError(str(error)) from None
