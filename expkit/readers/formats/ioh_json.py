"""IOHprofiler logs with a JSON index, single- and multi-objective."""

import json
import re
from typing import Any

import numpy as np

from expkit._core.errors import InputError
from expkit._core.tables import as_list
from expkit._core.text import listing
from expkit.readers.formats.dat_blocks import Blocks, Dialect, read_blocks
from expkit.readers.formats.json_lines import has_lines
from expkit.readers.formats.logged_runs import (
    Account,
    Batch,
    by_file,
    data_file,
    doubt_end,
    is_suite_of_errors,
    overrule,
    share_out,
    stated_direction,
    sweep,
)
from expkit.readers.formats.logged_tables import fronts_grid, traces_grid
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular.raw_table import Grid

_FORMAT = "IOHprofiler log (JSON)"
SIGNATURE = re.compile(r"evaluations raw_y\b")
_VALUE = "raw_y"
_FURTHER_OBJECTIVE = re.compile(r"F([2-9]|[1-9]\d)")
# The logger writes numbers as C++ does, which JSON does not allow.
_NOT_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|(-?)\b(inf|nan)\b')
# The rounding of .dat files to ten decimals.
_ROUNDING = 1e-10


def read(shelf: Shelf, options: Options) -> list[Grid]:
    batches, bests, account = [], {}, Account()
    for file in filter(_is_index, shelf):
        for batch, best in _batches(shelf, shelf.take(file)):
            batches.append(batch)
            bests[id(batch)] = best
    by_objectives: dict[tuple[str, ...], list[Batch]] = {}
    for group in by_file(batches):
        objectives = _objectives(group[0].dat, options, account)
        blocks = read_blocks(group[0].dat, _dialect(objectives), points=len(objectives) > 1)
        share_out(blocks, group, account)
        for batch in group:
            if len(objectives) == 1:
                _add_bests(batch, bests[id(batch)], blocks, account)
            elif len(np.unique(batch.run)) < len(batch.used):
                raise InputError(f"{blocks.name}, line {blocks.headers[-1]}: a run has no rows. Is the file cut short?")
        by_objectives.setdefault(objectives, []).extend(group)
    sweep(shelf, SIGNATURE, batches, account)
    grids = []
    for objectives, own in by_objectives.items():
        if len(objectives) > 1:
            grids.append(fronts_grid(_FORMAT, own, list(objectives), account, options))
        else:
            if (asked := stated_direction(options)) is not None:
                overrule(own, asked, account)
            grids.append(traces_grid(_FORMAT, own, account, options))
        account.warnings = []
    return grids


def _is_index(file: File) -> bool:
    head = file.head
    if not head.startswith("{") or '"function_id"' not in head:
        return False
    has_keys = '"scenarios"' in head or ('"maximization"' in head and '"suite"' in head)
    return has_keys and not has_lines(head)


def _batches(shelf: Shelf, file: File) -> list[tuple[Batch, np.ndarray]]:
    """Each with the evaluations and the value of its runs' best points."""
    index = _parsed(file)
    file.release()
    try:
        return [_batch(shelf, file, index, scenario) for scenario in index["scenarios"]]
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{file.name} lacks the entry {error}, which an IOHprofiler index has.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{file.name} has an entry of the wrong kind for an IOHprofiler index: {error}.") from None


def _parsed(file: File) -> Any:
    def spelled(match: re.Match[str]) -> str:
        return match[1] or ("NaN" if match[3] == "nan" else match[2] + "Infinity")

    text = file.text or ""
    if re.search(r"inf\b", text) or re.search(r"nan\b", text):  # One search for both is much slower.
        text = _NOT_FINITE.sub(spelled, text)
    try:
        # A best point's coordinates are most of the file, and are not wanted.
        return json.loads(re.sub(r'"x": ?\[[^\]\["\n]*\]', '"x":0', text), strict=False)
    except json.JSONDecodeError as error:
        raise InputError(f"{file.name}, line {error.lineno}: {error.msg}. Is the file damaged or cut short?") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file.name} cannot be read as JSON: {error}.") from None


