"""Cross-validation of selectors: the gap closed with its Bayesian bootstrap interval."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, check_alpha, drawn_seed, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded
from expkit._core.result import Result
from expkit._core.text import interval_name, listing
from expkit._stats.bootstrap import percentile_interval
from expkit.selection import _text
from expkit.selection.performance import Expectation, PerformanceData
from expkit.selection.scenarios import Scenario, as_scenario
from expkit.selection.selectors import LEARNERS, Method, Policy, checked_options, fit_policy, named_picks

GAP, BASELINE = "gap closed", "single best in training"
_FOLDS, _RESAMPLES, _MOST_WEIGHTS = 10, 5000, 100_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    """A method's cost on each instance, from a fit without that instance. Made by `evaluate`."""

    method: str
    scenario: Scenario
    alpha: float
    # By instance: the algorithm picked, or a tuple of them for several cores.
    choices: pd.Series
    # By instance: the fold in which it was tested. None for a method that learns online.
    folds: pd.Series | None
    expected: Expectation
    # Of the single best of each fold's training instances.
    baseline_expected: Expectation
    # Of the bootstrap.
    seed: int
    # The caveats of the method itself.
    notes: tuple[str, ...]
    # Where some fold declined its model: the same, had every fold used it.
    with_models: "Evaluation | None" = None

    @property
    def single_best(self) -> float:
        """Chosen in hindsight, on all instances."""
        return self.scenario.single_best

    @property
    def baseline(self) -> float:
        """The score of the single best when it is chosen on the training folds, as the method is."""
        return self.scenario.sign * float(self.baseline_expected.loss.mean())

    @property
    def virtual_best(self) -> float:
        return self.scenario.virtual_best

    @property
    def costs(self) -> pd.Series:
        """By instance, with features and pre-solvers paid for."""
        return pd.Series(self.scenario.sign * self.expected.loss, self.scenario.instances, name=self.method)

    @property
    def score(self) -> float:
        """The mean of `costs`."""
        return float(self.costs.mean())

    @property
    def gap_closed(self) -> float | None:
        """1 at the virtual best, 0 at the `baseline`, and negative if worse. None if there is no gap."""
        return self._share_of(self.baseline_expected.loss)

    @property
    def hindsight_gap_closed(self) -> float | None:
        """With 0 at `single_best`, as ASlib reports it. Hindsight is luck that no method can have."""
        return self._share_of(self.scenario.data.single_best)

    @property
    def hindsight_share(self) -> float:
        """The share of the gap that is closed by knowing the single best."""
        return float(np.sum(self.baseline_expected.loss - self.scenario.data.single_best) / (self.gaps.sum() or 1))

    @cached_property
    def gaps(self) -> np.ndarray:
        """By instance, from the baseline to the virtual best."""
        return self.baseline_expected.loss - self.scenario.data.virtual_best

    @cached_property  # On demand, since the draws take longer than the quick methods do.
    def gap_interval(self) -> tuple[float, float] | None:
        """Of `gap_closed` on other instances of this kind. It reaches up to what a declined model might gain."""
        if not self.scenario.has_gap:
            return None
        low, high = gain_interval(self, self.baseline_expected.loss, self.alpha)
        if self.with_models:
            high = max(high, gain_interval(self.with_models, self.baseline_expected.loss, self.alpha)[1])
        return low, high

    def to_frame(self) -> pd.DataFrame:
        data = self.scenario.data
        low, high = self.gap_interval or (np.nan, np.nan)
        solvable = data.solved[np.arange(len(data)), data.loss.argmin(axis=1)]
        rows: dict[str, tuple[Any, ...]] = {
            "virtual best": (self.virtual_best, solvable, 1, 1, 1),
            self.method: (self.score, self.expected.solved, self.gap_closed, low, high),
            "single best": (self.single_best, data.solved[:, data.order[0]], *[self.hindsight_share] * 3),
        }
        if self.hindsight_share:
            rows[BASELINE] = (self.baseline, self.baseline_expected.solved, 0, 0, 0)
        frame = pd.DataFrame(
            [(score, solved.sum().round(9), *shares) for score, solved, *shares in rows.values()],
            pd.Index(list(rows), name="method"),
            [self.scenario.measure, "solved", GAP, "low", "high"],
        )
        frame = frame if self.scenario.has_gap else frame.drop(columns=[GAP, "low", "high"])
        return frame if self.scenario.is_timed else frame.drop(columns="solved")

    @property
    def summary(self) -> str:
        overview = self.scenario.overview
        if self.gap_closed is None or self.gap_interval is None:
            return _text.summary_without_gap(overview, self.method, self.score)
        if np.array_equal(self.expected.loss, self.baseline_expected.loss):
            verdict = _text.same_as_baseline(self.method, has_declined=self.with_models is not None)
        else:
            verdict = _text.gap_verdict(self.method, self.gap_closed, self.gap_interval, self.alpha)
        return _text.gap_summary(overview, verdict, self.score, self.baseline, folds_agree=not self.hindsight_share)

    @property
    def caveats(self) -> tuple[str, ...]:
        of_gap = _text.gap_caveats(self.scenario.overview, self.gaps, folds_agree=not self.hindsight_share)
        return (*self.notes, *self.scenario.caveats, *(of_gap if self.scenario.has_gap else ()))

    def display_frame(self) -> pd.DataFrame:
        return printed(self.to_frame(), self.alpha)

    def _share_of(self, rival: np.ndarray) -> float | None:
        if not self.scenario.has_gap:
            return None
        return float(np.sum(rival - self.expected.loss) / np.sum(rival - self.scenario.data.virtual_best))


