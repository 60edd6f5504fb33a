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
from expkit.readers.formats import irace_iterations, text
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular import frames
from expkit.readers.tabular.cells import Cells
from expkit.readers.tabular.raw_table import ROW_NAMES, Grid
from expkit.readers.tabular.settings import setting

_ID, _PARENT = ".ID.", ".PARENT."
_NEXT = r'"? *[,;\t] *"?'
# A file's head has lost the tab under which the row names stand.
_MATRIX = re.compile(rf'(?m)^(?:"?{_NEXT}|"|\A1\t2\t3\t)\d+(?:{_NEXT}\d+)+"?[,;\t ]*(?:\n|"?\Z)')
_CONFIGURATIONS = re.compile(rf'(?m)^(?:"?{_NEXT}|"?)\.ID\.{_NEXT}(?:.*\.PARENT\."?[,;\t ]*$|.*\Z)')
_LOG = re.compile(rf'(?m)^(?:"?{_NEXT}|"?)iteration{_NEXT}instance{_NEXT}configuration\b')
_TAKEN = (*tables.NOT_PARAMETERS, "iteration", "incumbent", "block", "point", "number", "trial", "state", "duration")
# Without its configurations, a smaller or fuller matrix may as well be anyone's wide table.
_FEWEST_RACED, _FULLEST = 6, 0.9


def read(shelf: Shelf, options: Options) -> Iterator[Grid]:
    files: dict[re.Pattern[str], list[File]] = {_MATRIX: [], _CONFIGURATIONS: [], _LOG: []}
    for file in shelf:
        for pattern, found in files.items():
            if pattern.search("\n".join(file.head.split("\n", 6)[:6])):
                found.append(file)
    described = [grid for file in files[_CONFIGURATIONS] if (grid := _configurations(shelf, file, options))]
    grids = {} if options.wide else {id(file): _table(file, options) for file in files[_MATRIX]}
    matrices = [(file, grid) for file in files[_MATRIX] if (grid := grids.get(id(file))) is not None]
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
        shelf.take(file)
        configurations = described[0] if described else _beside(shelf, file, options)
        log = _table(shelf.take(files[_LOG][0]), options) if raced and files[_LOG] else None
        result = _runs(grid, configurations, log, options.decimal, is_test=not raced)
        if raced:
            _pass_over(shelf, file, [test for test, _ in tests], result)
        yield result


def _table(file: File, options: Options) -> Grid | None:
    grid = text.read(file, replace(options, wide=True))  # Which allows a header of numbers.
    file.release()
    return grid if grid is not None and grid.has_header and not grid.cells.empty else None


def _configurations(shelf: Shelf, file: File, options: Options) -> Grid | None:
    """None for a table to which someone has joined the results."""
    grid = _table(file, options)
    if grid is None or _ID not in grid.cells or grid.cells.columns[-1] != _PARENT or "instance" in grid.cells:
        return None
    shelf.take(file)
    return grid


def _beside(shelf: Shelf, file: File, options: Options) -> Grid | None:
    """Where the experiments were named alone."""
    if any(posixpath.basename(other.name).casefold().startswith("configurations.csv") for other in shelf):
        return None
    found = shelf.beside(file, "configurations.csv")
    return _configurations(shelf, found, options) if found and _CONFIGURATIONS.search(found.head) else None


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


def _pass_over(shelf: Shelf, experiments: File, tests: list[File], grid: Grid) -> None:
    """A tuning's folder has its log, scenario and parameters too, and no other table can join its runs."""
    if tests:
        names = listing(shelf.take(file).name for file in tests)
        grid.notes.append(f"the test results in {names} were not read; name that file alone to compare the elites")
    folder = posixpath.dirname(experiments.name)
    others = [shelf.take(file) for file in shelf if not file.named and posixpath.dirname(file.name) == folder]
    if tabular := [file.name for file in others if re.search(r"(?i)\.(csv|tsv|xlsx|parquet|jsonl)\b", file.name)]:
        grid.warnings.append(f"Passed over {listing(tabular)}, beside the results of irace.")
    if rest := [file.name for file in others if file.name not in tabular]:
        grid.notes.append(f"not read: {listing(rest)}")