def _batch(shelf: Shelf, file: File, index: Any, scenario: Any) -> tuple[Batch, np.ndarray]:
    runs, algorithm = scenario["runs"], index["algorithm"]
    if not isinstance(index["maximization"], bool):
        raise TypeError(f"maximization is {index['maximization']!r}, not true or false")
    batch = Batch(
        file,
        file.name,
        data_file(shelf, file, scenario["path"], file.name),
        str(algorithm["name"]).strip() or "algorithm_name",
        str(index["function_id"]).removesuffix(".0"),
        _count(scenario["dimension"]),
        [_count(run["instance"]) for run in runs],
        [_count(run["evals"]) for run in runs],
        function_name=str(index.get("function_name", "")),
        maximize=index["maximization"],
    )
    batch.has_precision = is_suite_of_errors(str(index.get("suite")), batch.function, batch.function_name)
    for attribute in index.get("experiment_attributes", []):
        batch.settings |= {name: str(value) for name, value in attribute.items()}
    if (info := str(algorithm.get("info", ""))) not in ("", "algorithm_info", batch.algorithm):
        batch.settings["algorithm_info"] = info
    for name in map(str, index.get("run_attributes", [])):
        values = [run.get(name) for run in runs]
        batch.run_settings[name] = [value if isinstance(value, int | float | None) else str(value) for value in values]
    bests = [[_count(run["best"]["evals"]) for run in runs], [run["best"]["y"] for run in runs]]
    return batch, np.array(bests, dtype=float)


def _count(value: Any) -> int:
    if not 0 <= value < 2**53 or value != int(value):
        raise ValueError(f"{value!r} is not a count")
    return int(value)


def _objectives(dat: File, options: Options, account: Account) -> tuple[str, ...]:
    """The columns to read. The JSON's own list of them is incomplete."""
    names = dat.head.partition("\n")[0].split()
    found = [_VALUE, *dict.fromkeys(filter(_FURTHER_OBJECTIVE.fullmatch, names))]
    if options.objectives:
        found = list(dict.fromkeys(as_list(options.objectives)))
        if len(found) < 2 or not set(found) <= set(names[1:]):
            raise InputError(f"objectives= takes two or more of the columns of {dat.name}: {listing(names[1:])}.")
    if unread := [name for name in names[1:] if name not in found]:
        kinds = dict.fromkeys("x0, x1, ..." if re.fullmatch(r"x\d+", name) else name for name in unread)
        account.notes.append(f"Columns not read: {listing(kinds)}.")
    return tuple(found)


def _dialect(objectives: tuple[str, ...]) -> Dialect:
    def columns(line: str) -> list[int] | None:
        names = line.split()
        if names[:1] != ["evaluations"] or not all(name in names for name in objectives):
            return None
        return [0, *map(names.index, objectives)]

    return Dialect(columns)


def _add_bests(batch: Batch, bests: np.ndarray, blocks: Blocks, account: Account) -> None:
    """The index has each run's best value in full. It replaces the rounded one, where the two agree."""
    if not len(batch.run):
        return
    (time, value), (at, best) = batch.values, bests
    rows = np.flatnonzero(time == at[batch.run])
    with np.errstate(invalid="ignore", over="ignore"):
        agree = rows[np.abs(value[rows] - best[batch.run[rows]]) <= _ROUNDING]
    value[agree] = best[batch.run[agree]]
    # Earlier rows that were rounded past the best value are no better than it.
    sign = -1 if batch.maximize else 1
    with np.errstate(invalid="ignore", over="ignore"):
        lead = sign * (best[batch.run] - value)
    past = (lead > 0) & (lead <= _ROUNDING)
    value[past] = best[batch.run[past]]
    if time[-1] < at[-1] and not lead[-1] >= 0:
        doubt_end(blocks, batch, best[-1], account)
