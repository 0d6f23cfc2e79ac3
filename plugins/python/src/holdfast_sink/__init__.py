"""Write a sink plugin for Holdfast: subclass Sink, and pass the class to serve."""

from ._batch import Batch, Log, Seal
from ._errors import Fatal, Reject, Retry
from ._metrics import Counter, Gauge
from ._process import serve
from ._records import Record
from ._sink import Connector, Option, Sink

__all__ = [
    "Batch",
    "Connector",
    "Counter",
    "Fatal",
    "Gauge",
    "Log",
    "Option",
    "Record",
    "Reject",
    "Retry",
    "Seal",
    "Sink",
    "serve",
]
