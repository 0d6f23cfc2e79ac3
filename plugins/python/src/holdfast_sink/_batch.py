"""A batch, and what a sink notes on it."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ._errors import Fatal
from ._records import Record


@dataclass(frozen=True)
class Seal:
    """Says that any worker sends these records again under the same batch id.

    stream is one partition as one group reads it, and last is the batch's highest
    offset. A batch whose last is below any floor seen before is a repeat. in_doubt
    says that an earlier attempt under this id may have been stored.
    """

    stream: str
    last: int
    floor: int
    in_doubt: bool = False


@dataclass(frozen=True)
class Log:
    """A partition that was read. tag changes if its topic is made again."""

    topic: str
    partition: int
    tag: int
    end: int


@dataclass
class Batch:
    """The records of one write.

    id is the same on every attempt. seal is set under exactly-once delivery. A
    witness is a copy of a delivered record, which must replace no other. deadline
    is the time.time() at which to give up.
    """

    id: str
    records: Sequence[Record]
    attempt: int = 1
    seal: Seal | None = None
    logs: list[Log] = field(default_factory=list)
    witness: bool = False
    deadline: float = math.inf
    marks: dict[int, Exception | None] = field(default_factory=dict, init=False)
    largest_stored: int = field(default=0, init=False)
    _judged: bool = field(default=False, init=False, repr=False)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "records" and hasattr(self, name):
            raise Fatal(
                "batch.records cannot be replaced, as marks go by a record's index"
            )
        super().__setattr__(name, value)

    def mark(self, index: int, outcome: Exception | None) -> None:
        """Gives a record its own outcome, whatever write does. None is durable."""
        if self._judged:
            raise Fatal("the sink marked a piece after taking the next")
        if not 0 <= index < len(self.records):
            raise IndexError(f"cannot mark record {index} of {len(self.records)}")
        self.marks[index] = outcome

    def stored(self, size: int) -> None:
        """Notes the size of a file that holds some of the batch."""
        self.largest_stored = max(self.largest_stored, size)

    def seconds_left(self) -> float:
        """Returns the time until the deadline, for a client's timeout."""
        return max(0.0, self.deadline - time.time())


def batch_of(request: Any, records: Sequence[Record] = ()) -> Batch:
    seal = None
    if request.HasField("seal"):
        s = request.seal
        seal = Seal(s.stream, s.last, s.floor, s.in_doubt)
    return Batch(
        id=request.batch_id,
        records=records,
        attempt=request.attempt,
        seal=seal,
        logs=[Log(log.topic, log.partition, log.tag, log.end) for log in request.logs],
        witness=request.witness,
        deadline=request.deadline_unix_millis / 1000,
    )
