"""How a method does on instances that it has not seen."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, check_alpha, drawn_seed, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded
from expkit._core.result import Result
from expkit._core.text import count, interval_name, listing, rough
from expkit._stats.bootstrap import percentile_interval
from expkit.selection.building import as_scenario
from expkit.selection.cases import Cases, Outcome
from expkit.selection.scenarios import Scenario
from expkit.selection.selectors import LEARNERS, Plan, Recipe, named

GAP, BASELINE = "gap closed", "single best in training"
_FOLDS, _RESAMPLES, _MOST_WEIGHTS = 10, 5000, 100_000
# With fewer instances than this behind most of the gap, resamples miss what other instances might bring.
_FEW_DECISIVE = 15


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """A method's cost on each instance, from a fit without that instance. Made by `evaluate`."""

    method: str
    scenario: Scenario
    alpha: float
    # By instance: the algorithm picked, or a tuple of them for several cores.
    choices: pd.Series
    # By instance: the fold in which it was tested. None for a method that learns online.
    folds: pd.Series | None
    _outcome: Outcome
    # Of the single best of each fold's training instances.
    _baseline: Outcome
    _seed: int
    _caveats: tuple[str, ...]
    # Where some fold declined its model: the same, had every fold used it.
    _bold: "Evaluation | None" = field(default=None, kw_only=True)

    @property
    def single_best(self) -> float:
        """Chosen in hindsight, on all instances."""
        return self.scenario.single_best

    @property
    def baseline(self) -> float:
        """The score of the single best when it is chosen on the training folds, as the method is."""
        return self.scenario._sign * float(self._baseline.loss.mean())

    @property
    def virtual_best(self) -> float:
        return self.scenario.virtual_best

    @property
    def costs(self) -> pd.Series:
        """By instance, with features and pre-solvers paid for."""
        return pd.Series(self.scenario._sign * self._outcome.loss, self.scenario.instances, name=self.method)

    @property
    def score(self) -> float:
        """The mean of `costs`."""
        return float(self.costs.mean())

    @property
    def gap_closed(self) -> float | None:
        """1 at the virtual best, 0 at the `baseline`, and negative if worse. None if there is no gap."""
        return self._share_of(self._baseline.loss)

    @property
    def hindsight_gap_closed(self) -> float | None:
        """With 0 at `single_best`, as ASlib reports it. Hindsight is luck that no method can have."""
        return self._share_of(self.scenario._single)

    @cached_property
    def gap_interval(self) -> tuple[float, float] | None:
        """Of `gap_closed` on other instances of this kind. It reaches up to what a declined model might gain."""
        own, bold = self._interval(self._baseline.loss, self.alpha), self._bold and self._bold.gap_interval
        return (own[0], max(own[1], bold[1])) if own and bold else own

    def to_frame(self) -> pd.DataFrame:
        cases, single = self.scenario._cases, self.scenario._cases.order[0]
        low, high = self.gap_interval or (np.nan, np.nan)
        solvable = cases.solved[np.arange(len(cases)), cases.loss.argmin(axis=1)]
        rows: dict[str, tuple[Any, ...]] = {
            "virtual best": (self.virtual_best, solvable, 1, 1, 1),
            self.method: (self.score, self._outcome.solved, self.gap_closed, low, high),
            "single best": (self.single_best, cases.solved[:, single], *[self._hindsight] * 3),
        }
        if self._hindsight:
            rows[BASELINE] = (self.baseline, self._baseline.solved, 0, 0, 0)
        frame = pd.DataFrame(
            [(score, solved.sum().round(9), *shares) for score, solved, *shares in rows.values()],
            pd.Index(list(rows), name="method"),
            [self.scenario.measure, "solved", GAP, "low", "high"],
        )
        frame = frame if self.scenario.has_gap else frame.drop(columns=[GAP, "low", "high"])
        return frame.drop(columns="solved") if self.scenario.cutoff is None else frame

    @property
    def summary(self) -> str:
        scenario, gap, interval = self.scenario, self.gap_closed, self.gap_interval
        name = scenario.single_best_algorithm
        own = f"Over {count(len(self.choices), 'instance')} it has {scenario._in_words(self.score)}"
        if gap is None or interval is None:
            verdict = f"No algorithm beats {name} on any instance, so {self.method!r} has no gap to close."
            evidence = f"{own}, against {rough(self.single_best, 4)} for {name}."
            return " ".join([*scenario._preface, verdict, evidence])
        if np.array_equal(self._outcome.loss, self._baseline.loss):
            reason = ", since the features show no clear gain" if self._bold else ""
            verdict = f"{self.method!r} does the same as the single best{reason}."
        else:
            change = f"closes {gap:.0%} of the gap" if gap >= 0 else f"widens the gap by {-gap:.0%}"
            doubt = ", which may be chance" if interval[0] <= 0 <= interval[1] else ""
            share = f"{interval_name(self.alpha)} of the share closed: {span(*interval)}"
            verdict = f"{self.method!r} {change} to the virtual best ({share}){doubt}."
        rival = "The single best of the training folds" if self._hindsight else f"The single best, {name},"
        marks = f"{rival} has {rough(self.baseline, 4)}, and the virtual best {rough(self.virtual_best, 4)}."
        return " ".join([*scenario._preface, verdict, f"{own}.", marks])

    @property
    def caveats(self) -> tuple[str, ...]:
        notes = [*self._caveats, *self.scenario.caveats]
        if self.scenario.has_gap:
            if self._hindsight:
                notes.append(
                    f"The training folds disagree on the single best. In hindsight it is "
                    f"{self.scenario.single_best_algorithm}, with {rough(self.single_best, 4)}."
                )
            shares = np.cumsum(np.sort(self._gaps)[::-1]) / self._gaps.sum()
            if (decisive := int(np.searchsorted(shares, 0.9)) + 1) < _FEW_DECISIVE:
                notes.append(f"Nine tenths of the gap lie in {count(decisive, 'instance')}, so the interval is rough.")
        return tuple(notes)

    def display_frame(self) -> pd.DataFrame:
        return printed(self.to_frame(), self.alpha)

    @cached_property
    def _gaps(self) -> np.ndarray:
        return self._baseline.loss - self.scenario._virtual

    @property
    def _hindsight(self) -> float:
        """The share of the gap that is closed by knowing the single best."""
        return float(np.sum(self._baseline.loss - self.scenario._single) / (self._gaps.sum() or 1))

    def _share_of(self, rival: np.ndarray) -> float | None:
        if not self.scenario.has_gap:
            return None
        return float(np.sum(rival - self._outcome.loss) / np.sum(rival - self.scenario._virtual))

    def _interval(self, rival: np.ndarray, alpha: float) -> tuple[float, float] | None:
        """Of what the method gains over a `rival`'s losses, as a share of the gap, by the Bayesian bootstrap.

        A sample often lacks the rare wrong pick that costs a timeout. So the worst and the best that a pick could have
        done join it as half an instance each, as in Jeffreys' interval. Each instance also trains the picks for the
        others, which about doubles the variance: so the weights are chi-squared, not exponential.
        """
        if not self.scenario.has_gap:
            return None
        if not (gains := rival - self._outcome.loss).any():
            return 0.0, 0.0
        picked = pd.Index(self.scenario.algorithms).isin(self.choices.explode())
        loss = self.scenario._cases.loss
        poorest, least = loss[:, picked | ~picked.any()].max(axis=1), loss.min(axis=1)
        # A rival that was chosen for its luck lacks its own rare bad run, which may be as bad as any pick's.
        worst, best = rival - poorest, np.maximum(rival, poorest) - least
        extremes = [(worst.min(), self._gaps[worst.argmin()]), (best.max(), max(best.max(), self._gaps[best.argmax()]))]
        both, rng = np.column_stack([gains, self._gaps]), np.random.default_rng(self._seed)
        sums = rng.standard_gamma(0.5, (_RESAMPLES, 2)) @ extremes
        for part in np.array_split(sums, min(1 + _RESAMPLES * len(both) // _MOST_WEIGHTS, _RESAMPLES)):
            part += np.square(rng.standard_normal((len(part), len(both)))) @ both
        low, high = percentile_interval(sums[:, 0] / sums[:, 1], alpha)
        share = gains.sum() / self._gaps.sum()
        return float(min(low, share)), float(max(high, share))


def span(low: float, high: float) -> str:
    return f"{low:z.0%} to {high:z.0%}"


def printed(frame: pd.DataFrame, alpha: float) -> pd.DataFrame:
    shown = frame.iloc[:, :1].apply(rounded, args=(5,))
    if "solved" in frame:
        shown["solved"] = frame["solved"].round(1)
    if GAP in frame:
        shown[GAP] = frame[GAP].map("{:z.0%}".format)
        shown[interval_name(alpha)] = [
            span(low, high) if low < high else "" for low, high in frame[["low", "high"]].values
        ]
    return shown


def evaluate(
    scenario: Scenario | pd.DataFrame,
    method: str = "forest",
    *,
    presolver: bool | None = None,
    cores: int = 1,
    risk: float | None = None,
    folds: int | None = None,
    alpha: float = 0.05,
    rng: Seed = None,
) -> Evaluation:
    """Cross-validates a way to choose algorithms, on a scenario or a runs table with features.

    method: "forest", "regression", "clustering", "pairwise" or "survival"; or without features, "schedule" or "fixed".
    presolver: whether short runs may come before the features. By default only with "forest".
    cores: runs this many algorithms at once: the best predicted, or with "fixed" a set chosen greedily.
    risk: with "survival", minimises the expected (time / cutoff) ** risk in place of the penalised time.
    folds: the number of random folds of instances. By default the scenario's own, or else 10.
    """
    check_alpha(alpha)
    scenario = as_scenario(scenario)
    recipe, cases, rng = (
        Recipe.of(scenario, method, presolver, cores, risk),
        scenario._cases,
        np.random.default_rng(rng),
    )
    seed, labels = drawn_seed(rng), folds_of(scenario, folds, rng)
    parts = list(labels.groupby(labels, observed=True).indices.values())
    outcome, bold = (Outcome(*np.empty((2, len(cases)))) for _ in range(2))
    chosen, bold_chosen = np.empty((2, len(cases), recipe.cores), dtype=int)
    plain = 0
    for rows in parts:
        plan = recipe.fit(cases.take(np.delete(np.arange(len(cases)), rows)), int(rng.integers(2**31)))
        test = cases.take(rows)
        chosen[rows], outcome.loss[rows], outcome.solved[rows] = tested = _tested(plan, test)
        plain += plan.declined is not None
        bold_chosen[rows], bold.loss[rows], bold.solved[rows] = (
            _tested(plan.declined, test) if plan.declined else tested
        )
    notes = cost_caveats(scenario) if recipe.method in LEARNERS and plain < len(parts) else []
    if plain:
        notes.append(f"In {plain} of {len(parts)} folds the features showed no clear gain, so {method!r} used none.")
    if recipe.cores > 1:
        notes.append(f"The method has {recipe.cores} cores, and the single and virtual best have one.")
    choices = named(scenario, chosen, scenario.instances)
    found = Evaluation(
        recipe.method, scenario, alpha, choices, labels, outcome, baseline_of(cases, labels), seed, tuple(notes)
    )
    if not plain:
        return found
    return replace(found, _bold=replace(found, choices=named(scenario, bold_chosen, scenario.instances), _outcome=bold))


def _tested(plan: Plan, cases: Cases) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    outcome = plan.run(cases, chosen := plan.choose(cases.features))
    return chosen, outcome.loss, outcome.solved


def cost_caveats(scenario: Scenario) -> list[str]:
    if scenario.cutoff is None:
        return []
    if not (cost := scenario._cases.feature_cost.mean()):
        return ["No time is stated for the features, so they count as free."]
    return [f"Features take {rough(cost)} on average, which selectors pay and the single and virtual best do not."]


def baseline_of(cases: Cases, folds: pd.Series) -> Outcome:
    """Each fold runs the single best of the others."""
    chosen = np.empty(len(cases), dtype=int)
    for rows in folds.groupby(folds, observed=True).indices.values():
        chosen[rows] = np.delete(cases.loss, rows, axis=0).mean(axis=0).argmin()
    return cases.at_once(chosen[:, None], pays=False)


def folds_of(scenario: Scenario, amount: int | None, rng: np.random.Generator) -> pd.Series:
    size, own = len(scenario._cases), scenario.folds
    if amount is None and own is not None:
        if own.isna().any():
            raise InputError(f"No fold is given for {listing(own.index[own.isna()], most=3)}. Draw new ones: folds=10.")
        if own.nunique() < 2:
            raise InputError("All instances are in one fold, which leaves none to learn from. Draw new ones: folds=10.")
        return own.copy()
    if amount is not None and whole("folds", amount, 2) > size:
        raise InputError(f"folds= is {amount:,}, but there are only {size:,} instances.")
    return pd.Series(rng.permutation(size) % (amount or _FOLDS) + 1, scenario.instances, name="fold")
