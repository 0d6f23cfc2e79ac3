"""Gives a sink a batch in pieces, and turns their marks into one answer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ._batch import Batch
from ._errors import Fatal, Reject, Retry, outcome_of, text
from ._proto import pb
from ._records import Schema, read_frame

MAX_MARKS = 10_000
MAX_REASON_BYTES = 8 << 20


class Rejections:
    """The rejected records of a batch. Beyond the first MAX_MARKS, each takes a bit."""

    def __init__(self, count: int) -> None:
        self.seen = bytearray((count + 7) // 8)
        self.total = self.reason_bytes = 0
        self.marks: list[Any] = []
        self.shared_reason = ""

    def add(self, index: int, error: Reject) -> None:
        if self.seen[index // 8] & 1 << index % 8:
            return  # on an earlier pass
        self.seen[index // 8] |= 1 << index % 8
        self.total += 1
        if len(self.marks) < MAX_MARKS and self.reason_bytes < MAX_REASON_BYTES:
            self.marks.append(pb.Mark(index=index, outcome=outcome_of(error)))
            self.reason_bytes += self.marks[-1].ByteSize()
        elif not self.shared_reason:
            self.shared_reason = text(
                "too many records of the batch were rejected to keep each reason;"
                f" that of one was: {error}"
            )

    def add_to(self, answer: Any) -> None:
        answer.response.marks.extend(self.marks)
        if self.shared_reason:
            for mark in self.marks:
                self.seen[mark.index // 8] &= ~(1 << mark.index % 8)
            answer.more_rejected = bytes(self.seen)
            answer.more_rejected_message = self.shared_reason


class Pieces:
    """Each loop over it pulls the batch from the worker again."""

    def __init__(
        self,
        batch: Batch,
        count: int,
        pull: Callable[[bool], Any],
        schemas: Mapping[int, Schema],
    ) -> None:
        self.batch, self.pull, self.schemas = batch, pull, schemas
        self.rejections = Rejections(count)
        # The sink holds piece, whose first record is at start in the batch.
        self.piece: Batch | None = None
        self.start = self.passes = 0
        # A failure has ended a pass, and ends every later one.
        self.failure: Exception | None = None
        self.too_many = Reject(f"over {MAX_MARKS} records of the batch are rejected")

    def __iter__(self) -> Iterator[Batch]:
        self.gather()
        self.passes += 1
        this_pass, start, last = self.passes, 0, False
        while not last:
            piece, last = self.take(start)
            start += len(piece.records)
            yield piece
            if self.passes != this_pass:
                self.failure = Fatal("the sink looped over its pieces twice at once")
            self.gather()
            in_doubt = self.batch.seal is not None and self.batch.seal.in_doubt
            if self.rejections.total > MAX_MARKS and not in_doubt:
                self.failure = self.failure or self.too_many
            if self.failure:
                raise self.failure

    def take(self, start: int) -> tuple[Batch, bool]:
        if self.failure:
            raise self.failure
        try:
            piece = self.pull(start == 0)
            if piece.error:
                raise OSError(piece.error)
            records = read_frame(piece.frame, piece.record_count, self.schemas)
        except Exception as error:
            self.failure = Retry(str(error) or "the write was cancelled")
            raise self.failure from error
        self.batch.deadline = piece.deadline_unix_millis / 1000
        self.piece, self.start = replace(self.batch, records=records), start
        return self.piece, piece.last

    def gather(self) -> None:
        piece, self.piece = self.piece, None
        if piece is None:
            return
        piece._judged = True  # a later mark would be lost, and its record with it
        self.batch.stored(piece.largest_stored)
        for index, error in piece.marks.items():
            if isinstance(error, Reject):
                self.rejections.add(self.start + index, error)
            elif isinstance(error, Fatal):
                self.failure = error
            elif error is not None:  # what it says of unwritten is of one record only
                after = error.after if isinstance(error, Retry) else 0
                self.failure = self.failure or Retry(error, after=after)

    def answer(self, error: BaseException | None) -> Any:
        """Corrects what the sink answered, if its pieces ended early."""
        self.gather()
        if self.failure is self.too_many:  # only the sink knows that it wrote nothing
            error = error or Retry("the sink caught the error that ended its pieces")
        elif self.failure:
            error = self.failure
        response = pb.WriteResponse(
            outcome=outcome_of(error), largest_file=self.batch.largest_stored
        )
        answer = pb.PiecesAnswer(response=response)
        if error is None:
            self.rejections.add_to(answer)
        return answer
