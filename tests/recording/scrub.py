"""Takes out of a recording what belongs to this machine, and the programs' own long prompts."""

import json
import re
import socket

_LONGEST = 600
_DROPPED_KEYS = ("exception.stacktrace", "host.", "process.", "os.", "user.", "code.")
_PROMPT_KEYS = {"base_instructions", "rendered", "shape", "state"}
_OWN_ATTACHMENTS = ("queued_command", "max_turns_reached")


def scrubbed(value, places):
    """`places` gives what to write for each folder."""
    match value:
        case str():
            return _text(value, places)
        case list():
            return [scrubbed(each, places) for each in value if not _is_dropped(each)]
        case {"type": "api-request-blob"} | {"type": "message", "role": "developer"}:
            return {key: value[key] for key in ("type", "role") if key in value}
        case {"attachment": {"type": kind, **rest}} if rest and kind not in _OWN_ATTACHMENTS:
            return scrubbed(value | {"attachment": {"type": kind}}, places)
        case dict():
            kept = (key for key in value if key not in _PROMPT_KEYS)
            return {_text(key, places): scrubbed(value[key], places) for key in kept}
    return value


def _is_dropped(item):
    return isinstance(item, dict) and str(item.get("key")).startswith(_DROPPED_KEYS)


def _text(text, places):
    for folder, stand_in in places.items():
        text = text.replace(folder, stand_in).replace(re.sub(r"[\W_]", "-", folder), "-home")
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "host", text)
    text = re.sub(r"Traceback \(most recent call last\):.*", "Traceback", text, flags=re.S)
    if len(text) <= _LONGEST or "-notification>" in text[:1000]:
        return text
    try:
        return json.dumps(scrubbed(json.loads(text), places))
    except ValueError:
        return f"{text[: _LONGEST // 4]}…{text[-_LONGEST // 2 :]}"
