"""One grid -> one part of a runs, fronts or traces table."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from expkit._core.column_names import Plainness, plainness
from expkit._core.errors import InputError
from expkit._core.questions import Answer, Question
from expkit._core.tables import (
    DIRECTION_PREFIX,
    KEYS,
    RESERVED,
    Kind,
    as_list,
    bad_objective,
    empty_runs,
    is_number_column,
    measures,
)
from expkit._core.text import count, listing
from expkit._core.vocabulary import (
    COUNTERS,
    aliases,
    describes_instance,
    is_objective_name,
    named_role,
    plain,
    without_unit,
    words_of,
)
from expkit.readers.options import Options
from expkit.readers.tabular import diagnostics, entries, frames, run_sheets, wide
from expkit.readers.tabular.cells import Cells, as_run_labels
from expkit.readers.tabular.endings import Marks, by_column, holds_times, take_failures, take_marks, with_failures
from expkit.readers.tabular.groupings import are_runs_of_a_design
from expkit.readers.tabular.raw_table import ROW_NAMES, Grid
from expkit.readers.tabular.roles import TEXT, Roles, find_column, find_roles, is_run_sheet

_NUMERIC_ROLES = ("time", "best", "cutoff", "tie_below", "wall_time", "cpu_time")


@dataclass
class Part:
    grid: Grid
    # Lacks `algorithm` or `instance` where the file does; the index numbers the file's records.
    table: pd.DataFrame
    roles: Roles
    # The runs were numbered by us, so the numbering may go on in the next file.
    numbered: bool
    # The words that stood among the numbers, by column of the table.
    marks: Marks = field(default_factory=dict)
    is_wide: bool = False

    def states(self, key: str) -> bool:
        """Whether the file's cells or its path name the algorithm or the instance."""
        return key in self.roles or key in self.grid.from_path


def guess_kind(grid: Grid, options: Options) -> Kind:
    """What a file most likely holds, where the caller does not say."""
    if options.objectives:
        return "fronts"
    if grid.kind is not None:
        return grid.kind
    if options.wide is not None or grid.typed is not None:
        return "runs"
    if options.cutoff is not None:
        return "traces" if guess_kind(grid, replace(options, cutoff=None)) == "traces" else "runs"
    if not grid.has_header:
        return "fronts" if grid.cells.shape[1] > 1 else "runs"
    if is_run_sheet(grid):
        return "runs"
    given = options.columns or {}

    def having(kind: Kind, role: str) -> list[str]:
        if role in given:
            return [find_column(grid, name, "columns") for name in as_list(given[role])]
        spelling = without_unit if kind == "traces" else plain
        return [name for name in grid.cells if spelling(name) in (role, *aliases(kind)[role])]

    runs = having("fronts", "run") + having("fronts", "seed")
    keys = having("fronts", "algorithm") + having("fronts", "instance") + runs
    keys += [name for name in grid.cells if name not in keys and named_role(name) in ("instance", "dimension")]
    times, bests = having("traces", "time"), having("traces", "best")
    rest = [name for name in grid.cells if name not in (*keys, *times) and plain(name) not in map(plain, RESERVED)]
    bests = bests or _likely_bests(rest)
    # Time against cost may as well be a front, so one of the two names must speak of progress.
    if bests and sum(map(is_objective_name, grid.cells)) < 2:
        says_best = any("best" in plain(name) for name in bests)
        sample = grid.cells.head(20_000)
        steps = [_steps(sample, name, keys) for name in times if says_best or without_unit(name) in COUNTERS.split()]
        rises = any((step >= 0).all() and 3 * (step > 0).sum() >= len(sample) for step in steps)
        # Without a run column the rows may be runs, whose results go up and down.
        gains = _steps(sample, bests[0], keys)
        if rises and (runs or (gains <= 0).all() or (gains >= 0).all()):
            return "traces"
    if not runs:
        if "best" in given or "bestsofar" in map(plain, grid.cells):
            return "traces"
        return "fronts" if options.split_runs or sum(map(is_objective_name, grid.cells)) > 1 else "runs"
    others = [name for name in grid.cells if name not in keys and plain(name) not in map(plain, RESERVED)]
    sample = grid.cells.head(20_000)
    if sum(map(is_objective_name, others)) < 2 and (
        not sample.duplicated(keys).any() or are_runs_of_a_design(sample, keys, others)
    ):
        return "runs"
    if times and ("best" in given or any("best" in plain(name) for name in others)):
        return "traces"
    cells = Cells(grid, options.decimal, [])
    return "fronts" if sum(is_number_column(cells.inferred(name)) for name in others) > 1 else "runs"


def _likely_bests(names: list[str]) -> list[str]:
    """Of the columns without a role: the only one, or else those with names such as `best_reward`."""
    if len(names) == 1:
        return names
    return [name for name in names if "best" in words_of(name) and not describes_instance(name)]


def _steps(cells: pd.DataFrame, name: str, keys: list[str]) -> pd.Series:
    """How a column changes from each row to the next with the same keys."""
    values = pd.to_numeric(cells[name].astype("str").str.replace(",", "."), errors="coerce")
    return (values.groupby([cells[key] for key in keys]) if keys else values).diff().dropna()


