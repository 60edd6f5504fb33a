"""What a runs table says of runtimes: which column holds them, their limits, and how each run ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.columns import found_measures
from expkit._core.directions import says_gain
from expkit._core.errors import InputError
from expkit._core.status import Ending, endings_of, flag_endings, holds_few_words, status_column
from expkit._core.text import count, listing
from expkit._core.vocabulary import COUNTERS, is_runtime_name, plain, without_unit
from expkit.readers.tabular.endings import Marks

_LIMITS = ("cutoff", "cutofftime", "timelimit", "timeout", "maxtime", "tlim")
_CHECKER = re.compile(r"(verifier|verification|(proof)?checker|proofcheck)(result|status|verdict)?")
_CONFIRMED = re.compile(r"((un)?sat)?verified|ok|valid|correct|accepted")
_REFUTED = re.compile(r"wrong(answer)?|incorrect|invalid|rejected|refuted")
_UNCHECKED = ("", "na", "nan", "none", "null")


@dataclass(frozen=True)
class Evidence:
    source: str
    # Whether the column's name, and not just its place, says that it holds times.
    is_named: bool
    time: np.ndarray
    # NaN where the file states none.
    limit: np.ndarray
    ending: np.ndarray
    # The runs that have a word in place of a time.
    worded: np.ndarray
    status: str | None
    # The runs whose status is a word that is not known. It stays in the table, and the analyses ask.
    is_unknown: np.ndarray
    limit_column: str | None
    # The columns of flags and limits, which are no measures.
    spent: list[str]


def gather(table: pd.DataFrame, own: Sequence[str], marks: Marks, *, is_wide: bool, is_cut: bool) -> Evidence | None:
    """`own` are the columns that no side table brought. None if no column holds times."""
    # In a wide table, a row's flags and status cannot speak of one algorithm's run.
    about_runs = [] if is_wide else own
    flags = {name: told for name in about_runs if (told := flag_endings(table[name])) is not None}
    limits = [name for name in table if name not in flags and (name in own or name == "cutoff")]
    limits = [name for name in limits if without_unit(name) in _LIMITS and tables.is_number_column(table[name])]
    spent = [*flags, *limits]
    source = "value" if is_wide else _source(table, [name for name in own if name not in spent], marks, is_cut)
    if source is None:
        return None
    status, ending, is_unknown = _status(table, about_runs)
    worded = marks.get(source, np.zeros(len(table), dtype=np.int8))
    for told in [*flags.values(), worded, *_refutations(table, about_runs)]:
        ending = np.maximum(ending, np.where(told == Ending.STRANGE, Ending.UNSAID, told).astype(np.int8))
    for name, told in flags.items():
        if (unread := (told == Ending.STRANGE) & (ending < Ending.UNSOLVED)).any():
            raise InputError(f"Column {name!r} holds {table[name][unread].iloc[0]!r}. Write true, false or nothing.")
    limit = np.full(len(table), np.nan)
    limit_column = min(limits, key=lambda name: name != "cutoff", default=None)
    if limit_column and len({_unit(limit_column), _unit(source)} - {""}) < 2:
        stated = table[limit_column].to_numpy(float, na_value=np.nan)
        limit = np.where((stated > 0) & np.isfinite(stated), stated, np.nan)
    time = table[source].to_numpy(float, na_value=np.nan)
    return Evidence(
        source, is_runtime_name(source), time, limit, ending, worded > 0, status, is_unknown, limit_column, spent
    )


def _source(table: pd.DataFrame, own: Sequence[str], marks: Marks, is_cut: bool) -> str | None:
    numeric = [name for name in own if tables.is_number_column(table[name])]
    if "time" in numeric:
        return "time"
    named = [name for name in numeric if is_runtime_name(name)]
    found = [name for name in named if name not in tables.CLOCKS] or named
    if not found:
        if not (is_cut or any(_is_effort(name) for name in numeric)):
            return None
        found = found_measures(table[["instance", *numeric]])
    if is_cut and len(found) == 1 and says_gain(found[0]):
        raise InputError(
            f"cutoff= is for runtimes, and {found[0]!r} is named like a gain. "
            f"Leave it out, or say columns={{'time': {found[0]!r}}}."
        )
    if len(found) == 1 and (named or is_cut or _is_effort(found[0])):
        return found[0]
    if is_cut or marks:
        example = (found or ["seconds"])[0]
        raise InputError(
            f"It is unclear which column holds the runtimes; the numeric ones are {listing(found)}. "
            f"Say which, as in columns={{'time': {example!r}}}, or name the algorithm columns with wide=."
        )
    return None


def _is_effort(name: str) -> bool:
    return plain(name) in ("value", "flips", *COUNTERS.split())


def _unit(name: str) -> str:
    unit = plain(name).removeprefix(without_unit(name))
    return "s" if unit.startswith("sec") else unit


def _status(table: pd.DataFrame, names: Sequence[str]) -> tuple[str | None, np.ndarray, np.ndarray]:
    """The column, the endings that it tells, and where its word is not known."""
    if (name := status_column(table, names)) is None:
        return None, np.zeros(len(table), dtype=np.int8), np.zeros(len(table), dtype=bool)
    ending, strange = endings_of(table[name])
    is_unknown = ending == Ending.STRANGE
    ending[is_unknown] = Ending.UNSAID
    if len(strange) == 1 and is_unknown.all():  # A word that all runs have says nothing.
        is_unknown[:] = False
    return name, _with_answers(table, names, ending) if name == "status" else ending, is_unknown


def _is_checker(column: pd.Series) -> bool:
    return _CHECKER.fullmatch(plain(str(column.name))) is not None and holds_few_words(column)


def _refutations(table: pd.DataFrame, names: Sequence[str]) -> list[np.ndarray]:
    """The endings that checkers tell: an answer that one calls wrong is an error."""
    found = []
    for column in filter(_is_checker, (table[name] for name in names)):
        wrong = [word for word in column.dropna().unique() if _REFUTED.fullmatch(plain(str(word)))]
        found.append(np.where(column.isin(wrong), Ending.ERROR, Ending.UNSAID))
    return found


def _with_answers(table: pd.DataFrame, names: Sequence[str], ending: np.ndarray) -> np.ndarray:
    """A run that ended in good order is still unsolved if a column of answers, such as SAT, has none for it."""
    for name in names:
        if plain(name) in ("result", "answer", "outcome") and holds_few_words(table[name]):
            told = endings_of(table[name])[0]
            if (told == Ending.ANSWERED).any():
                ending = np.where((ending <= Ending.OK) & (told >= Ending.UNSOLVED), told, ending)
    return ending


def unverified_answers(table: pd.DataFrame) -> list[str]:
    """What to say of solved runs that a proof checker did not confirm. It may have failed, so they are not wrong."""
    doubts = []
    for name in table:
        if _is_checker(table[name]):
            verdicts = table.loc[table["solved"].isin([True]), name].dropna().astype("str").value_counts()
            confirmed = [word for word in verdicts.index if _CONFIRMED.fullmatch(plain(word))]
            others = verdicts.drop([word for word in verdicts.index if word in confirmed or plain(word) in _UNCHECKED])
            if confirmed and len(others):
                kinds = listing((f"{word} {amount:,}" for word, amount in others.items()), quote=False)
                doubts.append(
                    f"{name!r} does not confirm the answer of {count(int(others.sum()), 'solved run')} ({kinds}). "
                    "They count as solved; to count them as unsolved, give them the status 'error'."
                )
    return doubts