def evaluate(
    scenario: Scenario | pd.DataFrame,
    method: Method = "forest",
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
    options = checked_options(scenario, method, presolver=presolver, cores=cores, risk=risk)
    data = scenario.data
    rng = np.random.default_rng(rng)
    seed = drawn_seed(rng)
    labels = folds_of(scenario, folds, rng)
    parts = list(labels.groupby(labels, observed=True).indices.values())
    tests, with_models = [], []
    declined = 0
    for rows in parts:
        policy = fit_policy(data.take(np.delete(np.arange(len(data)), rows)), options, rng)
        tests.append(_tested(policy, data.take(rows)))
        with_models.append(_tested(policy.declined, data.take(rows)) if policy.declined else tests[-1])
        declined += policy.declined is not None
    pays = scenario.is_timed and options.method in LEARNERS and declined < len(parts)
    notes = [_text.feature_time(data)] if pays else []
    notes += _text.method_caveats(method, options.cores, declined=declined, folds=len(parts))
    choices, expected = _joined(scenario, parts, tests)
    found = Evaluation(
        method=options.method,
        scenario=scenario,
        alpha=alpha,
        choices=choices,
        folds=labels,
        expected=expected,
        baseline_expected=baseline_of(data, labels),
        seed=seed,
        notes=tuple(notes),
    )
    if not declined:
        return found
    choices, expected = _joined(scenario, parts, with_models)
    return replace(found, with_models=replace(found, choices=choices, expected=expected))


def _tested(policy: Policy, data: PerformanceData) -> tuple[np.ndarray, ...]:
    expected = policy.run(data, chosen := policy.choose(data.features))
    return chosen, expected.loss, expected.solved


def _joined(
    scenario: Scenario, parts: list[np.ndarray], tests: list[tuple[np.ndarray, ...]]
) -> tuple[pd.Series, Expectation]:
    """The tests of all folds, in the order of the instances."""
    order = np.argsort(np.concatenate(parts))
    chosen, loss, solved = (np.concatenate(each)[order] for each in zip(*tests, strict=True))
    return named_picks(scenario, chosen, scenario.instances), Expectation(loss, solved)


def baseline_of(data: PerformanceData, folds: pd.Series) -> Expectation:
    """Each fold runs the single best of the others."""
    chosen = np.empty(len(data), dtype=int)
    for rows in folds.groupby(folds, observed=True).indices.values():
        chosen[rows] = np.delete(data.loss, rows, axis=0).mean(axis=0).argmin()
    return data.at_once(chosen[:, None], pays=False)


def folds_of(scenario: Scenario, amount: int | None, rng: np.random.Generator) -> pd.Series:
    size, own = len(scenario.data), scenario.folds
    if amount is None and own is not None:
        if own.isna().any():
            raise InputError(f"No fold is given for {listing(own.index[own.isna()], most=3)}. Draw new ones: folds=10.")
        if own.nunique() < 2:
            raise InputError("All instances are in one fold, which leaves none to learn from. Draw new ones: folds=10.")
        return own.copy()
    if amount is not None and whole("folds", amount, 2) > size:
        raise InputError(f"folds= is {amount:,}, but there are only {size:,} instances.")
    return pd.Series(rng.permutation(size) % (amount or _FOLDS) + 1, scenario.instances, name="fold")


def gain_interval(result: Evaluation, rival: np.ndarray, alpha: float) -> tuple[float, float]:
    """Of what the method gains over a `rival`'s losses, as a share of the gap, by the Bayesian bootstrap.

    A sample often lacks the rare wrong pick that costs a timeout. So the worst and the best that a pick could have
    done join it as half an instance each, as in Jeffreys' interval. Each instance also trains the picks for the
    others, which about doubles the variance: so the weights are chi-squared, not exponential.
    """
    if not (gains := rival - result.expected.loss).any():
        return 0.0, 0.0
    picked = pd.Index(result.scenario.algorithms).isin(result.choices.explode())
    poorest = result.scenario.data.loss[:, picked | ~picked.any()].max(axis=1)
    gaps = result.gaps
    # A rival that was chosen for its luck lacks its own rare bad run, which may be as bad as any pick's.
    worst, best = rival - poorest, np.maximum(rival, poorest) - result.scenario.data.virtual_best
    extremes = [(worst.min(), gaps[worst.argmin()]), (best.max(), max(best.max(), gaps[best.argmax()]))]
    both = np.column_stack([gains, gaps])
    rng = np.random.default_rng(result.seed)
    sums = rng.standard_gamma(0.5, (_RESAMPLES, 2)) @ extremes
    for part in np.array_split(sums, min(1 + _RESAMPLES * len(both) // _MOST_WEIGHTS, _RESAMPLES)):
        part += np.square(rng.standard_normal((len(part), len(both)))) @ both
    low, high = percentile_interval(sums[:, 0] / sums[:, 1], alpha)
    share = gains.sum() / gaps.sum()
    return float(min(low, share)), float(max(high, share))


def printed(frame: pd.DataFrame, alpha: float) -> pd.DataFrame:
    shown = frame.iloc[:, :1].apply(rounded, args=(5,))
    if "solved" in frame:
        shown["solved"] = frame["solved"].round(1)
    if GAP in frame:
        shown[GAP] = frame[GAP].map("{:z.0%}".format)
        shown[interval_name(alpha)] = [
            _text.span(low, high) if low < high else "" for low, high in frame[["low", "high"]].values
        ]
    return shown
