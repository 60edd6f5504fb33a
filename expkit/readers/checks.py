"""Signs that a table does not mean what it seems to."""

import re
from collections.abc import Sequence

import pandas as pd

from expkit._core.vocabulary import aliases, is_measure_name, is_objective_name, plain
from expkit.errors import InputError
from expkit.readers.grid import ROW_NAMES, Grid
from expkit.readers.header import SAMPLE_ROWS, is_number
from expkit.readers.options import Options
from expkit.readers.roles import Roles
from expkit.tables import DIRECTION_PREFIX, KEYS, RESERVED, UNNAMED, Kind, is_number_column, measures
from expkit.text import listing

_SUMMARY = re.compile(
    r"(grand)?totals?|sum|(geo|geometric|overall)?(mean|average|avg|median)(ranks?|ranking)?"
    r"|std|std?dev|standarddeviation"
)
# Alone, each of these may well be a name.
_STATISTIC = re.compile(r"(min|max)(imum)?|sd|var|variance|best|worst|ranks?|wins|count")


def run_name(algorithm: str, instance: str, run: object) -> str:
    return f"run {run} of {algorithm!r}" + ("" if instance == UNNAMED else f" on {instance!r}")


def refuse_totals(grid: Grid) -> None:
    """A row of totals below the data would pass for one more run or instance."""
    if len(grid.cells) < 3:
        return
    last = grid.cells.tail(8)
    found = []
    for record, row in last.iterrows():
        name = next((name for name, cell in row.items() if cell != ""), "")
        label = row.get(name)
        if isinstance(label, str) and (_SUMMARY.fullmatch(plain(label)) or _STATISTIC.fullmatch(plain(label))):
            # An algorithm may well be called Mean; then its row is as complete as the others.
            is_algorithm = plain(name) in ("algorithm", *aliases("runs")["algorithm"]) and (row != "").all()
            if not (is_algorithm and "total" not in plain(label)) and (grid.cells[name] == label).sum() == 1:
                found.append((record, label))
    for record, label in found:
        is_block = len(found) > 1 and found[-1][0] == last.index[-1]
        if is_block or (record in last.index[-3:] and _SUMMARY.fullmatch(plain(label))):
            raise InputError(f"{grid.where(record)}: {label!r} is a summary of other rows. Remove the row.")


def refuse_bare_labels(grid: Grid, table: pd.DataFrame) -> None:
    """Rows that start with a name have more keys than that as a rule, and those would pass for results."""
    first = grid.cells.columns[0]
    if first in table and not is_number_column(table[first]):
        raise InputError(
            f"{grid.name} has no header row, and its first column is text. "
            "Add a header, or assign the columns f1, f2, ... with columns=."
        )


def even_groupings(table: pd.DataFrame, candidates: Sequence[str], within: Sequence[str] = ()) -> list[str]:
    """The columns whose values share out the rows about equally, alone or together, in each group of `within`."""
    groups = table.groupby(list(within), observed=True).ngroups if within else 1
    # A column of mostly distinct values is a measurement, which its first rows show cheaply.
    few = [name for name in candidates if len(table) < 50_000 or table[name].head(50_000).nunique() < 25_000]
    few = [name for name in few if 2 <= table[name].nunique() <= len(table) * 0.55]

    def is_even(names: list[str]) -> bool:
        sizes = table.groupby([*within, *names], observed=True, dropna=False).size()
        cells = table.groupby(names, observed=True, dropna=False).ngroups
        full = groups * cells * sizes.max()
        missing = full - len(table)
        # A few lost runs leave most groups full, whereas chance fills those of a measurement unequally.
        is_design = missing <= 2 or 2 * (sizes == sizes.max()).sum() > len(sizes)
        is_text = not any(is_number_column(table[name]) for name in names)
        return missing <= full / 10 and (is_design or is_text) and cells <= full / 2

    found = [name for name in few if is_even([name])]
    return [name for name in few if name in found or (found and is_even([*found, name]))]


def grouping_advice(names: list[str]) -> str:
    subject = "groups the rows evenly: if it names" if len(names) == 1 else "group the rows evenly: if they name"
    return f"{listing(names)} {subject} the instance, say columns={{'instance': {names!r}}}."


