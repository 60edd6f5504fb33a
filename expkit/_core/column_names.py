"""What a column's name alone says of its role."""

import re
from collections.abc import Collection
from enum import IntEnum

from expkit._core import tables
from expkit._core.directions import word_for_a_gain
from expkit._core.vocabulary import (
    COUNTERS,
    is_exit_code_name,
    is_measure_name,
    is_objective_name,
    is_runtime_name,
    is_status_name,
    named_role,
    words_of,
)

OPTUNA_PARAMETER = "params_"
# These number the runs, in a run sheet or a tuner's log. Elsewhere they may be a graph's order or a factor.
PLACES = ("order", "point", "block", "stage", "trial", "number", "row", "Unnamed: 0")

_RECORDS = (*tables.KEYS, *tables.RESERVED, "status_in_file", "message", "reference", "stopped_early")
_RECORD_PREFIXES = (tables.DIRECTION_PREFIX, "datetime_", "system_attrs_", "intermediate_values_", "unfinished_")
# The further records of a format, by the columns that only it has.
_OF_FORMATS = {
    "aslib": r"aslib|fold|feature_(cost|status)_.*",
    "incumbent": r"incumbent|iteration",
    ".ID.": r"\.ID\.|iteration",
    ".PARENT.": r"\.PARENT\.|iteration",
    "order point": r"order|point",
    "datetime_start": r"state|duration",
}
_QUALITIES = (
    r"costs?|gap|obj|objective|fitness|err|error|loss|regret|makespan|tardiness|igd|rmse|mse|mae|colou?rs|score|quality"
    r"|values?|result|response|best"
)
_FILLERS = r"final|found|so|far|mean|avg|rel|relative|pct|percent|val"
_EFFORTS = (
    rf"{'|'.join(COUNTERS.split())}|\w*time|secs?|seconds|cpu|elapsed|duration|effort|iters|generations|epochs|calls"
    r"|flips|moves|restarts|nodes|mem|memory|rss|decisions|propagations"
)
# What a quality is measured against, or how it scatters.
_BESIDE = r"known|bks|bound|opt|optimum|optimal|reference|target|init|initial|start|sd|std|var|limit|tol|tolerance"
_OF_A_RUN = re.compile(r"(?i)(^|[\W_])(energy|host|status|exit|returnvalue|mem|rss|conflicts|decisions|propagations)")


class Plainness(IntEnum):
    """How plainly a name says that the column is what the experiment is about. The plainest come first."""

    QUALITY = 0  # cost, gap
    QUALIFIED = 1  # tour_length; but also a parameter such as mip_gap
    UNSAID = 2
    EFFORT = 3  # seconds, evaluations
    CLOCK = 4  # The runner's own.


def plainness(name: str) -> Plainness:
    if name in tables.CLOCKS:
        return Plainness.CLOCK
    words = [word for word in words_of(name) if not re.fullmatch(_FILLERS, word)]
    if is_runtime_name(name) or any(re.fullmatch(_EFFORTS, word) for word in words):
        return Plainness.EFFORT
    if any(re.fullmatch(_BESIDE, word) for word in words):
        return Plainness.UNSAID
    told = [bool(re.fullmatch(_QUALITIES, word) or word_for_a_gain(word)) for word in words]
    if is_objective_name(name) or (told and all(told)):
        return Plainness.QUALITY
    return Plainness.QUALIFIED if any(told) or is_measure_name(name) else Plainness.UNSAID


def names_a_result(name: str) -> bool:
    """Whether a column is named like something that a run leaves behind."""
    is_named = is_measure_name(name) or is_runtime_name(name) or is_status_name(name)
    return is_named or plainness(name) < Plainness.UNSAID or _OF_A_RUN.search(name) is not None


def names_a_record(name: str, columns: Collection[str]) -> bool:
    """Whether a column, among these, is kept for the books."""
    if name in _RECORDS or is_exit_code_name(name) or named_role(name) == "fold" or name.startswith(_RECORD_PREFIXES):
        return name not in tables.CLOCKS
    return any(re.fullmatch(own, name) and set(signs.split()) <= set(columns) for signs, own in _OF_FORMATS.items())
