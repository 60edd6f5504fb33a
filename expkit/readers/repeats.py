"""Files and rows that repeat others. Copies are read once; different runs never share a label."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.questions import Answer, Question
from expkit._core.tables import KEYS, Kind, measures
from expkit._core.text import count, listing
from expkit.readers.options import Options
from expkit.readers.tabular import diagnostics, frames
from expkit.readers.tabular.normalize import Part
from expkit.readers.tabular.roles import algorithm_names, assigning

# What browsers, file managers and people add to the name of a copy.
_COPY = re.compile(
    r"(?i) ?\(\d+\)(?=$|[./])|[-_ (]+(copy|kopie|copie|copia|backup|bak|old)( \d+)?\)?(?=$|[./])|\.bak$"
    r"|(?<![^/])(copy of |(backups?|bak|old|copy|copies)/)"
)
_NAMED_AS_RUN = re.compile(r"(?i)(?<![a-z])(run|seed|rep(etition|licate)?|trial|batch|part|job)[-_ ]?\d+")


def without_copies(parts: Sequence[Part], kind: Kind, notes: list[str]) -> list[Part]:
    """The parts, less those whose rows another holds. Runs that are equal only in their values stay."""
    sorts: dict[object, list[Part]] = {}
    for part in parts:
        named = None if "algorithm" in part.table else _original(part)
        # Signed and unsigned integers would be stacked as floats, which merge seeds of 64 bits.
        columns = frozenset((name, dtype == np.uint64) for name, dtype in part.table.dtypes.items())
        sorts.setdefault((named, *part.grid.from_path.values(), columns), []).append(part)
    copies = {id(copy) for alike in sorts.values() if alike[1:] for copy in _copies(alike, kind, notes)}
    return [part for part in parts if id(part) not in copies]


def _original(part: Part) -> str:
    folder, slash, name = _COPY.sub("", part.grid.name).rpartition("/")
    return folder + slash + algorithm_names([name])[0]


def _copies(parts: Sequence[Part], kind: Kind, notes: list[str]) -> list[Part]:
    # Of two equal files, the one with the plainer name is kept.
    parts = sorted(parts, key=lambda part: (-len(part.table), len(part.grid.name)))
    table = pd.concat([part.table for part in parts], ignore_index=True)
    origin = np.repeat(np.arange(len(parts)), [len(part.table) for part in parts])
    numbers = [name for name in measures(table) if name in parts[0].table] or list(table)
    # Numbers are quick to hash, and most often show that no file starts with a row of another.
    for columns in (numbers, list(table)):
        rows = pd.Series(pd.util.hash_pandas_object(table[columns], index=False).to_numpy())
        starts = rows.iloc[np.searchsorted(origin, np.arange(len(parts)))]
        if rows.isin(starts).sum() == len(parts) == starts.nunique():
            return []
    code = pd.factorize(rows)[0]
    first = origin[np.unique(code, return_index=True)[1]][code]
    own = np.split(code, np.flatnonzero(np.diff(origin)) + 1)
    # The latest of the files in which a part's rows first occur is the first that can hold them all.
    holders = pd.Series(first).groupby(origin).max()
    copies = []
    for i, holder in holders[holders < holders.index].items():
        part, other = parts[i], parts[holder]
        if Counter(own[i].tolist()) <= Counter(own[holder].tolist()) and _is_copy(part, other, kind):
            notes.append(f"{part.grid.name} is a copy of rows of {other.grid.name}, and was read once")
            copies.append(part)
    return copies


def _is_copy(part: Part, other: Part, kind: Kind) -> bool:
    """Of a file whose rows are all in the other. A deterministic algorithm writes equal files in separate runs."""
    is_file = part.grid.format != frames.NAME
    if not part.numbered or "seed" in part.table or (is_file and _original(part) == _original(other)):
        return True
    if kind != "runs" or part.is_wide:
        return False
    keys = [key for key in KEYS if key in part.table]
    if part.table.drop_duplicates().duplicated(keys).any() and "instance" in keys:  # Chance does not repeat itself.
        return True
    are_numbered = len({re.sub(r"\d+", "", each.grid.name) for each in (part, other)}) == 1
    return len(part.table) == len(other.table) and not are_numbered


def ask_of_pooled_files(table: pd.DataFrame, parts: Sequence[Part], origin: np.ndarray, options: Options) -> None:
    """Files that compare the same algorithms and name no instance are often one instance each."""
    names = [part.grid.name for part in parts]
    if len(parts) < 2 or options.pattern or "instance" in (options.columns or {}):
        return
    if not all("algorithm" in part.roles and not part.states("instance") for part in parts):
        return
    if any(part.grid.format == frames.NAME or part.grid.typed for part in parts):
        return
    # Seeds or labels that differ from file to file show that the files are further runs.
    labels = ["seed"] if "seed" in table else [] if any(part.numbered for part in parts) else ["run"]
    runs = table[["algorithm", *labels]].assign(file=origin).drop_duplicates()
    shared = runs.loc[runs.duplicated(["algorithm", *labels]), "algorithm"].nunique()
    if shared < min(2, table["algorithm"].nunique() + 1) or all(map(_NAMED_AS_RUN.search, names)):
        return
    pattern = "{instance}/*" if "/" in algorithm_names(names)[0] else "{instance}"
    further = assigning(options, instance=[], **({"run": []} if labels == ["run"] else {}))
    raise Question(
        f"Is each file an instance? {listing(names, most=4)} hold the same algorithms and name no instance.",
        [Answer("Each is an instance", {"pattern": pattern}), Answer("They hold further runs", further)],
    )


def settle_repeated_runs(
    table: pd.DataFrame, parts: Sequence[Part], origin: np.ndarray, options: Options, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """A runs table in which labels repeat -> one in which they do not, and which of its rows stay."""
    keys = list(KEYS)
    kept = ~table.duplicated().to_numpy()
    table = table[kept]
    if (repeated := table.duplicated(keys)).any():
        files = table[keys].assign(file=origin[kept])
        are_batches = not files.duplicated().any() and all(_NAMED_AS_RUN.search(part.grid.name) for part in parts)
        if not (are_batches or ("seed" in table and not table.duplicated([*keys, "seed"]).any())):
            raise _repeated_label(table, repeated, parts[origin[repeated.idxmax()]], options)
        table = numbered_anew(table)
        notes.append("runs that shared a label were numbered anew, since their seeds or files tell them apart")
    if not kept.all():
        notes.append(f"{count(int((~kept).sum()), 'row')} with the label and the values of another, read once")
    return table.reset_index(drop=True), kept


def numbered_anew(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.assign(run=runs.groupby(["algorithm", "instance"], sort=False).cumcount() + 1)


def _repeated_label(table: pd.DataFrame, repeated: pd.Series, part: Part, options: Options) -> InputError:
    first = diagnostics.run_name(*table.loc[repeated.idxmax(), list(KEYS)])
    text = (
        f"The label of an earlier run is on {count(int(repeated.sum()), 'row')} with other values, first {first} "
        f"in {part.grid.name}. If the rows are the steps or the points of one run, read the data as traces or fronts."
    )
    if "run" in part.grid.from_path:
        return InputError(f"{text} If each row is a run, write * for {{run}} in pattern=.")
    return Question(f"Is each row a run of its own? {text}", [Answer("Each row is a run", assigning(options, run=[]))])
