"""What is recorded: each source's packages, its command, and the scripts that its model plays."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from tests.recording.model import FAIL, HANG
from tests.recording.wire import Call

ANSWER, BLOCKED = "Order 42 has shipped.", "BLOCKED: no token for the warehouse."
SDKS = Path(__file__).parent / "sdks"


class Source(NamedTuple):
    installer: str
    packages: list[str]
    command: list[str]
    """With `{env}`, `{home}`, `{scenario}` and `{url}` to fill in."""
    scripts: dict[str, list]
    """One whose name starts with `child` is a sub-agent's, and no scenario."""
    output: str = "traces"
    """`traces`, `stdout`, or a glob of the files that it leaves in its home."""


def _scripts(call, failing=None):
    return {
        "clean": [call, ANSWER],
        "blocked": [call, BLOCKED],
        "failing-tool": [failing or call, ANSWER],
        "crash": [call, FAIL],
        "loop": [call] * 20 + [HANG],  # A program with no limit of its own is then killed.
        "hang": [call, HANG],
    }


def _shell(tool, argument):
    return _scripts(Call(tool, {argument: "echo shipped"}), Call(tool, {argument: "ls missing"}))


_LOOKUP = _scripts(Call("lookup", {"order": "42"}))
_PROMPT = "Where is order 42? [[{scenario}]]"


def _python(name, *packages):
    packages = [*packages, "opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http"]
    command = ["{env}/bin/python", f"{SDKS}/with_{name}.py", "{scenario}", "{url}"]
    return Source("uv", packages, command, _LOOKUP)


def _vercel(*arguments):
    packages = ["ai@7.0.185", "@ai-sdk/otel@1.0.185", "@ai-sdk/openai-compatible", "zod"]
    parts = ("api", "exporter-trace-otlp-http", "resources", "sdk-trace-node")
    packages += [f"@opentelemetry/{part}" for part in parts]
    command = ["node", "{env}/with_vercel.mjs", "{scenario}", "{url}", *arguments]
    return Source("npm", packages, command, _LOOKUP)


def _delegate(child, kind="general-purpose", background=False):
    given = {"description": "Find the order", "prompt": f"Find it. [[{child}]]"}
    return Call("Agent", given | {"subagent_type": kind, "run_in_background": background})


def _resume(request):
    agent = re.search(r"agentId: (\w+)", request)[1]
    return Call("SendMessage", {"to": agent, "message": "Try again.", "summary": "Again"})


_BASH = _shell("Bash", "command")
_ECHO, _PAUSE = _BASH["clean"][0], Call("Bash", {"command": "sleep 1.9"})
_CLAUDE_SCRIPTS = _BASH | {
    "denied": [Call("Bash", {"command": "touch order"}), ANSWER],
    "sub-agent": [_delegate("child"), ANSWER],
    "background": [_delegate("child", background=True), ANSWER],
    "sub-agent-crash": [_delegate("child-crash", background=True), ANSWER],
    "turn-limit": [_delegate("child-loop", "brief", background=True), ANSWER],
    "turn-limit-foreground": [_delegate("child-loop", "brief"), ANSWER],
    "resumed": [_delegate("child-twice"), _resume, _PAUSE, ANSWER],
    "unknown-type": [_delegate("child", "bulder"), ANSWER],
    "child": _BASH["blocked"],
    "child-crash": _BASH["crash"],
    "child-loop": [_ECHO],
    "child-twice": [BLOCKED, _ECHO, ANSWER],
}
_BRIEF = json.dumps({"brief": {"description": "Brief.", "prompt": "Be brief.", "maxTurns": 2}})


def _claude(output, scripts, *flags):
    command = ["{env}/node_modules/@anthropic-ai/claude-code-linux-x64/claude", "-p", _PROMPT]
    command += ["--max-turns", "12", "--permission-mode", "default"]
    command += ["--agents", _BRIEF.replace("{", "{{").replace("}", "}}"), *flags]
    command += ["--allowedTools", "Agent", "Bash(echo *)", "Bash(ls *)", "Bash(sleep *)"]
    return Source("npm", ["@anthropic-ai/claude-code@2.1.358"], command, scripts, output)


