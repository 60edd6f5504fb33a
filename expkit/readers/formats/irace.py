"""The tables of an irace log, as R's `write.csv` exports them: experiments, configurations and the experiment log."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.readers.formats import text
from expkit.readers.options import Options
from expkit.readers.sources import File, FileSet
from expkit.readers.tabular.cells import CellReader, parameter_values
from expkit.readers.tabular.raw_table import ROW_NAMES, Grid, Remarks, settled

_ID = ".ID."
_PARENT = ".PARENT."
_NEXT = r'"? *[,;\t] *"?'
# A file's head has lost the tab under which the row names stand.
_MATRIX = re.compile(rf'(?m)^(?:"?{_NEXT}|"|\A1\t2\t3\t)\d+(?:{_NEXT}\d+)+"?[,;\t ]*(?:\n|"?\Z)')
_CONFIGURATIONS = re.compile(rf'(?m)^(?:"?{_NEXT}|"?)\.ID\.{_NEXT}(?:.*\.PARENT\."?[,;\t ]*$|.*\Z)')
_LOG = re.compile(rf'(?m)^(?:"?{_NEXT}|"?)iteration{_NEXT}instance{_NEXT}configuration\b')
_TAKEN = (*tables.NOT_PARAMETERS, "iteration", "incumbent", "block", "point", "number", "trial", "state", "duration")
# Without its configurations, a smaller or fuller matrix may as well be anyone's wide table.
_FEWEST_RACED = 6
_FULLEST = 0.9


def read(file_set: FileSet, options: Options) -> Iterator[Grid]:
    files: dict[re.Pattern[str], list[File]] = {_MATRIX: [], _CONFIGURATIONS: [], _LOG: []}
    for file in file_set:
        for pattern, found in files.items():
            if pattern.search("\n".join(file.head.split("\n", 6)[:6])):
                found.append(file)
    described = [grid for file in files[_CONFIGURATIONS] if (grid := _configurations(file_set, file, options))]
    grids = {} if options.wide else {file: _table(file, options) for file in files[_MATRIX]}
    matrices = [(file, grid) for file in files[_MATRIX] if (grid := grids.get(file)) is not None]
    tests = [(file, grid) for file, grid in matrices if _is_test(grid)]
    raced = [(file, grid) for file, grid in matrices if not _is_test(grid) and (described or _is_raced(grid))]
    if len(raced) > 1 or len(described) > 1:
        names = [grid.name for _, grid in raced] if len(raced) > 1 else [grid.name for grid in described]
        raise InputError(f"{listing(names)} are of several tunings by irace, whose numbers clash. Read one at a time.")
    # From version 4 the log has the costs too, and is a table of runs by itself.
    bare = [file for file in files[_LOG] if re.search(rf'configuration{_NEXT}time{_NEXT}bound"?\n', file.head)]
    if not raced + tests and (parts := [*(grid.name for grid in described), *(file.name for file in bare)]):
        raise InputError(
            f"{parts[0]} is a part of irace's log, but holds no results. Read it together with the file from "
            'write.csv(iraceResults$experiments, "experiments.csv").'
        )
    for file, grid in raced or tests:
        file_set.take(file)
        configurations = described[0] if described else _beside(file_set, file, options)
        log = _table(file_set.take(files[_LOG][0]), options) if raced and files[_LOG] else None
        result = _runs(grid, configurations, log, options.decimal, is_test=not raced)
        if raced:
            _pass_over(file_set, file, [test for test, _ in tests], result)
        yield result


def _table(file: File, options: Options) -> Grid | None:
    grid = text.read(file, replace(options, wide=True))  # Which allows a header of numbers.
    file.release()
    return grid if grid is not None and grid.has_header and not grid.cells.empty else None


def _configurations(file_set: FileSet, file: File, options: Options) -> Grid | None:
    """None for a table to which someone has joined the results."""
    grid = _table(file, options)
    if grid is None or _ID not in grid.cells or grid.cells.columns[-1] != _PARENT or "instance" in grid.cells:
        return None
    file_set.take(file)
    return grid


def _beside(file_set: FileSet, file: File, options: Options) -> Grid | None:
    """Where the experiments were named alone."""
    if any(posixpath.basename(other.name).casefold().startswith("configurations.csv") for other in file_set):
        return None
    found = file_set.beside(file, "configurations.csv")
    return _configurations(file_set, found, options) if found and _CONFIGURATIONS.search(found.head) else None


def _is_test(grid: Grid) -> bool:
    return ROW_NAMES in grid.cells and bool(grid.cells[ROW_NAMES].str.fullmatch(r"\d+t").all())


def _is_raced(grid: Grid) -> bool:
    """Configurations 1, 2, 3, ..., of which many lack the last instances."""
    cells = grid.cells.drop(columns=ROW_NAMES, errors="ignore")
    if list(cells) != [str(each + 1) for each in range(max(cells.shape[1], _FEWEST_RACED))]:
        return False
    ran = ~cells.isin(["", "NA"]).to_numpy()
    is_counted = ROW_NAMES not in grid.cells or grid.cells[ROW_NAMES].str.fullmatch(r"\d+").all()
    return bool(is_counted and ran[:2, :2].all() and ran.mean() <= _FULLEST and 2 * ran[-1].sum() <= len(ran[-1]))


def _pass_over(file_set: FileSet, experiments: File, tests: list[File], grid: Grid) -> None:
    """A tuning's folder has its log, scenario and parameters too, and no other table can join its runs."""
    if tests:
        names = listing(file_set.take(file).name for file in tests)
        grid.remarks.note(f"the test results in {names} were not read; name that file alone to compare the elites")
    folder = posixpath.dirname(experiments.name)
    others = [file_set.take(file) for file in file_set if not file.named and posixpath.dirname(file.name) == folder]
    if tabular := [file.name for file in others if re.search(r"(?i)\.(csv|tsv|xlsx|parquet|jsonl)\b", file.name)]:
        grid.remarks.warn(f"Passed over {listing(tabular)}, beside the results of irace.")
    if rest := [file.name for file in others if file.name not in tabular]:
        grid.remarks.note(f"not read: {listing(rest)}")


