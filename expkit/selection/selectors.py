"""A selector fitted to a scenario, which picks for new instances."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing, number
from expkit.selection import fallback, models, schedules
from expkit.selection.building import as_scenario
from expkit.selection.cases import Cases, Outcome, Schedule
from expkit.selection.encoding import Encoder
from expkit.selection.scenarios import Scenario

Learner = Callable[[np.ndarray, Cases, int], models.Model]

LEARNERS: dict[str, Learner] = {
    "forest": models.forest,
    "regression": models.regression,
    "clustering": models.clustering,
    "pairwise": models.pairwise,
    "survival": models.survival,
}
METHODS = (*LEARNERS, "schedule", "fixed")
TIMED = ("survival", "schedule")
MOST_PAIRWISE = 40
MOST_LEARNED_CELLS = 1_000_000
_INNER_FOLDS, _MORE_FORESTS = 3, 2


@dataclass(frozen=True, eq=False)
class Plan:
    """Run `schedule`; then, on the cores, the algorithms that `model` prefers or else the `fixed` ones."""

    schedule: Schedule = ()
    fixed: Sequence[int] = ()
    model: models.Model | None = None
    encoder: Encoder | None = None
    # The plan with a model that this one replaces, for lack of a clear gain.
    declined: "Plan | None" = None

    def choose(self, features: pd.DataFrame) -> np.ndarray:
        """Instances by cores. A schedule alone names the algorithm that gets the remaining time."""
        if self.model is None or self.encoder is None:
            return np.tile(self.fixed or [self.schedule[-1][0]], (len(features), 1))
        return self.model.predict(self.encoder(features))

    def run(self, cases: Cases, chosen: np.ndarray) -> Outcome:
        if self.schedule:
            return cases.in_turn(self.schedule, chosen[:, 0] if self.model else None)
        return cases.at_once(chosen, pays=self.model is not None)


@dataclass(frozen=True)
class Recipe:
    method: str
    presolver: bool
    cores: int
    risk: float | None

    @classmethod
    def of(cls, scenario: Scenario, method: str, presolver: bool | None, cores: int, risk: float | None) -> "Recipe":
        method, cores = one_of("method", method, METHODS), whole("cores", cores)
        amount, is_timed = len(scenario.algorithms), scenario.cutoff is not None
        if presolver not in (None, True, False):
            raise InputError(f"presolver= is True or False, not {presolver!r}.")
        if not is_timed and (method in TIMED or presolver):
            option = f"method={method!r}" if method in TIMED else "presolver="
            raise InputError(f"{option} needs runtimes, but the measure is {scenario.measure!r}.")
        if cores > amount:
            raise InputError(f"cores= is {cores}, but there are only {amount} algorithms.")
        if cores > 1 and (method == "schedule" or presolver):
            raise InputError("Schedules and pre-solvers run on one core. Leave cores= out.")
        if presolver and method not in LEARNERS:
            raise InputError(f"A pre-solver runs before the features, and method={method!r} uses none.")
        if risk is not None and (method != "survival" or finite("risk", risk, 0) == 0):
            raise InputError(f"risk= is a power above 0, and belongs to method='survival'; got {risk!r}.")
        if method in LEARNERS and scenario._cases.features.columns.empty:
            raise InputError(
                f"method={method!r} needs features: columns that are constant on each instance. Join them with "
                "ek.read_runs(..., instances=), name text columns with ek.selection.scenario(runs, features), or use "
                f"method={'schedule' if is_timed else 'fixed'!r}."
            )
        if method == "pairwise" and amount > MOST_PAIRWISE:
            raise InputError(f"method='pairwise' takes at most {MOST_PAIRWISE} algorithms, not {amount}. Use 'forest'.")
        if method in LEARNERS and scenario._cases.loss.size > MOST_LEARNED_CELLS:
            raise InputError(f"Models take at most {MOST_LEARNED_CELLS:,} instances times algorithms. Take a sample.")
        by_default = method == "forest" and is_timed and cores == 1
        return cls(method, by_default if presolver is None else bool(presolver), cores, risk)

    def fit(self, cases: Cases, seed: int) -> Plan:
        if self.method == "schedule":
            return Plan(schedules.greedy_schedule(cases))
        encoder = Encoder(cases.features) if self.method in LEARNERS else None
        if encoder is None or not encoder.training.size:
            return Plan(fixed=schedules.greedy_set(cases, self.cores))
        if self.method == "forest":
            return self._forest_or_plain(cases, encoder, seed)
        learn = partial(models.survival, risk=self.risk) if self.risk else LEARNERS[self.method]
        plan = self._plan(cases, encoder, learn(encoder.training, cases, seed))
        if not self.presolver:
            return plan
        chosen = self._preferred(cases.order, _held_out(learn, encoder.training, cases, seed))
        return replace(plan, schedule=schedules.presolvers(cases, chosen[:, 0]))

    def _forest_or_plain(self, cases: Cases, encoder: Encoder, seed: int) -> Plan:
        """Features that do not clearly pay their way on unseen instances are not worth computing."""
        plain = Plan(fixed=schedules.greedy_set(cases, self.cores))
        rival = plain.run(cases, plain.choose(cases.features)).loss
        forests = []
        for more in range(1 + _MORE_FORESTS):  # In a close call the seed would decide.
            forests.append(models.forest(encoder.training, cases, seed + more))
            chosen = self._preferred(cases.order, np.array([each.held_out for each in forests]).mean(axis=0))
            clarity = fallback.clarity(cases, chosen, cases.at_once(chosen, pays=True).loss, rival)
            if abs(clarity - fallback.CLEAR) > fallback.NOISE:
                break
        plan = self._plan(cases, encoder, models.Model(lambda x: np.sum([each.predict(x) for each in forests], axis=0)))
        if self.presolver:
            plan = replace(plan, schedule=schedules.presolvers(cases, chosen[:, 0]))
        presolved = fallback.clarity(cases, chosen, plan.run(cases, chosen).loss, rival)
        is_clear = clarity > fallback.CLEAR or presolved > fallback.CLEAR_IF_TUNED
        return plan if is_clear else replace(plain, declined=plan)

    def _plan(self, cases: Cases, encoder: Encoder, model: models.Model) -> Plan:
        order = cases.order
        return Plan(model=models.Model(lambda x: self._preferred(order, model.predict(x))), encoder=encoder)

    def _preferred(self, order: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Ties go to the better algorithm overall."""
        return order[np.argsort(scores[:, order], axis=1, kind="stable")[:, : self.cores]]