def shape(grid: Grid, kind: Kind, options: Options, warnings: list[str]) -> Part:
    if grid.cells.empty:
        raise InputError(f"{grid.name} has a header but no rows of data.")
    labels = pd.DataFrame()
    if grid.typed is not None and (kind != "fronts" or grid.kind is not None):
        table = grid.typed(kind)
        if not (options.columns or options.wide or options.objectives or grid.from_path):
            return Part(grid, table, {key: [key] for key in KEYS}, numbered=False)
        # Roles are open again, but the format's text and categories must not become measures.
        grid.cells, labels = frames.read(table)[0].cells, table.select_dtypes("category").reset_index(drop=True)
        grid.text_columns = frozenset(table.select_dtypes(["category", "str"]))
    if isinstance(grid, entries.Entries):
        if kind != grid.kind:
            raise InputError(f"{grid.name} holds {grid.kind}, not {kind}: it is in the format {grid.format!r}.")
        if kind == "runs" and options.wide is None:  # The columns are indicators.
            options = replace(options, wide=False)
    diagnostics.refuse_totals(grid)
    if not grid.has_header:
        _name_bare_columns(grid, kind, options)
    roles, rivals = find_roles(grid, kind, options)
    written = grid.cells.copy(deep=False)
    marks = take_marks(grid, roles, options) if kind == "runs" else {}
    failures = take_failures(grid, roles, options) if kind == "runs" else {}
    cells = Cells(grid, options.decimal, warnings, are_runs=kind == "runs")
    table = _typed(grid, cells, kind, options, roles, rivals)
    for name in labels:
        if name in table and name not in roles and not is_number_column(table[name]):
            table[name] = labels[name]
    if not (grid.has_header or options.columns or options.objectives):
        diagnostics.refuse_bare_labels(grid, table)
    _add_path_roles(grid, table)
    if kind == "runs" and not options.wide and is_run_sheet(grid):
        table = run_sheets.keyed(grid, cells, table, roles)
    if entries.has_entries(grid, kind):
        table = entries.settle(grid, table, kind, options, warnings)
    diagnostics.ask_of_rivals(grid, table, roles, rivals, options)
    is_wide = False
    if kind == "runs":
        table, is_wide = wide.lengthen(grid, cells, table, roles, options, marks, warnings)
        failures |= {name: marks.pop(name) for name in list(marks) if not holds_times(name, roles, options, is_wide)}
        kept = [name for name in failures if not _holds_results(table, name, failures[name], roles, is_wide)]
        if kept:
            as_written = Cells(replace(grid, cells=written), options.decimal, warnings)
            table = table.assign(**{name: as_written.inferred(name).loc[table.index].array for name in kept})
        failures = {name: told for name, told in failures.items() if name not in kept}
        table = with_failures(table, by_column(failures, roles, is_wide), is_wide)
        marks = by_column(marks, roles, is_wide)
    numbered = "run" not in table and (kind == "runs" or "seed" not in table)
    if "run" not in table and kind != "runs":
        if numbered:
            table["run"] = _runs_between_gaps(grid, options)
        else:
            table["run"] = cells.run_labels(roles["seed"])
    if kind == "traces":
        _complete_trace(grid, table, roles)
    if kind == "fronts":
        table = _front(grid, table, options, warnings)
    return Part(grid, table, roles, numbered, marks, is_wide)


def _holds_results(table: pd.DataFrame, name: str, told: np.ndarray, roles: Roles, is_wide: bool) -> bool:
    """Whether the words taken from a column stood in place of results, now that the table's shape is known."""
    if is_wide:
        return name in roles["algorithm"]
    if name not in table or not is_number_column(table[name]):
        return False
    return bool(
        table[name][told > 0].isna().all() and (table[name].notna().any() or plainness(name) == Plainness.QUALITY)
    )


def empty_run(grid: Grid, model: Part) -> Part:
    """The run of a file without points, with the objectives of another file."""
    if unknown := [role for role in ("algorithm", "instance") if role in model.roles]:
        raise InputError(
            f"{grid.name} is an empty run, and its path does not name the {unknown[0]}. "
            "Give it a header, and one row with every objective empty."
        )
    table = pd.DataFrame(np.nan, index=[0], columns=measures(model.table))
    _add_path_roles(grid, table)
    return Part(grid, table, {}, numbered=False)


def _add_path_roles(grid: Grid, table: pd.DataFrame) -> None:
    for role, name in grid.from_path.items():
        if role in table:
            raise InputError(f"{grid.name} has a column for the {role}, so pattern= must not name it too.")
        labels = pd.Series(name, index=table.index, dtype="str")
        table[role] = as_run_labels(labels) if role == "run" else labels


