"""Which columns of a table are parameters, which is the measure, and whether a tuner chose its runs."""

from collections.abc import Sequence

import pandas as pd

from expkit import tables
from expkit._core.columns import choose_measure, runtime_columns
from expkit._core.groups import is_within, partition
from expkit._core.vocabulary import INSTANCE_WORDS, is_measure_name, is_runtime_name, plain
from expkit.errors import InputError
from expkit.readers.grid import ROW_NAMES
from expkit.readers.optuna_trials import UNFINISHED
from expkit.text import listing

_BOOKKEEPING = frozenset(
    [*tables.KEYS, *tables.RESERVED, ROW_NAMES, "Unnamed: 0", "order", "message", "iteration", "block", "incumbent"]
) | {"point", "number", "trial", "state", "duration", ".ID.", ".PARENT."}
_NOTES = (tables.DIRECTION_PREFIX, "datetime_", "system_attrs_", "user_attrs_", "intermediate_values_", UNFINISHED)
_OPTUNA = "params_"
_MOST_LEVELS_OF_A_DESIGN = 12
# So few configurations, all on the same blocks, are a comparison, whoever made the runs.
_MOST_COMPARED = 20
_FEWEST_STAGES = 5


def keyed(table: pd.DataFrame) -> pd.DataFrame:
    """With the columns of a runs table, which a list of trials lacks."""
    if table.empty:
        raise InputError("The table has no rows.")
    table = table.rename(columns=str).reset_index(drop=True)
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are called {table.columns[table.columns.duplicated()][0]!r}. Rename one.")
    # irace's name for a configuration. Its `algorithm` is then a parameter, unless a reader put the name there.
    if ".ID." in table and not (
        "algorithm" in table and table["algorithm"].astype(str).equals(table[".ID."].astype(str))
    ):
        if "algorithm" in table and is_constant_within(table, ".ID.", "algorithm") and table["algorithm"].nunique() > 1:
            table = table.rename(columns={"algorithm": tables.parameter_column("algorithm")})
        if "algorithm" not in table or table["algorithm"].nunique() == 1:
            table = table.drop(columns="run", errors="ignore")  # A reader counted them as one algorithm's.
        table = table.assign(algorithm=table[".ID."].astype(str))
    for key, words in (("algorithm", ("configuration", "config")), ("instance", INSTANCE_WORDS - {"prob"})):
        if key not in table:
            alike = [name for name in table if plain(name) in words]
            table = table.rename(columns={alike[0]: key}) if alike else table.assign(**{key: tables.UNNAMED})
    if "run" not in table:
        table["run"] = table.groupby(["algorithm", "instance"], dropna=False, observed=True).cumcount() + 1
    return table


def measures(table: pd.DataFrame) -> list[str]:
    """The numeric columns that could have been tuned, the likeliest first."""
    names = [name for name in _free(table) if tables.is_number_column(table[name]) and not name.startswith(_OPTUNA)]
    if has_repeats := _has_repeats(table):
        names = [name for name in names if not is_constant_within(table, "algorithm", name)] or names
    names = [name for name in names if not _is_feature(table, name)] or names
    # A tuner writes its measures first. In a list of trials, the result tends to come last.
    names = names if has_repeats or "incumbent" in table or is_study(table) else names[::-1]
    if "solved" in table and "time" in names and "cost" not in names:
        names.insert(0, names.pop(names.index("time")))
        return names
    return sorted(
        names,
        key=lambda name: (
            # A tuner states a direction only for what it maximised.
            not ("incumbent" in table and tables.DIRECTION_PREFIX + name in table),
            name not in ("cost", "value"),
            is_runtime_name(name),
            not (has_repeats or is_measure_name(name)),
        ),
    )


def chosen_measure(table: pd.DataFrame, value: str | None, parameters: Sequence[str] = ()) -> str:
    if value is not None:
        return choose_measure(table, value)
    if not (found := [name for name in measures(table) if name not in parameters]):
        raise InputError("The table has no numeric column with the results of the runs.")
    if found[0] in ("cost", "value") or found[0] in runtime_columns(table):
        return found[0]
    return tables.choose("value", None, [name for name in found if is_measure_name(name)] or found)


def possible_parameters(table: pd.DataFrame, value: str) -> list[str]:
    names = [name for name in _free(table) if name != value]
    return names + ["algorithm"] * (1 < table["algorithm"].nunique() < len(table))


def found_parameters(table: pd.DataFrame, value: str) -> list[str]:
    """Those with one value for each algorithm; or, where the rows are trials, all that look like no measure."""
    names = [name for name in _free(table) if name != value and table[name].notna().any()]
    if marked := [name for name in names if name.startswith(_OPTUNA)]:
        return marked
    algorithms = table["algorithm"].nunique()
    if _has_repeats(table):
        own = [name for name in names if is_constant_within(table, "algorithm", name)]
        if any(table[name].nunique(dropna=False) > 1 for name in own):
            return own
        if table["instance"].nunique() > 1:
            return []
    names = [name for name in names if not (is_measure_name(name) or is_runtime_name(name) or _is_feature(table, name))]
    few = [name for name in names if table[name].nunique() <= _MOST_LEVELS_OF_A_DESIGN]
    if len(few) > 1 and (sizes := table.groupby(few, dropna=False, observed=True).size()).min() == sizes.max() > 1:
        names = few  # A replicated factorial, whose other columns were measured.
    return names + ["algorithm"] * (bool(names) and 1 < algorithms < len(table))


def chosen_parameters(table: pd.DataFrame, value: str, given: Sequence[str] | None) -> list[str]:
    if given is None:
        return found_parameters(table, value)
    choices = [name for name in table if name != value]
    if unknown := [name for name in given if name not in choices]:
        offered = listing(possible_parameters(table, value), most=30)
        raise InputError(f"There is no parameter {listing(unknown)}. The choices are {offered}.")
    return list(dict.fromkeys(given))


def is_study(table: pd.DataFrame) -> bool:
    """Whether the rows are Optuna's trials."""
    return any(str(name).startswith(_OPTUNA) for name in table) and {"number", "state"} <= set(table)


def is_tuners(table: pd.DataFrame) -> bool:
    """Whether results decided which runs were made, so that the table is no experiment with a design."""
    if is_study(table):
        return True
    runs = table[".ID." if ".ID." in table else "algorithm"].value_counts()
    runs = runs[runs > 0]
    if {"iteration", "incumbent"} <= set(table) or ".PARENT." in table or ".ID." in table:
        return len(runs) > _MOST_COMPARED or runs.nunique() > 1
    # In a race, configurations leave at many stages, and most of them early.
    is_raced = len(runs) > _MOST_COMPARED and runs.nunique() >= _FEWEST_STAGES and runs.max() >= 2 * runs.median()
    return bool(is_raced and (found := measures(table)) and found_parameters(table, found[0]))


def is_constant_within(table: pd.DataFrame, key: str, name: str) -> bool:
    return is_within(partition(table, [key]), partition(table, [name]))


def _free(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name not in _BOOKKEEPING and not name.startswith(_NOTES)]


def _has_repeats(table: pd.DataFrame) -> bool:
    return 1 < table["algorithm"].nunique() < len(table)


def _is_feature(table: pd.DataFrame, name: str) -> bool:
    is_shared = 1 < table["instance"].nunique() < len(table)
    return is_shared and table[name].nunique() > 1 and is_constant_within(table, "instance", name)
