"""The fields of Claude Code's lines that are read. Large ones stay unparsed."""

from msgspec import Raw, Struct, field, json

from fleetpulse.streams.ingest.transcripts.values import NULL, Id, Mistyped, Tokens, decode


class Block(Struct, gc=False):
    type: str | None = None
    text: str | None = None
    id: Id | None = None
    name: str | None = None
    input: Raw = NULL
    tool_use_id: Id | None = None
    content: Raw = NULL
    is_error: bool | None = None


class TokenUsage(Struct, gc=False):
    input_tokens: Tokens | None = None
    cache_creation_input_tokens: Tokens | None = None
    cache_read_input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None

    @property
    def whole_input(self) -> int:
        cached = (self.cache_creation_input_tokens or 0) + (self.cache_read_input_tokens or 0)
        return (self.input_tokens or 0) + cached


class Message(Struct, gc=False):
    id: Id | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    usage: TokenUsage | None = None


class _Typed(Struct, gc=False):
    type: str | None = None


class Line(_Typed, rename="camel"):
    subtype: str | None = None
    uuid: Id | None = None
    timestamp: str | float | None = None
    session_id: str | None = None
    cwd: str | None = None
    entrypoint: str | None = None
    permission_mode: str | None = None
    is_sidechain: bool | None = None
    agent_id: Id | None = None
    attribution_agent: str | None = None
    message: Message | str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    tool_use_result: Raw = NULL
    tool_denial_kind: str | None = None
    content: Raw = NULL
    attachment: Raw = NULL
    # Those of `--output-format stream-json`.
    stream_session: str | None = field(default=None, name="session_id")
    stream_time: str | None = field(default=None, name="written_at")
    stream_parent: Id | None = field(default=None, name="parent_tool_use_id")
    stream_result: Raw = field(default=NULL, name="tool_use_result")


_LINE, _TYPE = json.Decoder(Line, strict=False), json.Decoder(_Typed)


def decode_line(data: bytes) -> Line:
    """Raises Refused. Lines of other types use the same names for other things."""
    try:
        return decode(_LINE, data)
    except Mistyped:
        if decode(_TYPE, data).type in ("user", "assistant"):
            raise
        return Line()
