"""An agent's outcome, judged from its final text.

Most good reports mention errors, denials or blockers, so single words prove nothing. An agent
that failed says so about itself: first thing, or on a status line. Only those places are read.
"""

import re
from typing import NamedTuple

from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.schemas.vocabulary import Outcome
from fleetpulse.streams.ingest.outcomes.prose import Prose, own_words


class Judgement(NamedTuple):
    outcome: Outcome
    rule: str | None = None
    """The name of the rule that decided; never a part of the text."""


EMPTY = Judgement("errored", "empty_result")
TURN_LIMIT = Judgement("partial", "turn_limit")
"""The SDK or the program stopped the run at a limit of its own."""


def _pattern(source: str) -> re.Pattern[str]:
    """Compile a rule that is laid out over several lines. Spaces within a line count."""
    return re.compile(re.sub(r"\n\s*", "", source), re.IGNORECASE)


_NO_OUTPUT = _pattern(r"|\((?:no content|no output|[^()]* returned no output\.?)\)")

# What a harness leaves in place of an answer.
_FAILURE_MESSAGE = _pattern(r"""
    API Error(?::| \()
    |(?:Error|Fatal error|Execution error|(?-i:[A-Z]\w+(?:Error|Exception)))(?::|$)
    |Traceback \(most recent call last\)
    |Agent (?:terminated|stalled|crashed|stopped) (?:early|due to|because|unexpectedly)
    |(?:
        (?:Prompt|Input) is too long(?: for requested model)?
        |Request (?:timed out|was aborted|too large)
        |Connection error|Internal server error|Overloaded|Repeated 529 Overloaded errors
        |Credit balance is too low|Invalid API key|Not logged in
        |OAuth token (?:has expired|revoked)
        |(?:[\w-]+ ){0,3}limit (?:reached|exceeded)
        |You've (?:hit|reached) your (?:[\w-]+ ){0,2}limit|You're out of (?:extra )?usage
        |Max(?:imum)? turns (?:\(\d+\) )?(?:reached|exceeded)
    )\s*(?:$|[.:·∙|(])
""")
_ERROR_WITH_BODY = _pattern(r"API Error: \d{3} [{<]|Traceback \(most recent call last\):\n")
_MAX_FAILURE_CHARS = 500

_STATUSES: dict[Outcome, re.Pattern[str]] = {
    "blocked": _pattern(r"blocked|blocker[-_ ]found|needs[-_]context"),
    "partial": _pattern(r"partial(?:ly (?:complete|done)d?| success| completion)?|incomplete"),
}

# The agent is the subject: by "I" or "we", or by leaving the subject out, as in "Unable to ...".
_I = r"""(?:
    ^(?:(?:Unfortunately|However|Sorry|Note)[,:] )?
    |\b(?:I|we)(?:'m|'re|'ve| am| are| was| were| have| had)?[ ]
    |(?:\bI\b|^\w+ed\b|^Done\b).{0,120}\bbut[ ]
)"""
_ADVERB = r"(?:(?:\w+ly|still|also|therefore|am|was|been) ){0,2}"
_CANNOT = rf"""{_I}{_ADVERB}(?:
    cannot|can ?not|can't|could not|couldn't|unable to|not able to|wasn't able to
    |weren't able to|won't be able to|haven't been able to|failed to
) (?:\w+ly )?"""
_TOOLS = r"(?:tools?|tool calls?|(?-i:Bash|Edit|Write|Read|WebFetch|WebSearch))"
_REFUSED = r"(?:auto-?|automatically |all |both )?(?:denied|rejected)"

