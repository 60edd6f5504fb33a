"""The design of an experiment, as far as its table tells it."""

import pandas as pd

from expkit import tables
from expkit._core.columns import found_measures
from expkit.readers.reading import Reading
from expkit.text import count, listing, number
from expkit.views import account
from expkit.views.blocks import Block, Sentence, Table
from expkit.views.columns import bookkeeping

_MOST_COLUMNS, _MOST_VALUES = 24, 6


def design(reading: Reading) -> list[Block]:
    runs = reading.table if reading.kind == "runs" else reading.table.drop_duplicates(list(tables.KEYS))
    blocks: list[Block] = [] if account.is_tuned(reading) else [Sentence(_replication(runs), "note")]
    results = found_measures(runs) if reading.kind == "runs" else [*account.directed_columns(reading), "time"]
    apart = {*tables.KEYS, *tables.RESERVED, *bookkeeping(runs)} - {"cutoff"}
    # A single measure is a result even if it never varies.
    apart |= set(results) if reading.kind != "runs" or len(results) == 1 else set()
    names = [name for name in runs if name not in apart and not name.startswith(tables.DIRECTION_PREFIX)]
    rows = [(name, role, _values(runs[name])) for name in names[:_MOST_COLUMNS] if (role := _role(runs, name))]
    if rows:
        blocks.append(Table(pd.DataFrame(rows, columns=["column", "is", "values"]), "design"))
    if unseen := names[_MOST_COLUMNS:]:
        blocks.append(Sentence(f"The table also has {listing(unseen, most=_MOST_VALUES, quote=False)}.", "note"))
    return blocks


def _replication(runs: pd.DataFrame) -> str:
    sizes = runs.groupby(["algorithm", "instance"], observed=True).size()
    algorithms, instances = runs["algorithm"].nunique(), runs["instance"].nunique()
    amount = count(sizes.min(), "run") if sizes.nunique() == 1 else f"{sizes.min():,} to {sizes.max():,} runs"
    if len(sizes) < algorithms * instances:
        pairs = f"{algorithms * instances:,} pairs of an algorithm and an instance"
        return f"Of the {pairs}, {len(sizes):,} were run, with {amount} each."
    return f"{'Each' if algorithms > 1 else 'The'} algorithm has {amount}{' on each instance' * (instances > 1)}."


def _role(runs: pd.DataFrame, name: str) -> str | None:
    """None for a column that varies from run to run, or where no repetition could show that it does."""
    if len(runs) > 1 and runs[name].nunique(dropna=False) == 1:
        return "fixed" if runs[name].notna().any() else None
    for key in ("instance", "algorithm"):
        groups = runs.groupby(key, observed=True)[name]
        if groups.ngroups < len(runs) and groups.nunique(dropna=False).max() == 1:
            return f"constant for each {key}"
    return None


def _values(column: pd.Series) -> str:
    values = column.dropna().drop_duplicates()
    if not tables.is_number_column(column):
        return listing(values, most=_MOST_VALUES, quote=False)
    if len(values) > _MOST_VALUES:
        return f"{len(values):,} values from {number(values.min())} to {number(values.max())}"
    return listing(map(number, values.sort_values()), quote=False)
