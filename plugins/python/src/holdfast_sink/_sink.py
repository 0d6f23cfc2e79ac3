"""What a sink's author writes, and what it is given as it opens."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ._batch import Batch
from ._metrics import Counter, Gauge, Registry


@dataclass(frozen=True)
class Option:
    """One setting under sink.config, which the worker checks, fills in and masks.

    kind is string, bool, int, float, duration, size, list, map, object or any.
    default, allowed, min and max are text, as a user would type it. fields are
    an object's settings, and items describes a list's or a map's values.
    """

    name: str
    kind: str = "string"
    doc: str = ""
    default: str = ""
    required: bool = False
    secret: bool = False
    allowed: Sequence[str] = ()
    min: str = ""
    max: str = ""
    fields: Sequence["Option"] = ()
    items: "Option | None" = None
    omit_if_absent: bool = False


@dataclass(frozen=True)
class Connector:
    """The connector that a sink opens for: its name, and its sink.config.

    The worker serves its metrics as holdfast_sink_<name>. Anyone who can reach the
    worker can read them, so put no record's data in a label.
    """

    name: str
    config: dict[str, Any] = field(repr=False)
    _metrics: Registry = field(default_factory=Registry, repr=False)

    def counter(self, name: str, help: str = "") -> Counter:
        """Declares a counter, whose name must end in _total."""
        return Counter(self._metrics, name, help)

    def gauge(self, name: str, help: str = "") -> Gauge:
        """Declares a gauge, whose name must not end in _total."""
        return Gauge(self._metrics, name, help)


class Sink(ABC):
    """Writes batches to one destination."""

    name: ClassVar[str]
    """What follows holdfast-sink- in the name of the plugin's file."""
    version: ClassVar[str] = ""
    summary: ClassVar[str] = ""
    options: ClassVar[Sequence[Option]] = ()
    env: ClassVar[Sequence[str]] = ()
    """The worker's environment variables that it needs. A last * matches a prefix."""
    idempotent: ClassVar[bool] = False
    """Promises that a sealed batch which was written before changes nothing."""
    stores_files: ClassVar[bool] = False
    """Promises that it calls Batch.stored."""
    threads: ClassVar[int] = 1
    """How many calls may run at once. With 1, all run on the same thread."""
    single_partition: bool = False
    """Makes every batch come from one partition. It is read after __init__."""

    def __init__(self, connector: Connector) -> None:
        """Opens the sink. An exception is retried unless it is Fatal."""

    @classmethod
    def validate(cls, config: dict[str, Any], exactly_once: bool) -> None:
        """Raises ValueError("key: why") for a bad config. It must not connect."""

    @abstractmethod
    def write(self, batch: Batch) -> None:
        """Returns only once every unmarked record is durable."""

    def write_pieces(self, batch: Batch, pieces: Iterable[Batch]) -> None:
        """Is write for a batch that does not fit in memory, if it is overridden.

        The batch has no records: each loop over pieces gives them all, in order.
        Publish nothing until a loop has ended, and let its exception pass. Mark a
        record on its piece, before taking the next, and only to reject it.
        """
        raise NotImplementedError

    def close(self) -> None:
        """Follows the last write. It is not called after a kill."""
