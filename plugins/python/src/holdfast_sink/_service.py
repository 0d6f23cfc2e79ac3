"""Answers the protocol's calls with a sink. Each public method is one call."""

import json
import logging
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ._batch import Batch, batch_of
from ._errors import Fatal, Reject, Retry, describe, outcome_of, text
from ._metrics import Registry
from ._pieces import Pieces
from ._proto import pb
from ._records import Schema, read_frame
from ._sink import Connector, Option, Sink

log = logging.getLogger("holdfast_sink")


def encode_option(option: Option) -> Any:
    return pb.Option(
        name=option.name,
        kind=option.kind,
        doc=option.doc,
        default_value=str(option.default),
        required=option.required,
        secret=option.secret,
        allowed=map(str, option.allowed),
        min=str(option.min),
        max=str(option.max),
        fields=map(encode_option, option.fields),
        items=option.items and encode_option(option.items),
        omit_if_absent=option.omit_if_absent,
    )


def error_of(call: Future[object]) -> BaseException | None:
    """Waits for a call to the sink."""
    error = call.exception()
    if error is None and (result := call.result()) is not None:
        # A coroutine or a generator has not run, and a returned error is no success.
        return Fatal(
            f"the sink returned a {type(result).__name__}; its methods must return"
            " None once they are done, or raise, and cannot be async"
        )
    if error is not None and not isinstance(error, Retry | Reject | Fatal):
        log.warning("the sink raised an exception", exc_info=error)
    return error


class Service:
    sink: Sink

    def __init__(self, kind: type[Sink]) -> None:
        self.kind, self.metrics = kind, Registry()
        self.schemas: dict[int, Schema] = {}
        self.threads = ThreadPoolExecutor(kind.threads)

    def Describe(self, request: Any, context: Any) -> Any:
        return pb.DescribeResponse(
            name=self.kind.name,
            version=self.kind.version,
            summary=self.kind.summary,
            idempotent=self.kind.idempotent,
            stores_files=self.kind.stores_files,
            env=self.kind.env,
            options=map(encode_option, self.kind.options),
        )

    def Validate(self, request: Any, context: Any) -> Any:
        response = pb.ValidateResponse()
        try:
            self.kind.validate(json.loads(request.config_json), request.exactly_once)
        except ValueError as error:
            key, _, message = text(error).partition(": ")
            if any(option.name == key for option in self.kind.options):
                response.problems.add(path=[key], message=message)
            else:
                response.problems.add(message=text(error))
        return response

    def Open(self, request: Any, context: Any) -> Any:
        config = json.loads(request.config_json)

        def make() -> None:
            self.sink = self.kind(Connector(request.connector, config, self.metrics))

        if (error := error_of(self.threads.submit(make))) is not None:
            return pb.OpenResponse(outcome=outcome_of(error))
        return pb.OpenResponse(
            outcome=outcome_of(None),
            single_partition=self.sink.single_partition,
            takes_pieces=self.kind.write_pieces is not Sink.write_pieces,
        )

    def DefineSchemas(self, request: Any, context: Any) -> Any:
        self.schemas.update((s.id, json.loads(s.json)) for s in request.schemas)
        return pb.DefineSchemasResponse()

    def Write(self, request: Any, context: Any) -> Any:
        batch = batch_of(request)

        def write() -> object:
            nonlocal batch  # a write that waits for a thread holds only its frame
            records = read_frame(request.frame, request.record_count, self.schemas)
            batch = batch_of(request, records)
            call: Callable[[Batch], object] = self.sink.write
            return call(batch)

        error = error_of(self._start(write, batch, context))
        return pb.WriteResponse(
            outcome=outcome_of(error),
            marks=[
                pb.Mark(index=index, outcome=outcome_of(outcome))
                for index, outcome in batch.marks.items()
            ],
            largest_file=batch.largest_stored,
        )

    def WritePieces(self, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        request = next(requests).batch
        # gRPC sends only what this generator yields, so the sink's thread queues it.
        pulls: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def pull(restart: bool) -> Any:
            pulls.put(pb.PiecesResponse(pull=pb.Pull(restart=restart)))
            return next(requests).piece

        batch = batch_of(request)
        pieces = Pieces(batch, request.record_count, pull, self.schemas)
        call = self._start(
            lambda: self.sink.write_pieces(batch, pieces), batch, context
        )
        call.add_done_callback(lambda _: pulls.put(None))
        yield from iter(pulls.get, None)
        yield pb.PiecesResponse(answer=pieces.answer(error_of(call)))

    def _start(
        self, write: Callable[[], object], batch: Batch, context: Any
    ) -> Future[object]:
        """Runs a write on one of the sink's threads, if one comes free in time."""
        started = threading.Event()

        def run() -> object:
            started.set()
            if not context.is_active():
                raise Retry("the write was cancelled", unwritten=True)
            return write()

        call = self.threads.submit(run)
        if not started.wait(batch.seconds_left()) and call.cancel():
            call = Future()
            call.set_exception(Retry("timed out behind other writes", unwritten=True))
        return call

    def Metrics(self, request: Any, context: Any) -> Any:
        return self.metrics.report()

    def Close(self, request: Any, context: Any) -> Any:
        error = error_of(self.threads.submit(self.sink.close))
        return pb.CloseResponse(error="" if error is None else describe(error))
