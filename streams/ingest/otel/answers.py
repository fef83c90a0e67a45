"""Finding an agent's final answer among the many shapes that SDKs give their outputs."""

import re

import msgspec

from fleetpulse.streams.ingest.otel.raw import Attributes, RawSpan

# Where an object holds the answer. Its other fields are data, which may well describe a failure.
_ANSWER_KEYS = (
    *("messages", "update", "data", "kwargs", "parts", "content", "text", "message"),
    *("final_output", "final_answer", "output", "result", "answer", "response"),
)
_OTHER_ROLES = ("user", "human", "system", "developer", "tool", "function")
_NOT_ANSWERS = ("tool_call", "tool_use", "thinking", "reasoning")
_OUTPUT_TEXT = re.compile(
    r"llm\.output_messages\.\d+\.message\.(?:content|contents\.\d+\.message_content\.text)"
)
_OUTPUT_CALL = re.compile(r"llm\.output_messages\.\d+\.message\.tool_calls\.")
_INPUT_TEXT = re.compile(r"llm\.input_messages\.(\d{1,9})\.message\.content")
_MAX_DEPTH = 12


def run_answer(span: RawSpan) -> str | None:
    """A run's own output. None if it has none, or only passes on what it was given."""
    attributes = span.attributes
    for output in (*map(attributes.get, ("final_result", "gen_ai.output.messages")), _choice(span)):
        if isinstance(output, str) and output.strip():
            return _text(output)
    answer = _text(attributes.get("output.value"))
    return answer if answer != _text(attributes.get("input.value")) else None


def model_answer(span: RawSpan) -> str | None:
    """What a model said. None if it called a tool, and so had more to do."""
    attributes = span.attributes
    if output := attributes.get("gen_ai.output.messages") or _choice(span):
        return _text(output)
    if any(map(_OUTPUT_CALL.match, attributes)):
        return None
    texts = [str(value) for name, value in attributes.items() if _OUTPUT_TEXT.fullmatch(name)]
    return texts[-1] if texts else None


def first_input(attributes: Attributes) -> str:
    """The text of the first message that an OpenInference model call was given."""
    message = "llm.input_messages.0.message"
    text = attributes.get(f"{message}.contents.0.message_content.text")
    return str(attributes.get(f"{message}.content") or text or "")


def last_input(attributes: Attributes) -> str:
    found = (_INPUT_TEXT.fullmatch(name) for name in attributes)
    last = max(filter(None, found), key=lambda match: int(match[1]), default=None)
    return str(attributes[last[0]]) if last else ""


def parse_json(text: object) -> object:
    """None for what is not JSON."""
    try:
        return msgspec.json.decode(text) if isinstance(text, str) else None
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def choices(span: RawSpan) -> list[Attributes]:
    return [event.attributes for event in span.events if event.name == "gen_ai.choice"]


def _choice(span: RawSpan) -> object:
    found = choices(span)
    return found[-1].get("message") if found else None


def _text(output: object) -> str | None:
    if not isinstance(output, str):
        return None
    parsed = parse_json(output) if output.lstrip().startswith(("{", "[", '"')) else None
    return output if parsed is None else _last_message(parsed, _MAX_DEPTH) or None


def _last_message(value: object, depth: int) -> str | None:
    match value:
        case _ if not depth:
            return None
        case str():
            return value
        case [str(speaker), _] if speaker in _OTHER_ROLES:
            return None
        case [*_, last]:
            return _last_message(last, depth - 1)
        case dict() if _is_answer(value):
            found = (_last_message(value.get(key), depth - 1) for key in _ANSWER_KEYS)
            return next(filter(None, found), None)
    return None


def _is_answer(message: dict[str, object]) -> bool:
    kind = message.get("role") or message.get("type")
    return kind not in (*_OTHER_ROLES, *_NOT_ANSWERS) and not message.get("tool_calls")
