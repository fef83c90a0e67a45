"""The errors that reach a user: a command's failure, or a record's refusal."""

from fleetpulse.schemas.refusal import Refused


class Failure(Exception):
    """A command cannot go on. The message is one plain sentence; the exit status is 1."""

    status = 1


class UsageFailure(Failure):
    """The command line or a setting is wrong; the exit status is 2."""

    status = 2


def as_refusal(error: Exception) -> Refused:
    """Any other error is a bug. Only its type is named, since its text may quote the record."""
    if isinstance(error, Refused):
        return error
    return Refused("internal", f"fleetpulse failed on it with {type(error).__name__}")
