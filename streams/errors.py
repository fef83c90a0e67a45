"""The one kind of error that reaches a user."""


class Failure(Exception):
    """A command cannot go on. The message is one plain sentence; the exit status is 1."""

    status = 1


class UsageFailure(Failure):
    """The command line or a setting is wrong; the exit status is 2."""

    status = 2
