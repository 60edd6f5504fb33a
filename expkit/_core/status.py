"""How a run ended, by the words and flags in its row. Readers, analyses, runner and tuner all ask here."""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from expkit._core.errors import Answer, InputError, Question
from expkit._core.tables import KEYS, is_number_column
from expkit._core.text import count, listing
from expkit._core.vocabulary import FLAGS, is_exit_code_name, is_status_name, names_an_ending, plain

# Clocks stop a run a little before or after its limit.
SLACK = 0.01
_EFFORT = (
    r"((cpu|wall|wallclock|run)?time|iter(ation)?s?|f?eval(uation)?s?|n?fev?|nodes?|gen(eration)?s?|steps?|budget)"
)
_MET = r"(exceeded|reached|exhausted|hit)"
# SAT and MaxSAT solvers exit with 10, 20 and 30, and `timeout` with 124. Signals give 128 and more, or less than 0.
_EXIT_CODES = {0: "ok", 1: "error", 10: "ok", 20: "ok", 30: "ok", 124: "timeout"}


class Ending(IntEnum):
    """From UNSOLVED on, a run is unsolved; that one gives no reason. From MEMOUT on, it has no usable answer."""

    UNSAID = 0
    STRANGE = 1
    OK = 2
    ANSWERED = 3
    UNSOLVED = 4
    TIMEOUT = 5
    MEMOUT = 6
    ERROR = 7


# Each is matched against a whole word, without case, spaces, punctuation and a remark in brackets.
_WORDS = {
    Ending.UNSAID: r"|na|nan|none|notrun|notstarted|skipped|pending|waiting|running|open|closed",
    Ending.OK: r"ok(ay)?|completed?|done|finished|success(ful)?|succeeded|true|converged|normal|noerror|valid|pass(ed)?"
    r"|targetreached|gaplimit(reached)?|stagnat(ed|ion)|noimprovement|localoptimum|tol(fun|x)|[fxg]tol",
    Ending.ANSWERED: r"solved|correct|opt|(locally|proven|proved)?optimal(solution)?(found)?|optimum(found)?"
    r"|locallysolved|(un)?sat(isfiable)?(verified)?",
    Ending.UNSOLVED: r"(starexec)?unknown|unk|unsolved|notsolved|indet(erminate)?|incomplete|censored|pruned"
    r"|feasible|suboptimal|notconverged|g[ai]veup",
    Ending.TIMEOUT: rf"to|tle?|cutoff|limit{_MET}?|outof{_EFFORT}|max(imum)?{_EFFORT}(limit)?{_MET}?|{_EFFORT}{_MET}"
    rf"|{_EFFORT}d?(out|limit)({_MET}|cpu|wallclock|feasible)?",
    Ending.MEMOUT: rf"mo|mle?|oom(killed)?|outofmem(ory)?|mem(ory)?((out|limit|error){_MET}?)?",
    Ending.ERROR: r"err|exception|dnf|segfault|segmentationfault|sig(segv|abrt|kill|fpe|bus)|incorrect|wrong(answer)?"
    r"|notapplicable|invalid(solution)?|infeasible|unbounded|nosolution(found)?|diverged",
}
# Failing those, a longer text may hold a telling word, as in `RuntimeError: no licence`. The worst counts.
_PARTS = {
    Ending.MEMOUT: r"memout|outofmem",
    Ending.ERROR: r"error|exception|crash|fail|abort|segfault|segmentation|nosolution|infeasible",
    Ending.TIMEOUT: r"timed?(out|limit)|(iteration|node)s?limit",
    Ending.ANSWERED: r"^(integer|almost)optimal",
}
# What `statuses=` may say of a word.
STATUSES = {"ok": Ending.OK, "timeout": Ending.TIMEOUT, "memout": Ending.MEMOUT, "error": Ending.ERROR}
# The ending that each flag tells when it is true, and when it is false.
_FLAG_COLUMNS = {
    **dict.fromkeys(("timeout", "timedout", "istimeout"), (Ending.TIMEOUT, Ending.OK)),
    **dict.fromkeys(("censored", "iscensored", "unsolved"), (Ending.UNSOLVED, Ending.OK)),
    **dict.fromkeys(("solved", "issolved", "success", "finished"), (Ending.ANSWERED, Ending.UNSOLVED)),
    **dict.fromkeys(
        ("found", "solutionfound", "feasible", "isfeasible", "valid", "isvalid"), (Ending.OK, Ending.ERROR)
    ),
    **dict.fromkeys(("crashed", "failed", "infeasible"), (Ending.ERROR, Ending.UNSAID)),
    "memout": (Ending.MEMOUT, Ending.UNSAID),
}


