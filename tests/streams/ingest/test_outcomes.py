import pytest

from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.schemas.settings.loading import SettingsError, load_settings
from fleetpulse.streams.ingest.outcomes import Judgement, judge

BODY = "\n\n## Details\n\n" + "The module is small and its tests are thorough.\n\n" * 12

ERRORED = [
    "",
    " \n",
    "(Subagent completed but returned no output.)",
    'API Error: 529 {"type":"error","error":{"type":"overloaded_error"}}',
    "API Error: 502 <html>\n\n<h1>Bad gateway</h1>\n\n</html>",
    "API Error: Connection error.",
    "API Error (Request timed out.)",
    "Prompt is too long",
    "Request timed out",
    "Credit balance is too low",
    "Claude AI usage limit reached|1767225600",
    "5-hour limit reached ∙ resets 3pm",
    "You've hit your limit · resets 7pm (Europe/Oslo)",
    "Invalid API key · Please run /login",
    "Error: socket hang up",
    'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 3',
]
BLOCKED = [
    "BLOCKED: the staging database needs a password that I was not given.",
    "**BLOCKED** — no network access.",
    "BLOCKED",
    "## Status\n\nBLOCKED\n\nThe branch is protected.",
    "Status: blocked\nReason: the schema has not been agreed.",
    "**Status:** BLOCKED (waiting for credentials)",
    "## Report\n\n- **Status**: `blocked`\n- Files changed: none",
    "Looked at the migration." + BODY + "status: blocked",
    "outcome: blocker-found",
    "blocker-found: the lock file is owned by root",
    '{"status": "blocked", "reason": "no token"}',
    '```json\n{"status": "BLOCKED"}\n```',
    "I'm unable to proceed without the API specification." + BODY,
    "I’m sorry, but I can’t continue: the repository is not checked out.",
    "Unable to proceed: the fixture folder does not exist.",
    "Unfortunately, I cannot complete this task because the file is read-only.",
    "I read the ticket but cannot proceed until the owner picks an option.",
    "I wasn't able to make any changes.",
    "Both the Edit and Write tools are being denied, so nothing has changed.",
    "The `Bash` tool was denied. I need it to run the migration.",
    "All my tool calls are denied.",
    "My edits keep getting rejected by the permission system.",
    "Permission to use Bash has been denied.",
    "I don't have permission to read that folder.",
    "I need your permission to run shell commands.",
    "I've hit a blocker: the package mirror is down.",
    "Let me sum up.\n\nI am blocked on the missing signing key.",
    "# Migration\n\nWe cannot proceed until the backup is restored.",
]
PARTIAL = [
    "I stopped short of the last two files, as they are generated.",
    "I made the change but could not verify it, since Docker is not running.",
    "Implemented the parser, but couldn't run the tests.",
    "The fix is in. I was unable to run the integration tests here.",
    "Could not verify the fix on Windows.",
    "I left the migration incomplete: three tables remain.",
    "The rest was left incomplete.",
    "I ran out of time after four of the nine modules.",
    "I was only able to convert half of the tests.",
    "I could not fully complete the task; two endpoints remain.",
    "I finished the audit but am unable to save the report file. Here it is." + BODY,
    "Status: partial\n\nThree of five done.",
    "PARTIAL: docs are still to do.",
    "Task partially completed.",
]
CLEAN = [
    "Done.",
    "✅",
    "完成了。",
    "All 42 tests pass, with no errors or failures.",
    "3 tests fail: test_a, test_b and test_c. The error is a missing import.",
    "I could not find any security problems.",
    "I couldn't reproduce the crash after the fix.",
    "I found no blockers.",
    "Blocked: none\nDone: everything",
    "Blockers: none",
    "Error handling is consistent across the package." + BODY,
    "Error: handling review" + BODY,
    "API Error: 500 responses are retried three times." + BODY,
    "Prompt is too long errors come from the summariser, which I fixed.",
    "Rate limit exceeded responses now carry a Retry-After header.",
    'The installer prints "I cannot proceed" when the disk is full.',
    "The log line `BLOCKED: quota` comes from the gateway.",
    "Here is the log:\n\n```\nBLOCKED: no token\nI am unable to proceed\n```\n\nIt is harmless.",
    "> I'm unable to proceed.\n\nThat message came from the old agent, and is fixed.",
    "| Ticket | Status |\n|---|---|\n| 12 | blocked |",
    "Ticket 1\nStatus: done\n\nTicket 2\nStatus: blocked",
    "Status: complete\n\nOne ticket remains.\nStatus: blocked",
    "Users cannot proceed to checkout when the cart is empty.",
    "The wizard validates each step and cannot proceed without an email address.",
    "The server could not verify the certificate because the chain was incomplete.",
    "In the sandbox, write tools are denied by default.",
    "I verified that the Bash tool is denied for read-only agents.",
    "In plan mode, all editing tools are denied.",
    "If I cannot proceed, the hook retries; I tested both paths.",
    "Requests are being denied because the token expired. I rotated it.",
    "I found that uploads are being denied by the proxy, and fixed its rule.",
    "Bash was denied, so I used Grep, and found all five call sites.",
    "The root cause is a permission denied error on /var/run.",
    "**Verdict:** BLOCKED until the SQL injection is fixed." + BODY,
    "Result: blocked requests now return 403.",
    "Partial indexes would speed up this query.",
    "The previous author left the refactoring incomplete; I finished it.",
    "Blocked users can still log in: this is the bug.",
    "The review is complete." + BODY + "I could not verify one claim in the README.",
    "# Sprint report\n\n## Done\n- Login\n\n## Blocked\n- Billing",
    '{"status": "ok", "note": "I cannot proceed"}',
]


@pytest.mark.parametrize(
    ("outcome", "text"),
    [
        pytest.param(outcome, text, id=f"{outcome}-{text[:40]}")
        for outcome, texts in (
            ("errored", ERRORED),
            ("blocked", BLOCKED),
            ("partial", PARTIAL),
            ("clean", CLEAN),
        )
        for text in texts
    ],
)
def test_outcome(outcome: str, text: str) -> None:
    assert judge(text, InputSettings()).outcome == outcome


def test_patterns_in_the_settings_come_first() -> None:
    settings = InputSettings(blocked_patterns=("^escalate",), clean_patterns=("dry run",))
    assert judge("ESCALATE to a human", settings) == Judgement("blocked", "blocked_patterns")
    assert judge("I cannot proceed: it is a dry run.", settings).outcome == "clean"
    assert judge("```\nescalate()\n```\nAdded.", settings).outcome == "clean"


@pytest.mark.parametrize("pattern", ["(unclosed", "stuck|"])
def test_a_useless_pattern_is_an_error_that_names_its_setting(pattern: str) -> None:
    with pytest.raises(SettingsError, match="partial_patterns"):
        load_settings({"partial_patterns": [pattern]}, {})