def _held_out(learn: Learner, x: np.ndarray, cases: Cases, seed: int) -> np.ndarray:
    folds = np.random.default_rng(seed).permutation(len(x)) % _INNER_FOLDS
    scores = np.empty(cases.loss.shape)
    for fold in np.unique(folds):
        test = folds == fold
        scores[test] = learn(x[~test], cases.take(~test), seed).predict(x[test])
    return scores


@dataclass(frozen=True, eq=False, repr=False)
class Selector(Result):
    """A method fitted to all of a scenario's instances. Made by `fit`."""

    method: str
    _scenario: Scenario
    _plan: Plan

    probability_columns = ("picked",)

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that `pick` needs."""
        return tuple(self._scenario._cases.features) if self._plan.model else ()

    @property
    def schedule(self) -> pd.DataFrame:
        """The turns to run in order, until one succeeds: the pre-solvers, or all of method "schedule"."""
        turns = [(self._scenario.algorithms[member], budget) for member, budget in self._plan.schedule]
        return pd.DataFrame(turns, columns=["algorithm", "budget"])

    def pick(self, instances: pd.DataFrame | pd.Series | Mapping[str, Any]) -> Any:
        """The algorithm for one instance, given as a dict of features; or a Series of them for the rows of a table.

        A column `instance` names the rows, so a runs table will do. With several cores, each pick is a tuple.
        """
        if isinstance(instances, Mapping | pd.Series):
            if any(np.ndim(value) for _, value in instances.items()):
                raise InputError("A dict holds one value for each feature. Give several instances as a DataFrame.")
            return self.pick(pd.DataFrame([dict(instances)], index=["the instance"])).iloc[0]
        if not isinstance(instances, pd.DataFrame):
            raise InputError(f"pick takes a DataFrame or a dict of named features, not {type(instances).__name__}.")
        if unclear := [name for name in self.features if list(instances).count(name) != 1]:
            raise InputError(
                f"The selector needs one column for each of {listing(unclear)}, but the columns are "
                f"{listing(instances)}. A value that is not known may be missing (NaN)."
            )
        if "instance" in instances:
            instances = instances[["instance", *self.features]].drop_duplicates().set_index("instance")
            if (again := instances.index.duplicated()).any():
                raise InputError(f"The instance {instances.index[again][0]!r} has rows with different features.")
        chosen = self._plan.choose(instances) if len(instances) else np.empty((0, 1), dtype=int)
        return named(self._scenario, chosen, instances.index)

    def to_frame(self) -> pd.DataFrame:
        """The schedule if there is nothing else; otherwise the share of the training instances for each algorithm."""
        if self.method == "schedule":
            return self.schedule
        picks = self.pick(self._scenario._cases.features)
        return (picks.explode().value_counts() / len(picks)).rename("picked").to_frame()

    @property
    def summary(self) -> str:
        names, plan = self._scenario.algorithms, self._plan
        turns = [
            f"{names[member]} for {number(budget)}" if budget < np.inf else names[member]
            for member, budget in plan.schedule
        ]
        parts = [f"runs {listing(turns, quote=False)}{' in turn' if turns[1:] else ''}"] if turns else []
        if plan.model:
            parts.append(f"picks among {len(names)} algorithms by {count(len(self.features), 'feature')}")
        elif plan.fixed:
            parts.append(f"always runs {listing((names[member] for member in plan.fixed), quote=False)}")
        fitted = count(len(self._scenario._cases), "instance")
        verdict = f"Fitted to {fitted}, method {self.method!r} {', and then '.join(parts)}."
        return " ".join([*self._scenario._preface, verdict])

    @property
    def caveats(self) -> tuple[str, ...]:
        if self.method in LEARNERS and self._plan.model is None:
            return ("The features bring no clear gain here, so every pick is the same.",)
        return ("Its picks on these instances flatter it; ek.selection.evaluate tells how it does on others.",)


def named(scenario: Scenario, chosen: np.ndarray, index: pd.Index) -> pd.Series:
    names = np.array(scenario.algorithms, dtype=object)[chosen]
    return pd.Series(names[:, 0] if chosen.shape[1] == 1 else list(map(tuple, names)), index, name="algorithm")


def fit(
    scenario: Scenario | pd.DataFrame,
    method: str = "forest",
    *,
    presolver: bool | None = None,
    cores: int = 1,
    risk: float | None = None,
    rng: Seed = None,
) -> Selector:
    """A selector that has learned from all instances. The options are those of `evaluate`."""
    scenario = as_scenario(scenario)
    recipe = Recipe.of(scenario, method, presolver, cores, risk)
    return Selector(
        recipe.method, scenario, recipe.fit(scenario._cases, int(np.random.default_rng(rng).integers(2**31)))
    )