def _costs(grid: Grid, decimal: str | None) -> pd.DataFrame:
    """Instances by configurations, without those that never ran."""
    cells = CellReader(grid, decimal)
    names = pd.Index([name for name in grid.cells if name != ROW_NAMES])
    costs = np.column_stack([cells.numbers(name).to_numpy(float) for name in names] or [np.empty((0, 0))])
    labels = pd.Series(np.arange(len(grid.cells)) + 1, grid.cells.index).astype("str")
    labels = cells.labels([ROW_NAMES], "instance") if ROW_NAMES in grid.cells else labels
    if (again := labels.duplicated()).any():
        raise InputError(f"{grid.where(again.idxmax())}: a second row is called {labels[again].iloc[0]!r}.")
    ran = ~np.isnan(costs)
    if not ran.any():
        raise InputError(f"{grid.name} holds no result.")
    if not (used := ran.any(axis=0)).all():
        grid.remarks.note(f"configurations that never ran: {listing(names[~used], quote=False)}")
    return pd.DataFrame(costs, pd.Index(labels), names).loc[ran.any(axis=1), used]


def _runs(grid: Grid, configurations: Grid | None, log: Grid | None, decimal: str | None, *, is_test: bool) -> Grid:
    remarks = grid.remarks
    matrix = _costs(grid, decimal)
    instances, names = matrix.axes
    costs = matrix.to_numpy()
    ran = ~np.isnan(costs)
    row, column = np.nonzero(ran)
    runs = pd.DataFrame({"algorithm": names[column], "instance": instances[row], "run": 1, "cost": costs[ran]})
    facts = pd.DataFrame(index=names)
    if configurations is None:
        remarks.note("no parameters, since the export of allConfigurations is not among the files")
    else:
        facts = _facts(configurations, grid.name, names, decimal, remarks)
        remarks.note(f"parameters from {configurations.name}")
    if is_test:  # All ran on all instances, so this is an experiment like any other.
        runs = runs.join(facts.drop(columns=_PARENT, errors="ignore"), on="algorithm")
    else:
        runs = runs.join(facts, on="algorithm").assign(**{_ID: runs["algorithm"]})
        parents = names.get_indexer(facts[_PARENT]) if _PARENT in facts else np.full(len(names), -1)
        if log is not None:
            runs = _logged(runs, log, grid.name, decimal)
            remarks.note(f"iterations and the order of runs from {log.name}")
        elif (told := _iterations(ran, parents)) is not None:
            iteration, place = (each[ran] for each in told)
            runs = runs.assign(iteration=iteration).iloc[np.lexsort((place, iteration))]
            remarks.note("iterations told from the gaps, so some runs may be one off; the experiment log has them all")
        else:
            runs = runs.iloc[np.argsort(column, kind="stable")]
            remarks.note("the gaps do not tell the iterations; the experiment log has them")
    format = "irace's test results" if is_test else "irace's experiments"
    return settled(grid.name, format, "runs", runs.reset_index(drop=True), remarks)