def ending_of(word: str) -> Ending:
    if word.lower().startswith("false("):  # A verifier's answer, with the property that fails.
        return Ending.ANSWERED
    bare = plain(re.sub(r"(?<=\w)\s*\(.*\)$", "", word))
    if word.lstrip().startswith("-") and bare.isdigit():
        return Ending.STRANGE
    for patterns, matches in ((_WORDS, re.fullmatch), (_PARTS, re.search)):
        for ending, words in patterns.items():
            if matches(words, bare):
                return ending
    return Ending.ERROR if "kill" in bare else Ending.STRANGE


def endings_of(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """The ending in each cell, and the words that are not known."""
    codes, found = pd.factorize(column)
    words = [_written(word) for word in found]
    told = {word: ending_of(_translated(word, column.name)) for word in words}
    if not any(Ending.OK <= ending <= Ending.ANSWERED for ending in told.values()):
        # Beside `optimal` this is a solver stopped short of its proof. Otherwise it is all that a heuristic can say.
        told |= {word: Ending.OK for word in words if plain(word) == "feasible"}
    strange = [word for word, ending in told.items() if ending == Ending.STRANGE]
    return np.array([*map(told.get, words), Ending.UNSAID], dtype=np.int8)[codes], strange


def _written(word: object) -> str:
    """A code in a column with empty cells is a float."""
    return f"{word:.0f}" if isinstance(word, float) and word.is_integer() else str(word)


def _translated(word: str, column: object) -> str:
    if not (is_exit_code_name(str(column)) and re.fullmatch(r"-?\d+", word)):
        return word
    return _EXIT_CODES.get(int(word), word if 0 < int(word) < 126 else "error")


def flag_endings(column: pd.Series) -> np.ndarray | None:
    """The endings that a column such as `timed_out` tells. None if it is no such flag."""
    if (meanings := _FLAG_COLUMNS.get(plain(str(column.name)))) is None:
        return None
    if column.dtype == bool:
        return np.where(column, np.int8(meanings[0]), np.int8(meanings[1]))
    codes, found = pd.factorize(column)
    flags = [FLAGS.get(str(value).lower()) for value in found]
    # A `timeout` of 1 throughout is a limit.
    if is_number_column(column) and (None in flags or (column.name == "timeout" and (column == 1).all())):
        return None
    if flags and all(flag is None for flag in flags):
        return None
    told = (Ending.STRANGE if flag is None else meanings[not flag] for flag in flags)
    return np.array([*told, Ending.UNSAID], dtype=np.int8)[codes]


def flags_of(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The endings that each column of flags tells."""
    named = [name for name in table if plain(str(name)) in _FLAG_COLUMNS]
    return {name: told for name in named if (told := flag_endings(table[name])) is not None}


def status_column(table: pd.DataFrame, names: Sequence[str] | None = None) -> str | None:
    """`status`; or else a column such as `termination_reason`, or a `result` that tells of an answer or a failure."""
    names = list(table.columns) if names is None else names
    if "status" in names:
        return "status"
    found = [name for name in names if is_status_name(str(name))]
    for name in sorted(found, key=lambda name: is_exit_code_name(str(name))):
        if is_exit_code_name(str(name)) or holds_few_words(table[name]):
            least = Ending.OK if names_an_ending(str(name)) else Ending.ANSWERED
            if (endings_of(table[name])[0] >= least).any():
                return name
    return None


def holds_few_words(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and column.head(1000).nunique() < 30


def stated_endings(table: pd.DataFrame) -> np.ndarray:
    """How each run ended by its status alone. Asks what an unknown word means, unless all runs have it."""
    if (name := status_column(table)) is None:
        return np.zeros(len(table), dtype=np.int8)
    ending, strange = endings_of(table[name])
    if len(strange) == 1 and (ending == Ending.STRANGE).all():
        return np.full(len(table), Ending.OK, dtype=np.int8)
    if strange:
        raise _unknown_word(table[name], strange)
    return ending


def endings(table: pd.DataFrame, but: Sequence[str] = ()) -> np.ndarray:
    """How each run ended: the worst that its status and its flags say. The flags in `but` have no say."""
    ending = stated_endings(table)
    for name, told in flags_of(table).items():
        if name not in but:
            ending = np.maximum(ending, told)
    return ending


def _unknown_word(column: pd.Series, strange: Sequence[str]) -> Question:
    """Of the first word. Its answers leave the others open, since each may mean something else."""
    word = strange[0]
    text = f"What does the {column.name} {word!r} mean? {count(int((column.map(_written) == word).sum()), 'run')} of "
    text += f"{len(column):,} ended so."
    if strange[1:]:
        text += f" Also unknown: {listing(strange[1:])}."
    labels = {"ok": "They finished", "timeout": "They stopped at a limit", "error": "They failed"}
    return Question(text, [Answer(label, {"statuses": {word: meaning}}) for meaning, label in labels.items()])


def checked_statuses(statuses: object) -> dict[str, str]:
    if not isinstance(statuses, Mapping) or not all(str(each).lower() in STATUSES for each in statuses.values()):
        raise InputError(
            f"statuses= is {statuses!r}. It says of each word whether it means 'ok', 'timeout' or 'error', "
            "as in statuses={'stalled': 'timeout'}."
        )
    return {str(word): str(meaning).lower() for word, meaning in statuses.items()}


def with_statuses(table: pd.DataFrame, statuses: Mapping[str, str] | None) -> pd.DataFrame:
    """The table with the meanings of these words in `status`. The file's own words stay in `status_in_file`."""
    if not statuses:
        return table
    meanings = {word.strip().casefold(): meaning for word, meaning in checked_statuses(statuses).items()}
    for name in dict.fromkeys([status_column(table), *filter(lambda name: is_status_name(str(name)), table)]):
        codes, found = pd.factorize(table[name]) if name else (np.array([]), [])
        words = [_written(word) for word in found]
        if any(word.strip().casefold() in meanings for word in words):
            meant = [meanings.get(word.strip().casefold(), _translated(word, name)) for word in words]
            kept = {"status_in_file": table[name]} if name == "status" and "status_in_file" not in table else {}
            return table.assign(status=pd.array([*meant, None], dtype="str").take(codes), **kept)
    return table


_FATES = {
    "failed": Ending.ERROR,
    "ran out of memory": Ending.MEMOUT,
    "stopped at a limit": Ending.TIMEOUT,
    "ended unsolved": Ending.UNSOLVED,
}


def ending_caveats(table: pd.DataFrame) -> tuple[str, ...]:
    """A count of the runs that did not finish. A run with several rows ended as its last one says."""
    ending = endings(table)
    if not (ending >= Ending.UNSOLVED).any():
        return ()
    ending = ending[~table.duplicated(list(KEYS), keep="last").to_numpy()]
    amounts = {fate: int((ending == own).sum()) for fate, own in _FATES.items()}
    parts = [f"{amount:,} {fate}" for fate, amount in amounts.items() if amount]
    return (f"Of {count(len(ending), 'run')}, {listing(parts, quote=False)}.",) if parts else ()
