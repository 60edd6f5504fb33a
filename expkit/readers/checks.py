"""Signs that a table does not mean what it seems to."""

from collections.abc import Sequence

import pandas as pd

from expkit.errors import InputError
from expkit.readers.grid import Grid
from expkit.readers.options import Options
from expkit.readers.roles import Roles
from expkit.readers.vocabulary import is_measure_name, plain
from expkit.tables import DIRECTION_PREFIX, KEYS, RESERVED, Kind, is_number_column, measures
from expkit.text import listing

_SUMMARY_WORDS = ("total", "totals", "grandtotal", "sum", "mean", "average", "avg", "median")


def refuse_totals(grid: Grid) -> None:
    """A row of totals below the data would pass for one more run or instance."""
    if len(grid.cells) < 3:
        return
    for record, row in grid.cells.tail(3).iterrows():
        name = next((name for name, cell in row.items() if cell != ""), "")
        label = row.get(name)
        if isinstance(label, str) and plain(label) in _SUMMARY_WORDS:
            column = grid.cells[name]
            # An algorithm may well be called Mean; then its row is as complete as the others.
            is_algorithm = plain(name) in ("algorithm", "method", "solver") and (row != "").all()
            if (column == label).sum() == 1 and not (is_algorithm and "total" not in plain(label)):
                raise InputError(f"{grid.where(record)}: {label!r} is a summary of other rows. Remove the row.")


def even_groupings(table: pd.DataFrame, candidates: Sequence[str], within: Sequence[str] = ()) -> list[str]:
    """The columns whose values share out the rows equally, alone or together, in each group of `within`."""
    groups = table.groupby(list(within), observed=True).ngroups if within else 1
    # A column of mostly distinct values is a measurement, which its first rows show cheaply.
    few = [name for name in candidates if len(table) < 50_000 or table[name].head(50_000).nunique() < 25_000]
    few = [name for name in few if 2 <= table[name].nunique() <= len(table) / 2]

    def is_even(names: list[str]) -> bool:
        sizes = table.groupby([*within, *names], observed=True, dropna=False).size()
        cells = table.groupby(names, observed=True, dropna=False).ngroups
        return len(sizes) == groups * cells and sizes.nunique() == 1 and cells <= len(table) / 2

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
