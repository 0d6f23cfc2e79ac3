"""The metrics that a sink publishes through its worker."""

import math
import threading
from dataclasses import dataclass
from typing import Any

from ._errors import text
from ._proto import pb

# The worker checks every rule. These two also bound this process's memory.
MAX_SERIES = 1000
MAX_LABEL_VALUE = 128

Labels = tuple[tuple[str, str], ...]


class Registry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.values: dict[tuple[Metric, Labels], float] = {}
        self.refused = ""

    def record(self, metric: "Metric", value: float, labels: dict[str, object]) -> None:
        counter = isinstance(metric, Counter)
        key = metric, tuple(sorted((name, text(v)) for name, v in labels.items()))
        with self.lock:
            if problem := self.problem(key, value):
                name = f'the metric "{metric.name[:64]}"'
                self.refused = self.refused or text(f"{name}: {problem}")
            else:
                self.values[key] = float(value) + (
                    self.values.get(key, 0) if counter else 0
                )

    def problem(self, key: tuple["Metric", Labels], value: float) -> str:
        metric, labels = key
        counter = isinstance(metric, Counter)
        if counter != metric.name.endswith("_total"):
            return "a counter's name must end in _total, and a gauge's must not"
        if counter and not 0 <= value < math.inf:
            return "a counter takes only finite numbers that are not negative"
        for name, label in labels:
            if len(label.encode()) > MAX_LABEL_VALUE:
                return f"a value of the label {name} is over {MAX_LABEL_VALUE} bytes"
        if key not in self.values and len(self.values) >= MAX_SERIES:
            return f"a connector may have {MAX_SERIES} series; use fewer label values"
        return ""

    def report(self) -> Any:
        with self.lock:
            response = pb.MetricsResponse(refused=self.refused)
            values = list(self.values.items())
        for (metric, labels), value in values:
            response.series.add(
                name=text(metric.name),
                help=text(metric.help),
                labels=[pb.Label(name=text(name), value=v) for name, v in labels],
                value=value,
            )
        return response


@dataclass(frozen=True)
class Metric:
    _registry: Registry
    name: str
    help: str


class Counter(Metric):
    """A metric that only grows. Connector.counter makes one."""

    def add(self, amount: float = 1, /, **labels: object) -> None:
        self._registry.record(self, amount, labels)


class Gauge(Metric):
    """A metric that goes up and down. Connector.gauge makes one."""

    def set(self, value: float, /, **labels: object) -> None:
        self._registry.record(self, value, labels)