def warn_of_hidden_instances(
    grid: Grid, table: pd.DataFrame, kind: Kind, options: Options, warnings: list[str]
) -> None:
    """Pooling instances gives wrong rankings, so name the columns that look like one."""
    candidates = [
        name
        for name in table
        if name not in (*KEYS, *RESERVED, "time", "best", "value") and not name.startswith(DIRECTION_PREFIX)
    ]
    numeric = measures(table)
    if (kind == "fronts" and (options.objectives or len(numeric) <= 2)) or (kind == "runs" and len(numeric) == 1):
        candidates = [name for name in candidates if name not in numeric]
    candidates = [name for name in candidates if not (name in numeric and is_measure_name(name))]
    within = ["algorithm"] if "algorithm" in table else []
    if kind == "runs":
        found = even_groupings(table, candidates, within)
    else:
        # Runs differ in their number of rows, so count runs, not rows.
        found = []
        for name in candidates:
            if 2 <= table[name].nunique() <= len(table) / 2:
                runs = table.drop_duplicates([*within, "run", name])
                if len(runs) <= len(table) * 0.75 and even_groupings(pd.concat([runs, runs]), [name], within):
                    found.append(name)
    if found:
        warnings.append(f"{grid.name} has no instance column, so it is one instance. {grouping_advice(found)}")


def warn_of_hidden_algorithms(
    grid: Grid, table: pd.DataFrame, kind: Kind, roles: Roles, rivals: Roles, warnings: list[str]
) -> None:
    """A column such as `approach`, whose algorithms would be pooled under the file's name."""
    spoken_for = {
        ROW_NAMES,
        *KEYS,
        *RESERVED,
        *(name for names in (*roles.values(), *rivals.values()) for name in names),
    }
    most = max(len(table) / 2, 2 if kind == "runs" else 0)
    for name, column in table.items():
        if name in spoken_for or pd.api.types.is_numeric_dtype(column) or column.isna().any():
            continue
        if all(map(is_number, column.head(SAMPLE_ROWS))) or not 2 <= column.nunique() <= most:
            continue
        # What is constant on each instance is a feature of it.
        if "instance" not in table or column.groupby(table["instance"]).nunique().max() > 1:
            warnings.append(
                f"{grid.name} has no algorithm column, so it is one algorithm, but {name!r} groups its rows. "
                f"If that names the algorithm, say columns={{'algorithm': {name!r}}}; "
                f"if it is only a label, columns={{'text': {name!r}}}."
            )


def warn_of_stray_objectives(grid: Grid, table: pd.DataFrame, lacks_runs: bool, warnings: list[str]) -> None:
    """Beside `f1` and `f2`, a column such as `id` is hardly meant as a third objective."""
    named = [name for name in measures(table) if is_objective_name(name)]
    if len(named) < 2:
        return
    if strays := [name for name in measures(table) if name not in named and table[name].notna().any()]:
        warnings.append(
            f"{grid.name}: every numeric column without a role is an objective, and that includes {listing(strays)}. "
            f"Name the objectives, as in objectives={named!r}."
        )
    for name in strays if lacks_runs else ():
        if pd.api.types.is_integer_dtype(table[name]) and table[name].nunique() < len(table):
            warnings.append(f"If {name!r} numbers the runs, say columns={{'run': {name!r}}}.")


def warn_of_rivals(grid: Grid, table: pd.DataFrame, roles: Roles, rivals: Roles, warnings: list[str]) -> None:
    """`problem` beside `instance`, say: harmless unless it tells apart what the role pools."""
    for role in ("algorithm", "instance"):
        for rival in rivals[role]:
            if role in roles and grid.cells[rival].groupby(table[role]).nunique().max() > 1:
                warnings.append(
                    f"{grid.name}: {listing(roles[role])} is the {role}, but {rival!r} varies within it. "
                    f"To keep those apart, say columns={{{role!r}: {[*roles[role], rival]!r}}}."
                )


def separating_columns(table: pd.DataFrame, keys: Sequence[str], others: Sequence[str]) -> list[str]:
    """Columns that explain why a run has several rows: each run has each of their values once."""
    runs = table.groupby(list(keys), observed=True).ngroups
    if runs < 2:
        return []
    sample = table.head(1000)
    labels = [
        name
        for name in others
        if not is_number_column(sample[name]) and pd.to_numeric(sample[name], errors="coerce").isna().all()
    ]
    return [
        name
        for name in labels
        if table[name].nunique() * runs <= 2 * len(table) and not table.duplicated([*keys, name]).any()
    ]
