"""New names for algorithms and instances, and one name for the spellings of one."""

import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd

from expkit._core.cells import twins
from expkit._core.errors import InputError
from expkit._core.tables import KEYS
from expkit._core.text import listing
from expkit.readers.tabular.raw_table import Remarks

_NAMED = ("algorithm", "instance")


def composed(name: object) -> str:
    """`é` as one character, however the file system or the editor stored it."""
    return unicodedata.normalize("NFC", str(name))


def settle_names(table: pd.DataFrame, names: Mapping[str, str] | None, remarks: Remarks) -> pd.DataFrame:
    """The table under the names that `names=` gives, with the spellings merged that are surely one name."""
    wanted = {composed(old): composed(new) for old, new in (names or {}).items()}
    found = {key: table[key].unique().tolist() for key in _NAMED}
    if wanted and (unknown := set(wanted).difference(map(composed, found["algorithm"] + found["instance"]))):
        raise InputError(
            f"names= has {listing(sorted(unknown))}, but no algorithm or instance is called so. The algorithms are "
            f"{listing(found['algorithm'])}, and the instances {listing(found['instance'])}."
        )
    for key, present in found.items():
        new = {name: wanted.get(composed(name), name) for name in present} if wanted else {}
        table = _renamed(table, key, new)
        for spellings in twins(list(dict.fromkeys(new.values())) if new else present):
            if len(set(map(composed, spellings))) == 1 or _complement(table, key, spellings):
                usual = table.loc[table[key].isin(spellings), key].value_counts(sort=False).idxmax()
                table = _renamed(table, key, dict.fromkeys(spellings, usual))
                remarks.note(f"{listing(spellings)} are one {key}, {usual!r}")
    return table


def _complement(table: pd.DataFrame, key: str, spellings: list[str]) -> bool:
    """Whether no run occurs under two of the spellings. Two algorithms would each have a first run on an instance."""
    runs = table.loc[table[key].isin(spellings), list(KEYS)].drop_duplicates()
    # A reader may have numbered the runs of each spelling from 1; their seeds then say more.
    labels = table.loc[runs.index, "seed"] if "seed" in table else runs["run"]
    if all(runs.assign(run=each).drop(columns=key).duplicated().any() for each in (runs["run"], labels)):
        return False
    # Labels that count through the whole table never repeat, but two algorithms would make twice the others' runs.
    other = "instance" if key == "algorithm" else "algorithm"
    others = table.loc[~table[key].isin(spellings), list(KEYS)].drop_duplicates()
    fullest = max(each.value_counts(list(_NAMED)).to_numpy().max(initial=0) for each in (others, runs))
    return bool(runs[other].value_counts().max() <= fullest)


def as_named(labels: pd.Series, present: pd.Index, names: Mapping[str, str] | None) -> pd.Series:
    """The labels of another table, as the runs now spell them."""
    wanted = {composed(old): composed(new) for old, new in (names or {}).items()}
    spellings = {composed(name): name for name in present}
    new = {label: wanted.get(composed(label), composed(label)) for label in labels.dropna().unique()}
    return labels.map({label: spellings.get(name, name) for label, name in new.items()})


def _renamed(table: pd.DataFrame, key: str, new: Mapping[str, str]) -> pd.DataFrame:
    """Runs that would come to share a label are numbered anew, or analyses would merge them."""
    if all(old == name for old, name in new.items()):
        return table
    codes, found = pd.factorize(table[key])
    labels = pd.Series([new.get(name, name) for name in found], dtype="str")
    renamed = table.assign(**{key: labels.array.take(codes)})
    if labels.is_unique:
        return renamed
    run = table.groupby(list(KEYS), sort=False, observed=True).ngroup().to_numpy()
    runs = renamed[list(KEYS)].iloc[np.unique(run, return_index=True)[1]]
    cells = runs.assign(clash=runs.duplicated()).groupby(list(_NAMED), sort=False, observed=True)
    numbers = (cells.cumcount() + 1).astype(runs["run"].dtype)
    return renamed.assign(run=runs["run"].mask(cells["clash"].transform("any"), numbers).array.take(run))
