"""The classes of error that a sink can answer with."""

import math
from typing import Any

from ._proto import pb

MAX_TEXT = 16 << 10
MAX_DELAY = 24 * 3600


class Retry(Exception):
    """The destination is down, busy or full. Any other exception means this too.

    after is the least seconds until the next attempt. unwritten says that this
    attempt certainly stored nothing.
    """

    def __init__(
        self, reason: object, *, after: float | None = 0, unwritten: bool = False
    ) -> None:
        super().__init__(reason)
        self.after, self.unwritten = float(after or 0), unwritten


class Reject(Exception):
    """The data is at fault, and would be refused again.

    Raised from write, it must mean that no unmarked record was written: the
    worker halves the batch to find the records to blame. duplicate says that
    the destination already has the record.
    """

    def __init__(self, reason: object, *, duplicate: bool = False) -> None:
        super().__init__(reason)
        self.duplicate = duplicate


class Fatal(Exception):
    """Nothing can be written until a person steps in, as with a wrong password."""


def text(value: object) -> str:
    """Makes anything fit a protobuf string, which cannot hold a lone surrogate."""
    return str(value)[:MAX_TEXT].encode(errors="replace").decode()


def describe(error: BaseException) -> str:
    return text(f"{type(error).__name__}: {error}")


def outcome_of(error: BaseException | None) -> Any:
    match error:
        case None:
            return pb.Outcome(verdict="VERDICT_OK")
        case Reject():
            return pb.Outcome(
                verdict="VERDICT_REJECT", message=text(error), duplicate=error.duplicate
            )
        case Fatal():
            return pb.Outcome(verdict="VERDICT_FATAL", message=text(error))
        case Retry():
            return pb.Outcome(
                verdict="VERDICT_RETRY",
                message=text(error),
                retry_after_millis=math.ceil(min(max(0, error.after), MAX_DELAY) * 1e3),
                unwritten=error.unwritten,
            )
    return pb.Outcome(verdict="VERDICT_RETRY", message=describe(error))