def _runs(grid: Grid, configurations: Grid | None, log: Grid | None, decimal: str | None, *, is_test: bool) -> Grid:
    cells = Cells(grid, decimal, grid.warnings)
    names = pd.Index([name for name in grid.cells if name != ROW_NAMES])
    costs = np.column_stack([cells.numbers(name).to_numpy(float) for name in names] or [np.empty((0, 0))])
    labels = pd.Series(np.arange(len(grid.cells)) + 1, grid.cells.index).astype("str")
    labels = cells.labels([ROW_NAMES], "instance") if ROW_NAMES in grid.cells else labels
    if (again := labels.duplicated()).any():
        raise InputError(f"{grid.where(again.idxmax())}: a second row is called {labels[again].iloc[0]!r}.")
    ran, notes = ~np.isnan(costs), list(grid.notes)
    if not ran.any():
        raise InputError(f"{grid.name} holds no result.")
    if not (used := ran.any(axis=0)).all():
        notes.append(f"configurations that never ran: {listing(names[~used], quote=False)}")
    names, instances, costs = names[used], pd.Index(labels[ran.any(axis=1)]), costs[ran.any(axis=1)][:, used]
    ran = ~np.isnan(costs)
    row, column = np.nonzero(ran)
    runs = pd.DataFrame({"algorithm": names[column], "instance": instances[row], "run": 1, "cost": costs[ran]})
    facts = pd.DataFrame(index=names)
    if configurations is None:
        notes.append("no parameters, since the export of allConfigurations is not among the files")
    else:
        facts = _facts(configurations, grid.name, names, decimal, grid.warnings)
        notes.append(f"parameters from {configurations.name}")
    if is_test:  # All ran on all instances, so this is an experiment like any other.
        runs = runs.join(facts.drop(columns=_PARENT, errors="ignore"), on="algorithm")
    else:
        runs = runs.join(facts, on="algorithm").assign(**{_ID: runs["algorithm"]})
        parents = names.get_indexer(facts[_PARENT]) if _PARENT in facts else np.full(len(names), -1)
        if log is not None:
            runs = _logged(runs, log, grid.name, decimal)
            notes.append(f"iterations and the order of runs from {log.name}")
        elif (told := irace_iterations.told(ran, parents)) is not None:
            iteration, place = (each[ran] for each in told)
            runs = runs.assign(iteration=iteration).iloc[np.lexsort((place, iteration))]
            notes.append("iterations told from the gaps, so some runs may be one off; the experiment log has them all")
        else:
            runs = runs.iloc[np.argsort(column, kind="stable")]
            notes.append("the gaps do not tell the iterations; the experiment log has them")
    format = "irace's test results" if is_test else "irace's experiments"
    result = frames.settled(grid.name, format, "runs", runs.reset_index(drop=True))
    return replace(result, notes=notes, warnings=grid.warnings)


def _facts(grid: Grid, results: str, names: pd.Index, decimal: str | None, warnings: list[str]) -> pd.DataFrame:
    """The parameters and the parent of each configuration."""
    cells = Cells(grid, decimal, warnings)
    ids = cells.labels([_ID], "configuration's number")
    if (again := ids.duplicated()).any():
        raise InputError(f"{grid.where(again.idxmax())}: a second configuration has the number {ids[again].iloc[0]}.")
    if len(unknown := names.difference(ids, sort=False)):
        raise InputError(
            f"{grid.name} lacks the configurations {listing(unknown, most=5, quote=False)} of {results}. "
            "Is it cut short, or of another tuning?"
        )
    own = [name for name in grid.cells if name not in (ROW_NAMES, _ID, _PARENT)]
    columns = {tables.parameter_column(name, _TAKEN): setting(cells, name, "NA") for name in own}
    cells.numbers(_PARENT)  # Refuses what is no number.
    parents = cells.text(_PARENT)
    return pd.DataFrame(columns | {_PARENT: parents.mask(parents == "NA")}).set_axis(ids).loc[names]


def _logged(runs: pd.DataFrame, log: Grid, results: str, decimal: str | None) -> pd.DataFrame:
    """A run that was repeated with a longer bound has the result of its last line."""
    cells = Cells(log, decimal, log.warnings)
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
