"""All that a log knows beside the results: seed, code, instances, software and machines."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pandas as pd

from expkit._core import tables
from expkit._core.arguments import finite
from expkit._core.columns import choose_measure
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.tallies import ending_caveats
from expkit._core.text import count, listing, rough
from expkit.experiment.targets import target_changes
from expkit.readers.formats import log_records
from expkit.readers.formats.experiment_log import gaps, in_plan_order, runs_table
from expkit.readers.sources import Walk


@dataclass(frozen=True, eq=False, repr=False)
class Log(Result):
    """The record of an experiment. Made by `read_log`."""

    seed: int
    timeout: float | None
    # The runs table, with each run's `machine` and the time at which it `started`.
    runs: pd.DataFrame
    configurations: pd.DataFrame
    instances: pd.DataFrame
    # By name. `calibration` is the seconds that a fixed loop took there.
    machines: pd.DataFrame
    # A row for each call that added runs: when it `started`, its `target`, `code` hash, `versions` and `notes`.
    sessions: pd.DataFrame
    _caveats: tuple[str, ...]

    @property
    def summary(self) -> str:
        return (
            f"{count(len(self.runs), 'run')} of {count(len(self.configurations), 'configuration')} on "
            f"{count(len(self.instances), 'instance')} took {rough(self.runs['wall_time'].sum())} s on "
            f"{count(len(self.machines), 'machine')}, with the master seed {self.seed}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        return self.machines.copy()

    def rescaled(self, to: str | float | None = None, *, columns: Sequence[str] = tables.CLOCKS) -> pd.DataFrame:
        """The runs, with the times in `columns` as they would be on one machine.

        to: a machine's name, or a calibration time from another log; by default the fastest machine.
        columns: those in seconds. With `time`, its `cutoff` is rescaled too.
        """
        calibration = self.machines["calibration"]
        if isinstance(to, str):
            to = calibration[tables.choose("machine", to, list(calibration.index))]
        reference = calibration.min() if to is None else finite("to", to, 1e-12)
        names = [choose_measure(self.runs, name) for name in tables.as_list(columns)]
        names += ["cutoff"] * ("time" in names and "cutoff" in self.runs)
        factor = (reference / self.runs["machine"].map(calibration)).fillna(1)
        return self.runs.assign(**{name: self.runs[name] * factor for name in names})


def read_log(path: str | os.PathLike[str]) -> Log:
    """What the log at `path` records of its experiment."""
    files = list(Walk([path], None, hashes=False))
    if len(files) != 1 or not log_records.is_log(files[0].text or ""):
        raise InputError(f"{path} is not one log of ek.experiment.run. Other results are read by ek.read_runs.")
    records = log_records.parse(files[0].name, files[0].text or "")
    runs = in_plan_order(records)
    if not runs or not records.machines:
        raise InputError(f"{path} holds no finished run yet.")
    table = runs_table(records, runs)
    added = {"machine": [run["machine"] for run in runs], "started": _times([run["started"] for run in runs])}
    # A parameter or measure of such a name makes way.
    table = table.rename(columns={name: f"{name}_in_file" for name in added}).assign(**added)
    machines = pd.DataFrame(records.machines).drop(columns="record").sort_values("calibration")
    machines = machines.drop_duplicates("name").set_index("name").rename_axis("machine")
    sessions = pd.DataFrame([_session(each) for each in records.sessions])
    caveats = [*gaps(records), *ending_caveats(table)]
    if any(target_changes(a["target"], b["target"]) for a, b in pairwise(records.sessions)):
        caveats.append("The target was edited between runs; see .sessions.")
    if (ratio := machines["calibration"].max() / machines["calibration"].min()) > 1.1:
        caveats.append(
            f"The machines {listing(machines.index)} differ in speed by a factor of {rough(ratio, 2)}. "
            "Compare times by .rescaled()."
        )
    configurations, instances = _by_name(records.configurations, "algorithm"), _by_name(records.instances, "instance")
    return Log(records.seed, records.timeout, table, configurations, instances, machines, sessions, tuple(caveats))


def _times(seconds: Any) -> Any:
    return pd.to_datetime(seconds, unit="s", utc=True).round("ms")


def _by_name(rows: dict[str, dict[str, Any]], key: str) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name=key))


def _session(record: dict[str, Any]) -> dict[str, Any]:
    target = record["target"]
    return {
        "started": _times(record["started"]),
        "target": target.get("command", target["name"]),
        "code": target.get("source") or target["code"],
        "settings": target.get("globals", {}) | target.get("bound", {}),
        **{name: record.get(name) for name in ("workers", "versions", "notes")},
    }