def _facts(grid: Grid, results: str, names: pd.Index, decimal: str | None, remarks: Remarks) -> pd.DataFrame:
    """The parameters and the parent of each configuration."""
    cells = CellReader(grid, decimal, remarks.warnings)
    ids = cells.labels([_ID], "configuration's number")
    if (again := ids.duplicated()).any():
        raise InputError(f"{grid.where(again.idxmax())}: a second configuration has the number {ids[again].iloc[0]}.")
    if len(unknown := names.difference(ids, sort=False)):
        raise InputError(
            f"{grid.name} lacks the configurations {listing(unknown, most=5, quote=False)} of {results}. "
            "Is it cut short, or of another tuning?"
        )
    own = [name for name in grid.cells if name not in (ROW_NAMES, _ID, _PARENT)]
    columns = {tables.parameter_column(name, _TAKEN): parameter_values(cells, name, "NA") for name in own}
    cells.numbers(_PARENT)  # Refuses what is no number.
    parents = cells.text(_PARENT)
    return pd.DataFrame(columns | {_PARENT: parents.mask(parents == "NA")}).set_axis(ids).loc[names]


def _logged(runs: pd.DataFrame, log: Grid, results: str, decimal: str | None) -> pd.DataFrame:
    """A run that was repeated with a longer bound has the result of its last line."""
    cells = CellReader(log, decimal, log.remarks.warnings)
    if not {"iteration", "instance", "configuration"} <= set(log.cells):
        raise InputError(f"{log.name} lacks one of the columns iteration, instance and configuration.")
    keys = {
        "algorithm": cells.labels(["configuration"], "configuration"),
        "instance": cells.labels(["instance"], "row"),
    }
    lines = pd.DataFrame(keys | {"iteration": cells.run_labels(["iteration"])}).drop_duplicates(list(keys), keep="last")
    joined = lines.merge(runs, on=list(keys))
    if len(joined) < len(runs):
        raise InputError(
            f"{log.name} lacks {len(runs) - len(joined):,} of the {len(runs):,} runs in {results}. "
            "Is it cut short, or of another tuning?"
        )
    return joined[[*runs, "iteration"]]


def _iterations(ran: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """For each cell, its iteration and its place in that race; None if the gaps are not those of iterated races.

    Rows and configurations are numbered as they came. Each iteration starts on a new row, on which all its candidates
    run. An elitist race then goes through the old rows in a random order, and only after those to further new ones.

    `ran` has no empty row or column. `parents` are positions, or -1.
    """
    height, width = ran.shape
    starts, rows = _without_elitism(ran) or _with_elitism(ran, parents)
    born = np.searchsorted(starts, np.arange(width), side="right") - 1
    if not ran[np.array(rows)[born], np.arange(width)].all() or (born[parents] >= born)[parents >= 0].any():
        return None
    iteration = np.maximum(born, np.searchsorted(rows, np.arange(height), side="right")[:, None] - 1)
    place = np.zeros(ran.shape, dtype=int)
    for each, row in enumerate(rows):
        # Candidates only leave, so the rows that more of them saw came earlier.
        field = ran[:, born == each]
        order = np.lexsort((-field.sum(axis=1), np.arange(height) != row))
        stayers = field[order][:, (iteration[:, born == each] == each).all(axis=0, where=field)]
        if (stayers[1:] > stayers[:-1]).any():
            return None
        place = np.where(iteration == each, np.argsort(order)[:, None], place)
    return iteration + 1, place


def _without_elitism(ran: np.ndarray) -> tuple[list[int], list[int]] | None:
    """The first configuration and the first row of each iteration, if none went back to an old row."""
    first = ran.argmax(axis=0)
    rows, starts = np.unique(first, return_index=True)
    return (starts.tolist(), rows.tolist()) if len(rows) > 1 and (np.diff(first) >= 0).all() else None


def _with_elitism(ran: np.ndarray, parents: np.ndarray) -> tuple[list[int], list[int]]:
    last = len(ran) - 1 - ran[::-1].argmax(axis=0)
    # The latest row that this configuration and all younger ones reached.
    reached = np.minimum.accumulate(last[::-1])[::-1]
    left_on_an_old_row = (ran.sum(axis=0) <= last) & (last == reached)
    starts = [0]
    rows = [0]
    for own, row in enumerate(reached.tolist()):
        if own > starts[-1] and row > rows[-1] and (left_on_an_old_row[own] or parents[own] >= starts[-1]):
            # Those just before it are its siblings if they ran on its first row, and are nobody's parent there.
            elites = set(parents[own:][reached[own:] == row].tolist())
            start = own
            while start - 1 > starts[-1] and ran[row, start - 1] and start - 1 not in elites:
                parent = parents[start - 1]
                if not (ran[row, parent] if parent >= 0 else parents[own] < 0):
                    break
                start -= 1
            starts.append(start)
            rows.append(row)
    return starts, rows
