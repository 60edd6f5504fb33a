"""Any table of runs with parameter columns, as the story of a tuning: which configurations, when, and how good."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import optional_flag
from expkit._core.columns import runtime_columns
from expkit._core.directions import maximised_rows
from expkit._core.errors import InputError
from expkit._core.outcomes import outcomes_of
from expkit._core.text import count, listing
from expkit.tuning.analysis import layouts
from expkit.tuning.analysis.dimensions import Dimension
from expkit.tuning.estimates import Estimates, estimate
from expkit.tuning.racing.replay import run_costs
from expkit.tuning.result import Tuning
from expkit.tuning.space.parameters import Choice, Range
from expkit.tuning.trials import name_of

Names = str | Sequence[str] | None


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Runs are in the order in which they were made, and configurations are numbered by their first run."""

    runs: pd.DataFrame
    value: str
    # -1 where larger values are better.
    sign: int
    # For each run. Smaller is better, and a failed run is infinite.
    costs: np.ndarray
    configuration: np.ndarray
    names: list[str]
    dimensions: list[Dimension]
    doubts: tuple[str, ...]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.configuration)

    @cached_property
    def first_runs(self) -> np.ndarray:
        return np.unique(self.configuration, return_index=True)[1]

    @cached_property
    def iterations(self) -> np.ndarray | None:
        """For each run, if the table says."""
        return _whole_numbers(self.runs, "iteration")

    @cached_property
    def capped(self) -> np.ndarray:
        """The runs that were stopped before the longest cutoff on their instance."""
        if "cutoff" not in self.runs or self.value not in runtime_columns(self.runs):
            return np.zeros(len(self.costs), dtype=bool)
        limits, unsolved = (self.runs[name].to_numpy(float, na_value=np.nan) for name in ("cutoff", "solved"))
        return (unsolved == 0) & (limits < self.costs) & np.isfinite(self.costs)

    @cached_property
    def caps(self) -> np.ndarray:
        return np.bincount(self.configuration, self.capped)

    @cached_property
    def only_capped(self) -> np.ndarray:
        """The configurations of which nothing is known but that they are slow."""
        return self.caps == self.counts

    @cached_property
    def fit(self) -> Estimates:
        """A cap is what was left of an allowance. Taken for a runtime, it would drown the effects of parameters."""
        kept = ~self.capped | self.only_capped[self.configuration]
        instance = pd.factorize(self.runs["instance"][kept], use_na_sentinel=False)[0]
        return estimate(np.where(self.capped, np.inf, self.costs)[kept], self.configuration[kept], instance)

    @cached_property
    def means(self) -> np.ndarray:
        """Of the runs that came to an end, or NaN."""
        ended = pd.Series(self.sign * self.costs).where(np.isfinite(self.costs) & ~self.capped)
        return ended.groupby(self.configuration).mean().to_numpy()

    @cached_property
    def estimates(self) -> np.ndarray:
        """In the units of the measure, on an average instance."""
        return self.sign * self.fit.gauge.costs(self.fit.scores)

    @cached_property
    def failures(self) -> np.ndarray:
        return np.bincount(self.configuration, np.isinf(self.costs)).astype(int)

    @cached_property
    def stated_incumbents(self) -> np.ndarray | None:
        """After each run, the tuner's own choice, or -1."""
        if "incumbent" not in self.runs:
            return None
        found = pd.Index(self.names).get_indexer(self.runs["incumbent"].astype(object))
        return found if found[-1] >= 0 else None

    @cached_property
    def incumbents(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of runs after which the lead changed, and who took it."""
        if (leaders := self.stated_incumbents) is not None:
            changes = np.flatnonzero((np.diff(leaders, prepend=-1) != 0) & (leaders >= 0))
            return changes + 1, leaders[changes]
        records = np.flatnonzero(np.diff(np.minimum.accumulate(self._cautious), prepend=np.inf) < 0)
        return self.first_runs[records] + 1, records

    @cached_property
    def ranking(self) -> np.ndarray:
        """The last incumbent, then the others from the best, and last those that capping stopped."""
        return np.lexsort((self._cautious, self.caps > 0, np.arange(len(self.names)) != self.incumbents[1][-1]))

    @property
    def varied(self) -> list[Dimension]:
        if not self.dimensions:
            raise InputError("No column looks like a parameter. Name the columns with parameters=.")
        if not (found := [each for each in self.dimensions if not each.is_constant]):
            raise InputError(f"No parameter varies, of {listing(each.name for each in self.dimensions)}.")
        return found

    @property
    def caveats(self) -> tuple[str, ...]:
        found = list(self.doubts)
        if capped := int(self.capped.sum()):
            found = [text for text in found if not text.startswith("Unsolved")]
            found.append(
                f"Capped runs ({capped:,}) are left out of the estimates, which flatters the slow. Configurations with "
                f"no other run ({self.only_capped.sum():,}) have no estimate. Other unsolved runs count as the cutoff."
            )
        if failed := int(self.failures.sum()):
            found.append(f"Failed runs ({failed:,} of {len(self.costs):,}) count as the worst run that worked.")
        if self.fit.islands > 1:
            found.append(
                f"The configurations fall into {self.fit.islands:,} sets that share no instance. The sets are taken to "
                "be equally good, which hides any progress from one to the next."
            )
        return tuple(found)

    def settings(self, configuration: int) -> list[str]:
        texts = ((each.name, each.text(configuration)) for each in self.dimensions)
        return [f"{name}={text}" for name, text in texts if text is not None]

    @cached_property
    def _cautious(self) -> np.ndarray:
        """Two standard errors worse than estimated, so that a few lucky runs do not lead."""
        scores = self.fit.scores + 2 * self.fit.noise / np.sqrt(self.counts)
        return np.where(np.isnan(self.means), scores.max() + 1, scores)


Source: TypeAlias = Tuning | pd.DataFrame | History


def history_of(
    source: Source, value: str | None = None, parameters: Names = None, maximize: bool | None = None, log: Names = None
) -> History:
    """A `Tuning` knows its measure and its space. Of a table, they are told from the columns."""
    if isinstance(source, History):
        return source
    maximize = optional_flag("maximize", maximize)
    names, logs = (None if given is None else tables.as_list(given) for given in (parameters, log))
    orders: dict[str, Sequence[object]] = {}
    if isinstance(source, Tuning):
        known, orders, value = known_settings(source), _levels(source), value or source.value
        names, logs = (known[key] if own is None else own for key, own in (("parameters", names), ("log", logs)))
        source = source.runs
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"Expected a runs table or the result of tune, got {type(source).__name__}.")
    runs = layouts.keyed(source)
    if times := [found for key in ("order", "number", "iteration") if (found := _whole_numbers(runs, key)) is not None]:
        runs = runs.iloc[np.argsort(times[0], kind="stable")]
    value = layouts.chosen_measure(runs, value, names or ())
    names = layouts.chosen_parameters(runs, value, names)
    if unknown := [name for name in logs or () if name not in runs]:
        raise InputError(f"log= names {listing(unknown)}, but the parameters are {listing(names)}.")
    upwards = maximised_rows(runs, value, maximize)
    if "incumbent" in runs and (upwards != _tuners_direction(runs, value)).any():  # The tuner had another goal.
        runs = runs.drop(columns="incumbent")
    # A parameter may be called like a flag or a status.
    costs, doubts = _costs(runs.drop(columns=[name for name in names if name not in tables.KEYS]), value, maximize)
    is_undirected = maximize is None and tables.DIRECTION_PREFIX + value not in runs and not upwards.any()
    if layouts.is_study(runs) and is_undirected:
        doubts.append("Optuna's table has no direction, so smaller is taken as better. If not, say maximize=True.")
    if layouts.is_study(runs) and runs["number"].duplicated().any():
        doubts.append("The table holds several studies, and their trials are pooled. To see one, read its file alone.")
    if layouts.is_study(runs) and logs is None:  # The pruned trials show how the values were drawn, too.
        logs = [name for name in names if Dimension.of(runs[name], None).is_log]
    runs, costs = runs[~np.isnan(costs)].reset_index(drop=True), costs[~np.isnan(costs)]
    if all(layouts.is_constant_within(runs, "algorithm", name) for name in names):
        configuration, labels = pd.factorize(runs["algorithm"].astype(str), use_na_sentinel=False)
    else:
        configuration = runs.groupby(names, sort=False, dropna=False, observed=True).ngroup().to_numpy()
        configuration = pd.factorize(configuration)[0]
        labels = [name_of(each) for each in range(configuration.max() + 1)]
        runs = runs.drop(columns="incumbent", errors="ignore")
        runs["run"] = runs.groupby([configuration, "instance"], dropna=False, observed=True).cumcount() + 1
    firsts = runs.iloc[np.unique(configuration, return_index=True)[1]]
    dimensions = [Dimension.of(firsts[n], None if logs is None else n in logs, orders.get(n, ())) for n in names]
    sign = -1 if upwards.all() else 1
    return History(runs, value, sign, costs, configuration, list(map(str, labels)), dimensions, tuple(doubts))


def known_settings(tuning: Tuning) -> dict[str, list[str]]:
    """The columns of its parameters, and of the logarithmic ones."""
    own = _columns(tuning)
    return {
        "parameters": list(own),
        "log": [name for name, each in own.items() if isinstance(each, Range) and each.log],
    }


def _columns(tuning: Tuning) -> dict[str, object]:
    """A parameter that was never active has no column."""
    columns = tuning.runs.columns
    named = {
        tables.parameter_column(n, [n] * (f"{n}_parameter" in columns)): p for n, p in tuning.space.parameters.items()
    }
    return {name: each for name, each in named.items() if name in columns}


def _levels(tuning: Tuning) -> dict[str, Sequence[object]]:
    return {name: each.levels for name, each in _columns(tuning).items() if isinstance(each, Choice)}


def _tuners_direction(runs: pd.DataFrame, value: str) -> np.ndarray | bool:
    """A tuner states a direction only for what it maximised."""
    return tables.DIRECTION_PREFIX + value in runs and maximised_rows(runs, value, None)


def _costs(runs: pd.DataFrame, value: str, maximize: bool | None) -> tuple[np.ndarray, list[str]]:
    """NaN for a run to leave out."""
    if not np.isfinite(runs[value].to_numpy(float, na_value=np.nan)).any():
        raise InputError(f"No run has a value of {value!r}.")
    # Optuna's. A pruned trial holds the value at which it was stopped.
    states = runs.get("state", pd.Series("", runs.index)).astype(str).str.removeprefix("TrialState.")
    costs, doubts = run_costs(runs, value, outcomes_of(runs.drop(columns="state", errors="ignore"), value, maximize))
    is_open = states.isin(["PRUNED", "FAIL", "RUNNING", "WAITING"]).to_numpy()
    costs = np.where(is_open, np.nan, costs)
    if not np.isfinite(costs).any():
        raise InputError("Every run failed, or is unfinished.")
    doubts = [text for text in doubts if not text.startswith("Failed")]
    if missing := int(np.isnan(costs).sum()):
        why = ", ".join(f"{amount:,} {state}" for state, amount in states[is_open].value_counts().items())
        doubts.append(f"Left out for lack of a final value: {count(missing, 'run')}{f' ({why})' * bool(why)}.")
    if (states == "PRUNED").any():
        doubts.append("Pruning stops the poor trials, so the others understate how bad a setting can be.")
    return costs, doubts


def _whole_numbers(runs: pd.DataFrame, name: str) -> np.ndarray | None:
    """A label such as the iteration, which may have come as a category or as text."""
    if name not in runs:
        return None
    numbers = pd.to_numeric(runs[name].astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    return numbers.astype(int) if np.isfinite(numbers).all() and not (numbers % 1).any() else None