def _name_bare_columns(grid: Grid, kind: Kind, options: Options) -> None:
    """Columns without a header are `f1`, `f2`, ... unless their number says more."""
    width = grid.cells.shape[1]
    if options.columns or options.wide:
        return
    if kind == "fronts":
        names = as_list(options.objectives or [])
        if len(names) == width and not any(map(is_objective_name, names)):
            grid.cells.columns = names
        return
    names = ["value"] if kind == "runs" else ["time", "best"]
    if width != len(names):
        raise InputError(
            f"{grid.name} has {count(width, 'column')} of numbers and no header, so it cannot be read as {kind}. "
            "Add a header row, or assign the columns f1, f2, ... with columns=. If the rows are points of "
            "objective space, read it as fronts."
        )
    grid.cells.columns = names


def _typed(grid: Grid, cells: Cells, kind: Kind, options: Options, roles: Roles, rivals: Roles) -> pd.DataFrame:
    """Role columns under their role's name, then the others under their own."""
    columns: dict[str, pd.Series] = {}
    for role, names in roles.items():
        if role == "run":
            columns[role] = cells.run_labels(names)
        elif role in KEYS:
            columns[role] = cells.labels(names, role)
        elif role in _NUMERIC_ROLES:
            columns[role] = cells.numbers(names[0])
        elif role == "solved":
            columns[role] = cells.flags(names[0])
        elif role == "status":
            columns[role] = cells.text(names[0])
        elif role == "seed":
            seeds = cells.text(names[0])
            columns[role] = seeds if seeds.isna().any() else as_run_labels(seeds)
    objectives = [find_column(grid, name, "objectives") for name in as_list(options.objectives or [])]
    # The parts of a joint role, such as Size and Radius, ride along as features.
    spent = {names[0] for role, names in roles.items() if len(names) == 1 and role != TEXT}
    as_text = {*roles.get(TEXT, []), *grid.text_columns}
    if "run" not in roles:  # It was said to have no column.
        as_text |= set(rivals["run"])
    if kind == "fronts":
        as_text |= {name for role in KEYS for name in roles.get(role, []) + rivals[role]}
        as_text |= {name for name in grid.cells if objectives and name not in objectives}
    for name in [*objectives, *(name for name in grid.cells if name not in objectives)]:
        if name in spent:
            continue
        if name.lower().startswith(DIRECTION_PREFIX):
            name, column = DIRECTION_PREFIX + name[len(DIRECTION_PREFIX) :], cells.flags(name)
        elif name in objectives:
            column = cells.numbers(name)
        elif name == ROW_NAMES:
            column = cells.text(name)
            if column.str.fullmatch(r"\d+").all() and (np.diff(column.astype(float)) > 0).all():
                continue  # Row numbers, as R and pandas write them.
        else:
            column = cells.text(name) if name in as_text else cells.inferred(name)
        while name in columns or name in KEYS + RESERVED:
            name += "_in_file"
        columns[name] = column
    return pd.DataFrame(columns, copy=False)


def _runs_between_gaps(grid: Grid, options: Options) -> np.ndarray | int:
    """Run numbers for a file without a run column."""
    if grid.gaps is None or grid.gaps[-1] == grid.gaps[0] or options.split_runs is False:
        return 1
    if options.split_runs or entries.has_entries(grid, "fronts"):
        return np.unique(grid.gaps, return_inverse=True)[1] + 1
    where = grid.where(grid.cells.index[np.argmax(grid.gaps > grid.gaps[0])])
    raise Question(
        f"Do gaps separate the runs? {where} follows a blank or comment line, and there is no run column.",
        [Answer("Gaps separate runs", {"split_runs": True}), Answer("The file is one run", {"split_runs": False})],
    )


def _front(grid: Grid, table: pd.DataFrame, options: Options, warnings: list[str]) -> pd.DataFrame:
    objectives = measures(table)
    blank = [name for name in objectives if table[name].isna().all()]
    if not options.objectives and 0 < len(blank) < len(objectives):
        warnings.append(f"{grid.name}: {listing(blank)} holds no values, so it is not an objective.")
        table, objectives = table.drop(columns=blank), [name for name in objectives if name not in blank]
    if not objectives:
        raise InputError(
            f"{grid.name} has no numeric column to serve as an objective. Its columns are "
            f"{listing(grid.cells.columns)}; name the objectives with objectives=."
        )
    table = table.astype(dict.fromkeys(objectives, float))
    values = table[objectives].to_numpy()
    wrong = ~np.isfinite(values)
    if wrong.any():
        wrong[empty_runs(table, values)] = False
    if wrong.any():
        row, axis = np.argwhere(wrong)[0]
        raise InputError(f"{grid.where(table.index[row])}: {bad_objective(objectives[axis], values[row, axis])}")
    return table


def _complete_trace(grid: Grid, table: pd.DataFrame, roles: Roles) -> None:
    others = _likely_bests([name for name in measures(table) if name not in ("time", "best")])
    if "best" not in table and "time" in table and len(others) == 1:
        table["best"] = table.pop(others[0])
        roles["best"] = others
    for role in ("time", "best"):
        if role not in table:
            raise InputError(
                f"{grid.name} has no column for {role!r}, which traces need. Its columns are "
                f"{listing(grid.cells.columns)}; assign one with columns={{{role!r}: ...}}."
            )
    wrong = ~np.isfinite(table["time"])
    if wrong.any():
        raise InputError(f"{grid.where(wrong.idxmax())}: the time is missing or infinite. Correct or remove the row.")
