"""aiokafka's errors that no retry cures, each with its cause and its fix."""

from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka import errors

from fleetpulse.streams.errors import Failure, Obstacle, inert
from fleetpulse.streams.kafka.acls import missing_acl
from fleetpulse.streams.kafka.topic_configs import MESSAGE_BYTES, set_config

# A dead worker's open transaction holds up read_committed consumers until its partition has a
# new owner, or for this long at most.
TRANSACTION_TIMEOUT_MS = 60_000


@contextmanager
def explained_async() -> Iterator[None]:
    """For a command that uses the engine's clients once, and does not wait."""
    try:
        yield
    except (errors.KafkaError, TimeoutError) as error:
        cause = f"Kafka did not see it through ({type(error).__name__}): run `fleetpulse doctor`."
        raise obstacle_of(error) or Failure(cause) from error


def obstacle_of(error: BaseException, topic: str | None = None) -> Obstacle | None:
    """`topic` is the one that was being written, if the error is a record's."""
    if type(error) is errors.KafkaError and error.__cause__:
        error = error.__cause__  # aiokafka's sender wraps what it did not expect
    named = inert(str(error.args[0])) if error.args else "one of the worker's"
    where = topic or "A topic"
    match error:
        case errors.TransactionalIdAuthorizationFailed():
            return missing_acl("Write", f"TransactionalId {named}")
        case errors.GroupAuthorizationFailedError():
            return missing_acl("Read", f"Group {named}")
        case errors.TopicAuthorizationFailedError():
            return missing_acl("Write" if topic else "Read or Write", f"Topic {topic or named}")
        case errors.MessageSizeTooLargeError():
            return Obstacle(
                f"{where} refused a record as too large",
                set_config("max.message.bytes", MESSAGE_BYTES),
            )
        case errors.RecordListTooLargeError():
            return Obstacle(
                f"{where} refused a batch larger than its segments", "raise its segment.bytes"
            )
        case errors.InvalidTimestampError():
            return Obstacle(
                f"{where} refused a record stamped by this worker's clock",
                "correct that clock or the broker's, or raise the topic's "
                "message.timestamp.before.max.ms and message.timestamp.after.max.ms",
            )
        case errors.InvalidTransactionTimeout():
            return Obstacle(
                "The broker does not allow a worker's transaction timeout",
                f"raise its transaction.max.timeout.ms to {TRANSACTION_TIMEOUT_MS}",
            )
        case errors.InvalidSessionTimeoutError():
            return Obstacle(
                "The broker does not allow the setting session_timeout_seconds",
                "keep it between group.min.session.timeout.ms and group.max.session.timeout.ms",
            )
    return None
