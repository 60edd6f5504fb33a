"""The design of an experiment, as far as its table tells it."""

import pandas as pd

from expkit._core import tables
from expkit._core.columns import ColumnRoles, Role
from expkit._core.text import count, listing, number
from expkit.readers.pipeline import Reading
from expkit.views import account
from expkit.views._base.blocks import Block, Sentence, Table

_MOST_COLUMNS, _MOST_VALUES = 24, 6
_WORDS = {
    Role.FIXED: "fixed",
    Role.FEATURE: "constant for each instance",
    Role.PARAMETER: "constant for each algorithm",
    Role.SETTING: "a crossed factor",
}


def design(reading: Reading) -> list[Block]:
    runs = reading.table if reading.kind == "runs" else reading.table.drop_duplicates(list(tables.KEYS))
    blocks: list[Block] = [] if account.is_tuned(reading) else [Sentence(_replication(runs), "note")]
    if reading.kind != "runs":
        runs = runs.drop(columns=[*account.directed_columns(reading), "time"], errors="ignore")
    roles = ColumnRoles(runs)
    main = account.main_measure(reading) if reading.kind == "runs" else []
    for name in main:
        if way := account.directions(reading.table, [name]).removeprefix(f"{name} "):
            blocks.append(Sentence(f"The main measure is {name}, which is {way}.", "note"))
    names = [name for name in runs if roles[name] is not Role.BOOKKEEPING and name not in (*main, *tables.CLOCKS)]
    rows = [
        (name, _WORDS[roles[name]], _values(runs[name]))
        for name in names[:_MOST_COLUMNS]
        if roles[name] in _WORDS and not roles.is_guess(name) and runs[name].notna().any()
    ]
    if "cutoff" in runs and runs["cutoff"].notna().any():
        rows.insert(0, ("cutoff", "fixed" if runs["cutoff"].nunique() == 1 else "the limit", _values(runs["cutoff"])))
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


def _values(column: pd.Series) -> str:
    values = column.dropna().drop_duplicates()
    if not tables.is_number_column(column):
        return listing(values, most=_MOST_VALUES, quote=False)
    if len(values) > _MOST_VALUES:
        return f"{len(values):,} values from {number(values.min())} to {number(values.max())}"
    return listing(map(number, values.sort_values()), quote=False)