def _wait(request):
    agent = re.search(r'agent_id\\":\\"([\w-]+)', request)[1]
    return Call("wait_agent", {"targets": [agent]}, "multi_agent_v1")


_EXEC = _shell("exec_command", "cmd")
_SPAWN = {"agent_type": "explorer", "message": "Find it. [[child]]"}
_CODEX_SCRIPTS = _EXEC | {
    "sub-agent": [Call("spawn_agent", _SPAWN, "multi_agent_v1"), _wait, ANSWER],
    "child": _EXEC["blocked"],
}
_CODEX_SETTINGS = (
    'model_providers.scripted={{name="scripted",base_url="{url}/v1"}}',
    *("model_provider=scripted", "model=scripted", "analytics.enabled=false"),
    *("check_for_update_on_startup=false", "features.plugins=false", "features.apps=false"),
)
_CODEX = ["{env}/node_modules/.bin/codex", "exec", "--skip-git-repo-check"]
_CODEX += ["--sandbox", "danger-full-access", *(f"--config={each}" for each in _CODEX_SETTINGS)]
_GEMINI = ["{env}/node_modules/.bin/gemini", "--yolo", "--model", "gemini-2.5-flash", "-p", _PROMPT]

_LANGCHAIN = ("langchain==1.7.1", "langchain-openai", "langgraph==1.3.6")
_OPENINFERENCE = "openinference-instrumentation"
_CLAUDE_FILES = ".claude/projects/**/*.json*"
SOURCES = {
    "adk": _python("adk", "google-adk==2.17.1", "litellm"),
    "agent-framework": _python(
        "agent_framework", "agent-framework-core==1.26.0", "agent-framework-openai"
    ),
    "crewai": _python("crewai", "crewai==1.15.44", f"{_OPENINFERENCE}-crewai==1.1.21"),
    "langchain": _python("langchain", *_LANGCHAIN, f"{_OPENINFERENCE}-langchain==0.1.90"),
    "langgraph": _python("langgraph", *_LANGCHAIN, f"{_OPENINFERENCE}-langchain==0.1.90"),
    "openai-agents": _python(
        "openai_agents", "openai-agents==0.30.0", f"{_OPENINFERENCE}-openai-agents==2.6.0"
    ),
    "openllmetry": _python(
        "openllmetry", *_LANGCHAIN, "opentelemetry-instrumentation-langchain==0.62.4"
    ),
    "pydantic-ai": _python("pydantic_ai", "pydantic-ai-slim[openai]==2.84.0"),
    "smolagents": _python(
        "smolagents", "smolagents[openai]==1.26.0", f"{_OPENINFERENCE}-smolagents==0.1.43"
    ),
    "strands": _python("strands", "strands-agents[openai]==1.70.0"),
    "vercel": _vercel(),
    "vercel-legacy": _vercel("legacy"),
    "claude-code-traces": _claude("traces", _BASH),
    "claude-code": _claude(_CLAUDE_FILES, _CLAUDE_SCRIPTS),
    "claude-code-stream": _claude(
        "stdout", _CLAUDE_SCRIPTS, "--output-format", "stream-json", "--verbose"
    ),
    "codex": Source(
        "npm",
        ["@openai/codex@0.177.3"],
        [*_CODEX, _PROMPT],
        _CODEX_SCRIPTS,
        ".codex/sessions/**/*.jsonl",
    ),
    "gemini-cli": Source(
        "npm",
        ["@google/gemini-cli@0.72.0"],
        _GEMINI,
        _shell("run_shell_command", "command"),
        ".gemini/tmp/*/chats/**/*.json*",
    ),
}


def _with_starts(source):
    """With `RunStartProcessor`, in the runs that lack a name without it."""
    return source._replace(
        packages=[*source.packages, str(Path(__file__).parents[2])],
        command=[*source.command, "--starts"],
        scripts={name: source.scripts[name] for name in ("crash", "hang")},
    )


NAMED_BY_STARTS = ("agent-framework", "langgraph", "openai-agents", "smolagents", "strands")
SOURCES |= {f"{name}+starts": _with_starts(SOURCES[name]) for name in NAMED_BY_STARTS}
