"""A plugin's process: its handshake, signals, log and exit."""

import inspect
import json
import logging
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc

from ._proto import SERVICE, pb
from ._service import Service
from ._sink import Sink

# Threads are made only as calls need them. This is above any delivery.max_in_flight,
# so that a call for metrics or schemas never waits behind writes.
MAX_CALLS = 1 << 17


class LogFormat(logging.Formatter):
    """Writes the JSON in which a line keeps its level in the worker's log."""

    def format(self, record: logging.LogRecord) -> str:
        names = ("DEBUG", "DEBUG", "INFO", "WARN", "ERROR")
        level = names[min(record.levelno // 10, len(names) - 1)]
        return json.dumps({"level": level, "msg": super().format(record)})


def handler_of(service: Service) -> grpc.GenericRpcHandler:
    """Leaves unimplemented the calls that the service lacks, as the protocol allows."""
    handlers: dict[str, Any] = {}
    for method in SERVICE.methods:
        if call := getattr(service, method.name, None):
            wrap: Any = grpc.unary_unary_rpc_method_handler
            if inspect.isgeneratorfunction(call):
                wrap = grpc.stream_stream_rpc_method_handler
            handlers[method.name] = wrap(
                call,
                getattr(pb, method.input_type.name).FromString,
                getattr(pb, method.output_type.name).SerializeToString,
            )
    return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)


def serve(sink: type[Sink]) -> NoReturn:
    """Serves a sink to the worker that started this process."""
    if not hasattr(sink, "name") or inspect.isabstract(sink):
        sys.exit(f"{sink.__name__} needs a name and a method write.")
    if os.environ.get("HOLDFAST_PLUGIN") != "sink":
        sys.exit(
            f"This is the {sink.name} sink plugin, which a Holdfast worker starts."
            f" Put it in a folder of plugins.dirs, as holdfast-sink-{sink.name}."
        )
    # The worker needs the plugin for its last flush. Unlike SIG_IGN, a handler is
    # not inherited by the processes that the sink starts.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, lambda *_: None)
    log = logging.StreamHandler()
    log.setFormatter(LogFormat())
    level = os.environ.get("HOLDFAST_PLUGIN_LOG_LEVEL", "INFO")
    logging.basicConfig(level=level, handlers=[log])
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(line_buffering=True)

    server = grpc.server(
        ThreadPoolExecutor(MAX_CALLS),
        handlers=[handler_of(Service(sink))],
        options=[("grpc.max_receive_message_length", 2**31 - 1)],
    )
    socket = Path(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin.sock")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"\n1|1|unix|{socket}|grpc", flush=True)

    sys.stdin.buffer.read()
    os._exit(0)  # sys.exit would wait for the threads