_OPENINGS = {
    Judgement("blocked", "cannot_proceed"): _pattern(rf"""{_CANNOT}(?:
        proceed|continue|go (?:on|further)|make (?:any )?progress
        |(?<!fully )(?:complete|do|perform|start|begin|carry out|help with) (?:
            this|that|it|any|(?:the|your) (?:\w+ )?(?:task|work|request|review|analysis|research)
        )
        |(?:make|apply) (?:any|the|these) (?:\w+ )?(?:changes|edits)
    )\b"""),
    Judgement("blocked", "says_blocked"): _pattern(r"""
        \b(?:I'm|I am|I was|I've been|I got|we're|we are) (?:\w+ly |being )?(?:blocked|stuck)\b
        |\bI(?:'ve| have)? (?:hit|ran into|run into|encountered) a (?:\w+ )?blocker\b
        |^Blocked (?:on|by|because)\b|^(?:This|The) task is blocked\b
    """),
    Judgement("blocked", "tools_denied"): _pattern(rf"""
        \b{_TOOLS}(?: \([^)]*\))?(?: (?:access|permissions?|calls?|commands?|I need))? (?:
            is|are|was|were|has been|have been|keeps?|got
        )(?: being| getting)? {_REFUSED}(?! (?:by default|by design|unless|as expected))
        |\b(?:I'm|I am|I keep|my (?:\w+ ){{1,3}}(?:is|are|keeps?)) (?:being|getting) {_REFUSED}
        |\bI(?: was|'ve been| have been) denied\b
        |^Permission to (?:use|run|read|write|edit)\b.{{0,60}} {_REFUSED}
    """),
    Judgement("blocked", "needs_permission"): _pattern(r"""
        \bI (?:don't have|do not have|lack|need) (?:the |your )?(?:\w+ )?
        (?:permissions?|approval|credentials|access)\b
    """),
    Judgement("partial", "stopped_short"): _pattern(rf"""
        {_I}(?:stopped short|had to stop|ran out of (?:time|turns|context|budget))
        |{_I}only (?:got through|managed|finished|completed|able to)
        |{_I}(?:did not|didn't) (?:finish|get to)\b
        |{_CANNOT}(?:finish|complete)\b
    """),
    Judgement("partial", "left_incomplete"): _pattern(rf"""
        {_I}left\b.{{0,60}}\b(?:incomplete|unfinished|undone)
        |\b(?:task|work|rest|remainder) (?:is|was) left (?:incomplete|unfinished|undone)
        |(?:{_I}|^(?:(?:This|The) )?task (?:is )?)(?:only )?partially (?:complete|done)
    """),
    Judgement("partial", "not_verified"): _pattern(rf"""
        {_CANNOT}(?:verify|validate|test|run (?:the |any )?(?:\w+ )?(?:tests?|build))\b
    """),
    Judgement("partial", "output_not_written"): _pattern(rf"""
        {_CANNOT}(?:write|save|create)\b.{{0,40}}\b(?:files?|report|review|output|disk)\b
    """),
}

# Each of those holds one of these, which is far quicker to look for.
_TROUBLE = re.compile(
    "not|n't|able|failed|block|stuck|denied|rejected|lack|need|stop|ran out|only|left|partial"
)
# Before a phrase: it is a condition or a finding, and not what happened to the agent.
_REPORTED = _pattern(r"""\b(?:
    if|when|whenever|unless|whether|in case
    |verif(?:y|ies|ied)|confirm(?:s|ed)?|ensures?|asserts?|shows?|says?|reports?|explains?|why
    |root cause|by (?:default|design)|mode
)\b(?!.*\b(?:but|however)\b)""")
# After it: the agent got the work done another way.
_OVERCOME = _pattern(r"""
    \b(?:so|but) I (?:used|switched|fell back|read|did)\b(?! not)|\bworked around\b|\bat first\b
""")


def judge(text: str, settings: InputSettings) -> Judgement:
    """Classify a result. The user's patterns come first, then the most severe built-in rule."""
    text = text.strip()
    if _NO_OUTPUT.fullmatch(text):
        return EMPTY
    prose = own_words(text)
    if custom := _by_settings(prose, settings):
        return custom
    if _is_failure_message(text):
        return Judgement("errored", "failure_message")
    for outcome, pattern in _STATUSES.items():
        if any(pattern.fullmatch(status) for status in prose.statuses):
            return Judgement(outcome, "status_line")
    doubtful = [sentence for sentence in prose.opening if _TROUBLE.search(sentence.lower())]
    for judgement, pattern in _OPENINGS.items() if doubtful else ():
        if any(_admits(pattern, sentence) for sentence in doubtful):
            return judgement
    return Judgement("clean")


def _by_settings(prose: Prose, settings: InputSettings) -> Judgement | None:
    rules: dict[Outcome, tuple[str, ...]] = {
        "clean": settings.clean_patterns,
        "errored": settings.errored_patterns,
        "blocked": settings.blocked_patterns,
        "partial": settings.partial_patterns,
    }
    for outcome, patterns in rules.items():
        for pattern in patterns:
            if any(re.search(pattern, line, re.IGNORECASE) for line in prose.edges):
                return Judgement(outcome, f"{outcome}_patterns")
    return None


def _is_failure_message(text: str) -> bool:
    """Whether the text is an error, and not a report that starts by naming one."""
    brief = len(text) <= _MAX_FAILURE_CHARS and "\n\n" not in text
    return bool(_ERROR_WITH_BODY.match(text) or (brief and _FAILURE_MESSAGE.match(text)))


def _admits(pattern: re.Pattern[str], sentence: str) -> bool:
    found = pattern.search(sentence)
    return bool(
        found
        and not _REPORTED.search(sentence[: found.start()])
        and not _OVERCOME.search(sentence, found.end())
    )
