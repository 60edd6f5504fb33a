"""What runs inside the kernel of a notebook that is being exported."""

import json
import logging
import warnings
from dataclasses import asdict, dataclass, field
from typing import Any

from expkit.readers.pipeline import input_log


@dataclass
class Record:
    inputs: list[dict[str, Any]] = field(default_factory=list)
    settings: list[tuple[str, str]] = field(default_factory=list)


# Set only during an export. Explorers then show themselves as HTML, which would bloat a saved notebook.
record: Record | None = None


class _InputRecorder(logging.Handler):
    def emit(self, entry: logging.LogRecord) -> None:
        if record:
            record.inputs.append(asdict(vars(entry)["input"]))


def begin() -> None:
    global record
    record = Record()
    # The usual form would put this machine's paths into the page.
    warnings.formatwarning = lambda message, category, *_, **__: f"{category.__name__}: {message}\n"
    input_log.setLevel(logging.DEBUG)
    input_log.propagate = False
    input_log.addHandler(_InputRecorder())


def end() -> None:
    print(json.dumps(asdict(record or Record())))
