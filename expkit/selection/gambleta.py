"""GambleTA (Gagliolo and Schmidhuber): learning to share a core while solving a stream of instances."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, drawn_seed
from expkit._core.errors import InputError
from expkit.selection.bandit import Bandit
from expkit.selection.building import as_scenario
from expkit.selection.cases import Cases, Outcome
from expkit.selection.encoding import Encoder
from expkit.selection.evaluation import Evaluation, baseline_of, cost_caveats, folds_of
from expkit.selection.races import Race, curves_of, race
from expkit.selection.scenarios import Scenario
from expkit.survival.portfolios.allocators import Goal
from expkit.survival.portfolios.sharing import MemberCurves

MOST_INSTANCES, MOST_ALGORITHMS = 20_000, 100
_FEWEST_NEIGHBOURS, _MOST_RECENT = 10, 300


@dataclass(frozen=True, eq=False, repr=False)
class Gamble(Evaluation):
    """`choices` are the algorithms that succeeded, and missing where none did. Made by `gamble`."""

    # By instance, in the order of play: `allocator`, `time`, `cost`, the `single best` and `virtual best` cost, and
    # `allocations`, the number of rows of `shares`.
    history: pd.DataFrame
    # In the same order: the probability of each allocator.
    probabilities: pd.DataFrame
    _races: dict[str, Race]

    def shares(self, instance: str) -> pd.DataFrame:
        """A column for each algorithm, and a row for each time after the features from which new shares hold."""
        own = self._races.get(str(instance)) or self._races[tables.choose("instance", instance, list(self._races))]
        return pd.DataFrame(own.shares, pd.Index(own.begins, name="from"), list(self.scenario.algorithms))


class _Experience:
    """The races so far: all that the allocators know."""

    def __init__(self, cases: Cases) -> None:
        self._features = cases.features
        self._used, self._winners = np.empty(cases.loss.shape), np.empty(len(cases), dtype=int)
        self._x = np.empty((len(cases), 0), dtype=np.float32)
        # The instances raced and their features, filled from the end: the latest come first, and no race gathers them.
        self._rows, self._raced_x = np.empty(len(cases), dtype=int), self._x.copy()
        self._latest = len(cases)

    def add(self, row: int, result: Race) -> None:
        self._latest -= 1
        self._rows[self._latest], self._raced_x[self._latest] = row, self._x[row]
        self._used[row], self._winners[row] = result.used, result.winner
        rows = self._rows[self._latest :]
        if len(rows).bit_count() == 1:  # The features' scale is renewed whenever the races have doubled.
            self._x = np.ascontiguousarray(Encoder(self._features.iloc[rows])(self._features))
            self._raced_x = np.empty_like(self._x)
            self._raced_x[self._latest :] = self._x[rows]

    def curves(self, row: int) -> MemberCurves | None:
        """Beran's estimate from the nearest instances, or without features from the latest."""
        rows = self._rows[self._latest :]
        if self._x.size:
            distance = np.square(self._raced_x[self._latest :] - self._x[row]).sum(axis=1)
            last = min(max(_FEWEST_NEIGHBOURS, round(np.sqrt(len(rows)))), len(rows)) - 1
            rows = rows[distance <= np.partition(distance, last)[last]]
        rows = rows[:_MOST_RECENT]
        return curves_of(self._used[rows], self._winners[rows]) if len(rows) else None


def allocators(limit: float) -> dict[str, Goal | None]:
    quantiles = {f"{share:.0%} quantile": Goal("quantile", limit, share) for share in (0.5, 0.9)}
    return {"uniform": None, **quantiles, "mean": Goal("mean", limit), "contract": Goal("contract", limit, limit)}


def gamble(
    scenario: Scenario | pd.DataFrame, *, folds: int | None = None, alpha: float = 0.05, rng: Seed = None
) -> Gamble:
    """Plays the instances in random order, with nothing learned beforehand.

    For each, a bandit draws a time allocator, which shares one core among the algorithms until one succeeds. The time
    spent is the bandit's loss, and the race enters the survival curves by which the allocators set their shares.

    folds: as in `evaluate`. They serve only to choose the single best that it is judged against.
    """
    check_alpha(alpha)
    scenario = as_scenario(scenario)
    cases, rng = scenario._cases, np.random.default_rng(rng)
    size, members = cases.loss.shape
    if cases.cutoff is None:
        raise InputError(f"Sharing a core needs runtimes, but the measure is {scenario.measure!r}.")
    if size > MOST_INSTANCES or members > MOST_ALGORITHMS:
        raise InputError(
            f"At most {MOST_INSTANCES:,} instances and {MOST_ALGORITHMS} algorithms are played, not {size:,} and "
            f"{members:,}. Take a sample."
        )
    seed = drawn_seed(rng)
    # The copy gives the folds that `evaluate` draws from the same seed.
    baseline, order = baseline_of(cases, folds_of(scenario, folds, copy.deepcopy(rng))), rng.permutation(size)
    drawn = np.take_along_axis(cases.runs, rng.integers(cases.counts)[:, :, None], axis=2)[:, :, 0]
    # Without a limit, equal shares end by this time.
    longest = members * cases.runs.max(where=np.isfinite(cases.runs), initial=0) or 1.0
    horizon = float(np.where(np.isinf(cases.limits), longest, cases.limits).max())
    goals = allocators(horizon)
    bandit, experience, names = Bandit(len(goals), horizon), _Experience(cases), list(goals)
    spent, winners, solved = np.empty(size), np.full(size, -1), np.zeros(size, dtype=bool)
    races, arms, probabilities = {}, [], []
    for row in order:
        probabilities.append(bandit.probabilities)
        arm = int(rng.choice(len(goals), p=probabilities[-1]))
        left = cases.limits[row] - cases.feature_cost[row]
        if cases.presolved[row] or left < 0:
            result, solved[row] = Race(0.0, -1, np.zeros(members), [], []), left >= 0
        else:
            goal = allocators(min(left, horizon))[names[arm]]
            result = race(drawn[row], left, experience.curves(row) if goal else None, goal)
            winners[row], solved[row] = result.winner, result.winner >= 0
            bandit.update(arm, result.time)
            experience.add(row, result)
        spent[row] = min(cases.feature_cost[row] + result.time, cases.limits[row])
        races[scenario.instances[row]] = result
        arms.append(names[arm])
    loss, played = np.where(solved, spent, cases.forfeit), scenario.instances[order]
    columns = {"time": spent, "cost": loss, "single best": baseline.loss, "virtual best": scenario._virtual}
    history = pd.DataFrame({"allocator": arms} | {name: own[order] for name, own in columns.items()}, played)
    history["allocations"] = [len(own.begins) for own in races.values()]
    choices = pd.Series(np.array(scenario.algorithms)[winners], scenario.instances, name="algorithm")
    notes = (
        "The score includes all learning, and depends on the order of the instances.",
        "Losers of a race enter the curves as censored, which makes them look slower than they are.",
        *(cost_caveats(scenario) if len(cases.features.columns) else []),
    )
    evaluation = scenario, alpha, choices.where(winners >= 0), None, Outcome(loss, 1.0 * solved), baseline, seed, notes
    return Gamble("gamble", *evaluation, history, pd.DataFrame(probabilities, played, names), races)
