"""Facts about instances, such as a class or the best known value, joined to a table."""

import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit._core.vocabulary import INSTANCE_WORDS, plain
from expkit.readers.names import as_named
from expkit.readers.options import Options
from expkit.readers.tabular.cells import CellReader
from expkit.readers.tabular.raw_table import ROW_NAMES, Grid, Remarks


def join(table: pd.DataFrame, kind: tables.Kind, grid: Grid, options: Options, remarks: Remarks) -> pd.DataFrame:
    codes, found = pd.factorize(table["instance"], use_na_sentinel=False)
    instances = pd.Index(found).astype("str")
    facts = _facts(grid, CellReader(grid, options.decimal, remarks.warnings), instances, options)
    if len(lacking := instances.difference(facts.index, sort=False)):
        spare = facts.index.difference(instances, sort=False)
        unused = f" Its rows for {listing(spare, most=6)} match no instance." if len(spare) else ""
        remarks.warn(f"{grid.name} has no row for {count(len(lacking), 'instance')}: {listing(lacking)}.{unused}")
    # An instance that is "solved", or whose status is "time limit", says nothing of how a run ended.
    if own := [name for name in facts if name in ("status", "solved", "seed", "run", "algorithm", *tables.CLOCKS)]:
        facts = facts.rename(columns={name: f"instance_{name}" for name in own})
        remarks.warn(f"{grid.name} describes instances, not runs, so 'instance_' was put before {listing(own)}.")
    rows = facts.reindex(instances).iloc[codes].set_axis(table.index)
    for name in [name for name in rows if name in table]:
        theirs = rows.pop(name)
        if (differs := theirs.notna() & (theirs.astype(object) != table[name].astype(object))).any():
            raise InputError(
                f"Both the results and {grid.name} have a column {name!r}, and they differ on the instance "
                f"{table.loc[differs, 'instance'].iloc[0]!r}. Rename one of them."
            )
    if kind == "fronts":  # There a numeric column would be an objective.
        rows = rows.astype(dict.fromkeys(tables.measures(rows), "category"))
    return table.assign(**dict(rows.items()))


def _facts(grid: Grid, cells: CellReader, instances: pd.Index, options: Options) -> pd.DataFrame:
    """A row for each instance, indexed by its name."""
    names = list(grid.cells)
    named = [name for name in names if plain(name) in INSTANCE_WORDS]
    matches = {
        name: instances.isin(as_named(cells.text(name), instances, options.names)).sum() for name in named or names
    }
    key = max(matches, key=lambda name: matches[name], default=None)
    if key is None or not matches[key]:
        begins = f"; its column {key!r} has {listing(cells.text(key), most=3)}" if key else ""
        raise InputError(f"{grid.name} names none of the instances {listing(instances, most=3)}{begins}.")
    columns = {
        name: cells.flags(name) if name.startswith(tables.DIRECTION_PREFIX) else cells.inferred(name)
        for name in names
        if name not in (key, ROW_NAMES)
    }
    labels = as_named(cells.labels([key], "instance"), instances, options.names)
    facts = pd.DataFrame({**columns, "instance": labels}).drop_duplicates()
    if (again := facts["instance"].duplicated()).any():
        name = facts.loc[again, "instance"].iloc[0]
        raise InputError(f"{grid.where(again.idxmax())}: the instance {name!r} has a second, different row.")
    return facts.set_index("instance")
