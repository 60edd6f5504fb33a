"""The log of `ek.experiment.run`: its lines as records. docs/formats.md describes them."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from expkit._core.errors import InputError

FORMAT = "expkit experiment log"
VERSION = 1
# The algorithm, the instance and the run.
Key = tuple[str, str, int]

_SIGNATURE = re.compile(rf'\s*\{{[^\n]*?"format": ?"{FORMAT}"')
_NUMBER = (int, float)
_CELL = (str, bool, int, float, type(None))
_REQUIRED: dict[str, dict[str, Any]] = {
    "header": {"seed": int, "timeout": (*_NUMBER, type(None))},
    "session": {"started": _NUMBER, "target": dict, "versions": dict},
    "target": {"name": str, "code": str, "bound": dict, "globals": dict},
    "plan": {"configurations": dict, "instances": dict, "runs": (int, type(None))},
    "incumbent": {"runs": int, "algorithm": str, "value": str, "maximize": bool},
    "machine": {"name": str, "calibration": _NUMBER},
    "run": {
        **dict.fromkeys(("algorithm", "instance", "status", "machine"), str),
        **dict.fromkeys(("run", "seed", "order"), int),
        **dict.fromkeys(("started", "wall_time"), _NUMBER),
    },
}
_OPTIONAL_IN_RUNS: dict[str, Any] = {
    "cpu_time": _NUMBER,
    "message": str,
    "measures": dict,
    "labels": dict,
    "trace": list,
}


@dataclass
class Records:
    seed: int
    timeout: float | None
    sessions: list[dict[str, Any]] = field(default_factory=list)
    configurations: dict[str, dict[str, Any]] = field(default_factory=dict)
    instances: dict[str, dict[str, Any]] = field(default_factory=dict)
    machines: list[dict[str, Any]] = field(default_factory=list)
    runs: dict[Key, dict[str, Any]] = field(default_factory=dict)
    # A tuner's best configuration after so many runs, with the measure and direction by which it is.
    incumbents: dict[int, dict[str, Any]] = field(default_factory=dict)
    # How many runs the finished experiment has, if that is known.
    planned: int | None = None
    # The number of a last line that was cut off.
    torn: int | None = None

    def add(self, record: dict[str, Any]) -> None:
        kind = record["record"]
        if kind == "run":
            self.runs[record["algorithm"], record["instance"], record["run"]] = record
        elif kind == "incumbent":
            self.incumbents[record["runs"]] = record
        elif kind == "plan":
            self.configurations |= record["configurations"]
            self.instances |= record["instances"]
            self.planned = record["runs"]
        else:
            (self.sessions if kind == "session" else self.machines).append(record)


def is_log(text: str) -> bool:
    return _SIGNATURE.match(text[:500]) is not None


def parse(name: str, text: str) -> Records:
    """`text` is that of a log."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    records = None
    for number, line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            # An editor may have ended the line that was cut off.
            is_cut = line.count("{") > line.count("}") or number > text.count("\n")
            if records is None or number != lines[-1][0] or not is_cut:
                raise _damage(name, number, "it is not JSON") from None
            records.torn = number
            break
        if records is None:
            records = _opened(name, number, record)
        elif fault := _fault(record, records):
            raise _damage(name, number, fault)
        else:
            records.add(record)
    assert records is not None
    return records


def _opened(name: str, number: int, header: dict[str, Any]) -> Records:
    version = header.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{name} is an experiment log of version {version}, and this expkit reads up to version {VERSION}. "
            "Upgrade expkit."
        )
    if fault := "its version is not known" if version != VERSION else _missing(header, _REQUIRED["header"]):
        raise _damage(name, number, fault)
    return Records(header["seed"], header["timeout"])


def _damage(name: str, number: int, fault: str) -> InputError:
    return InputError(
        f"{name}, line {number} is damaged: {fault}. Mend it; if it is a run, you may remove it and run again."
    )


def _missing(record: dict[str, Any], fields: dict[str, Any]) -> str | None:
    for name, kinds in fields.items():
        if name not in record or not isinstance(record[name], kinds):
            return f"{name!r} is missing or of the wrong type"
    return None


def _fault(record: Any, records: Records) -> str | None:
    kind = record.get("record") if isinstance(record, dict) else None
    if kind not in ("session", "plan", "machine", "run", "incumbent"):
        is_header = isinstance(record, dict) and record.get("format") == FORMAT
        return "another log starts there, and each needs its own file" if is_header else "it is no record of a log"
    if fault := _missing(record, _REQUIRED[kind]):
        return fault
    if kind == "plan" and not all(map(_is_row, [*record["configurations"].values(), *record["instances"].values()])):
        return "a configuration or instance is not a set of plain values"
    if kind == "machine" and not record["calibration"] > 0:
        return "the calibration is not a positive time"
    if kind == "incumbent" and record["algorithm"] not in records.configurations:
        return "no plan above it has its configuration"
    if kind == "session":
        settings = record.get("settings", {})
        if not isinstance(settings, dict) or not all(isinstance(each, str) for each in settings.values()):
            return "its settings are not texts"
        return _missing({"bound": {}, "globals": {}} | record["target"], _REQUIRED["target"])
    return _run_fault(record, records) if kind == "run" else None


def _run_fault(run: dict[str, Any], records: Records) -> str | None:
    if fault := _missing(run, {name: kinds for name, kinds in _OPTIONAL_IN_RUNS.items() if name in run}):
        return fault
    if run["algorithm"] not in records.configurations or run["instance"] not in records.instances:
        return "no plan above it has its configuration and instance"
    if (run["algorithm"], run["instance"], run["run"]) in records.runs:
        return "it repeats an earlier run"
    measures = run.get("measures", {})
    if not _is_row(measures) or any(isinstance(measures.get(name), str) for name in ("cost", "time", "cutoff")):
        return "a measure is not a number"
    if not _is_row(run.get("labels", {})):
        return "a label is not a plain value"
    for row in run.get("trace", ()):
        if not (isinstance(row, list) and len(row) in (2, 3) and all(isinstance(cell, _NUMBER) for cell in row)):
            return "its trace is not rows of numbers"
    return None


def _is_row(values: object) -> bool:
    return isinstance(values, dict) and all(isinstance(value, _CELL) for value in values.values())
