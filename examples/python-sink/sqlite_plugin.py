"""A Holdfast sink for SQLite: the handshake and the calls of docs/protocol.md."""

# mypy: disable-error-code="import-untyped"

import json
import os
import signal
import sqlite3
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from frames import read_frame
from store import Seal, Store

# gRPC compiles the .proto file as it starts. It looks beside this file first,
# and then where a clone of Holdfast keeps it.
sys.path.append(str(Path(__file__).resolve().parent / ".." / ".." / "plugins"))
pb, pb_grpc = grpc.protos_and_services("holdfast_sink.proto")

OK = pb.Outcome(verdict=pb.VERDICT_OK)
NEEDS_A_PERSON = {
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_ERROR,  # a table is missing, or has other columns
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


def failure(error: Exception) -> Any:
    """A busy database or a full disk is an outage, and is retried."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    verdict = pb.VERDICT_RETRY
    if code == sqlite3.SQLITE_TOOBIG:
        verdict = pb.VERDICT_REJECT
    elif code in NEEDS_A_PERSON:
        verdict = pb.VERDICT_FATAL
    return pb.Outcome(verdict=verdict, message=str(error))


def seal_of(batch: Any) -> Seal | None:
    if not batch.HasField("seal"):
        return None
    return Seal(batch.batch_id, batch.seal.stream, batch.seal.last, batch.seal.floor)


class Sink(pb_grpc.SinkServicer):  # type: ignore[misc, name-defined]
    """DefineSchemas and Assign are left unimplemented, as the protocol allows."""

    store: Store

    def Describe(self, request: Any, context: Any) -> Any:
        path = pb.Option(
            name="path", kind="string", required=True, doc="The database's file."
        )
        return pb.DescribeResponse(
            name="sqlite",
            version="1.0.0",
            summary="Inserts records into a SQLite database.",
            idempotent=True,
            options=[path],
        )

    def Validate(self, request: Any, context: Any) -> Any:
        response = pb.ValidateResponse()
        path = json.loads(request.config_json)["path"]
        if path == ":memory:" or path.startswith("file:") or "\0" in path:
            response.problems.add(path=["path"], message="must be the path of a file")
        return response

    def Open(self, request: Any, context: Any) -> Any:
        try:
            self.store = Store(json.loads(request.config_json)["path"])
        except sqlite3.Error as error:
            return pb.OpenResponse(outcome=failure(error))
        return pb.OpenResponse(outcome=OK, takes_pieces=True)

    def Write(self, request: Any, context: Any) -> Any:
        deadline = request.deadline_unix_millis / 1000
        try:
            with self.store.transaction(seal_of(request), deadline) as is_new:
                if is_new:
                    self.store.insert_all(read_frame(request.frame), deadline)
        except (sqlite3.Error, TimeoutError) as error:
            return pb.WriteResponse(outcome=failure(error))
        return pb.WriteResponse(outcome=OK)

    def WritePieces(self, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        batch, outcome = next(requests).batch, OK
        deadline = batch.deadline_unix_millis / 1000
        try:
            with self.store.transaction(seal_of(batch), deadline) as wants_more:
                while wants_more:
                    yield pb.PiecesResponse(pull=pb.Pull())
                    piece = next(requests).piece
                    if piece.error:
                        raise OSError(piece.error)
                    deadline = piece.deadline_unix_millis / 1000
                    self.store.insert_all(read_frame(piece.frame), deadline)
                    wants_more = not piece.last
        except (sqlite3.Error, OSError, StopIteration) as error:
            outcome = failure(error)
        response = pb.WriteResponse(outcome=outcome)
        yield pb.PiecesResponse(answer=pb.PiecesAnswer(response=response))

    def Close(self, request: Any, context: Any) -> Any:
        self.store.close()
        return pb.CloseResponse()


def main() -> NoReturn:
    if os.environ.get("HOLDFAST_PLUGIN") != "sink":
        sys.exit("This is the sqlite sink plugin, which a Holdfast worker starts.")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

    server = grpc.server(
        ThreadPoolExecutor(max_workers=32),
        options=[("grpc.max_receive_message_length", 2**31 - 1)],
    )
    pb_grpc.add_SinkServicer_to_server(Sink(), server)
    checks = health.HealthServicer()
    checks.set("plugin", health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)

    socket = Path(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin.sock")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)

    sys.stdin.buffer.read()
    os._exit(0)  # sys.exit would wait for the threads
