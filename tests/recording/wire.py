"""One step of a script, as each vendor's API sends it: an object, or a list of events."""

import json
from typing import NamedTuple

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


class Call(NamedTuple):
    tool: str
    arguments: dict
    namespace: str | None = None


def _chat(request, step, number):
    message, reason = {"role": "assistant", "content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message, reason = message | {"content": None, "tool_calls": [call]}, "tool_calls"
    head = {"id": f"chat_{number}", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"
    return [
        head | {"choices": [{"index": 0, "delta": message}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        head | {"choices": [], "usage": usage},
    ]


def _responses(request, step, number):
    if isinstance(step, Call):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step.tool}
        item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace}
    else:
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _messages(request, step, number):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    message |= {"model": request["model"], "stop_reason": None, "usage": usage}
    end = {"stop_reason": "tool_use" if isinstance(step, Call) else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _gemini(request, step, number):
    part = {"text": step}
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = sum(usage.values())
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


WIRES = {
    r"/chat/completions$": _chat,
    r"/responses$": _responses,
    r"/messages(\?|$)": _messages,
    r":streamGenerateContent": _gemini,
}
