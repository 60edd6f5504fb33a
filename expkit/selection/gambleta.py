"""GambleTA (Gagliolo and Schmidhuber): a bandit learns to share a core while solving a stream of instances."""

import copy
import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, drawn_seed
from expkit._core.errors import InputError
from expkit.selection import _text
from expkit.selection.evaluation import Evaluation, baseline_of, folds_of
from expkit.selection.features import Encoder
from expkit.selection.performance import Expectation, PerformanceData
from expkit.selection.scenarios import Scenario, as_scenario
from expkit.survival.portfolios.sharing import AllocationGoal, MemberCurves
from expkit.survival.runtimes import Runtimes

MOST_INSTANCES, MOST_ALGORITHMS = 20_000, 100
_FEWEST_NEIGHBOURS, _MOST_RECENT = 10, 300
_MIXED = 3
# Quarters of the core for the leading algorithms, other than all for one.
_QUARTERS = {
    size: np.array([row for row in itertools.product(range(4), repeat=size) if sum(row) == 4]) / 4 for size in (2, 3)
}
_SLICES = 10


@dataclass(frozen=True, eq=False)
class SharedRace:
    """One instance's algorithms on one core, with shares that are chosen anew while none has succeeded."""

    time: float
    # -1 if none succeeded.
    winner: int
    # The time that each algorithm got.
    used: np.ndarray
    begins: list[float]
    shares: list[np.ndarray]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gamble(Evaluation):
    """`choices` are the algorithms that succeeded, and missing where none did. Made by `gamble`."""

    # By instance, in the order of play: `allocator`, `time`, `cost`, the `single best` and `virtual best` cost, and
    # `allocations`, the number of rows of `shares`.
    history: pd.DataFrame
    # In the same order: the probability of each allocator.
    probabilities: pd.DataFrame
    _races: dict[str, SharedRace]

    def shares(self, instance: str) -> pd.DataFrame:
        """A column for each algorithm, and a row for each time after the features from which new shares hold."""
        own = self._races.get(str(instance)) or self._races[tables.choose("instance", instance, list(self._races))]
        return pd.DataFrame(own.shares, pd.Index(own.begins, name="from"), list(self.scenario.algorithms))

    def raced_instances(self) -> list[str]:
        """Those that had a race: first those whose shares changed most often, and of these the latest."""
        allocations = self.history["allocations"].iloc[::-1]
        return allocations[allocations > 0].sort_values(ascending=False, kind="stable").index.tolist()


class Bandit:
    """Exponential weights, with AdaHedge's learning rate (de Rooij et al. 2014).

    Over M rounds with N arms and losses from 0 to `most`, the expected loss exceeds any one arm's by at most
    `most` + 2 sqrt(ln N * the sum of all arms' squared losses), which is below `most` (1 + 2 sqrt(M N ln N)).
    """

    def __init__(self, arms: int, most: float) -> None:
        self._losses = np.zeros(arms)
        # What the draws have lost against the mix of the arms. The rate falls as it grows.
        self._shortfall = most

    @property
    def probabilities(self) -> np.ndarray:
        return np.exp(self._log_probabilities())

    def update(self, arm: int, loss: float) -> None:
        logs = self._log_probabilities()
        estimate = np.where(np.arange(len(logs)) == arm, loss / np.exp(logs[arm]), 0)
        self._shortfall += max(loss + np.logaddexp.reduce(logs - self._rate * estimate) / self._rate, 0)
        self._losses += estimate

    @property
    def _rate(self) -> float:
        return np.log(len(self._losses)) / self._shortfall

    def _log_probabilities(self) -> np.ndarray:
        scores = -self._rate * self._losses
        return scores - np.logaddexp.reduce(scores)


class _Experience:
    """The races so far: all that the allocators know."""

    def __init__(self, data: PerformanceData) -> None:
        self._features = data.features
        self._used, self._winners = np.empty(data.loss.shape), np.empty(len(data), dtype=int)
        self._x = np.empty((len(data), 0), dtype=np.float32)
        # The instances raced and their features, filled from the end: the latest come first, and no race gathers them.
        self._rows, self._raced_x = np.empty(len(data), dtype=int), self._x.copy()
        self._latest = len(data)

    def add(self, row: int, result: SharedRace) -> None:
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


def _allocators(limit: float) -> dict[str, AllocationGoal | None]:
    quantiles = {f"{share:.0%} quantile": AllocationGoal("quantile", limit, share) for share in (0.5, 0.9)}
    return {
        "uniform": None,
        **quantiles,
        "mean": AllocationGoal("mean", limit),
        "contract": AllocationGoal("contract", limit, limit),
    }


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
    data = scenario.data
    size, members = data.loss.shape
    if not scenario.is_timed:
        raise InputError(f"Sharing a core needs runtimes, but the measure is {scenario.measure!r}.")
    if size > MOST_INSTANCES or members > MOST_ALGORITHMS:
        raise InputError(
            f"At most {MOST_INSTANCES:,} instances and {MOST_ALGORITHMS} algorithms are played, not {size:,} and "
            f"{members:,}. Take a sample."
        )
    rng = np.random.default_rng(rng)
    seed = drawn_seed(rng)
    # The copy gives the folds that `evaluate` draws from the same seed.
    baseline = baseline_of(data, folds_of(scenario, folds, copy.deepcopy(rng)))
    races, allocators, probabilities = _play(data, rng)
    order = list(races)
    played = scenario.instances[order]
    winners = np.array([races[row].winner for row in range(size)])
    spent = np.minimum(data.feature_cost + [races[row].time for row in range(size)], data.limits)
    solved = (winners >= 0) | (data.presolved & (data.feature_cost <= data.limits))
    loss = np.where(solved, spent, data.forfeit)
    columns = {"time": spent, "cost": loss, "single best": baseline.loss, "virtual best": data.virtual_best}
    history = pd.DataFrame({"allocator": allocators} | {name: own[order] for name, own in columns.items()}, played)
    history["allocations"] = [len(own.begins) for own in races.values()]
    choices = pd.Series(np.array(scenario.algorithms)[winners], scenario.instances, name="algorithm")
    return Gamble(
        method="gamble",
        scenario=scenario,
        alpha=alpha,
        choices=choices.where(winners >= 0),
        folds=None,
        expected=Expectation(loss, solved.astype(float)),
        baseline_expected=baseline,
        seed=seed,
        notes=tuple(_text.gamble_caveats(data)),
        history=history,
        probabilities=probabilities.set_axis(played),
        _races=dict(zip(played, races.values(), strict=True)),
    )


def _play(data: PerformanceData, rng: np.random.Generator) -> tuple[dict[int, SharedRace], list[str], pd.DataFrame]:
    """In the order of play: each row's race, the allocator drawn, and the probabilities of all allocators."""
    size, members = data.loss.shape
    order = rng.permutation(size)
    drawn = np.take_along_axis(data.runs, rng.integers(data.counts)[:, :, None], axis=2)[:, :, 0]
    # Without a limit, equal shares end by this time.
    longest = members * data.runs.max(where=np.isfinite(data.runs), initial=0) or 1.0
    horizon = float(np.where(np.isinf(data.limits), longest, data.limits).max())
    names = list(_allocators(horizon))
    bandit = Bandit(len(names), horizon)
    experience = _Experience(data)
    races, arms, probabilities = {}, [], []
    for row in order.tolist():
        probabilities.append(bandit.probabilities)
        arm = int(rng.choice(len(names), p=probabilities[-1]))
        arms.append(names[arm])
        left = data.limits[row] - data.feature_cost[row]
        if data.presolved[row] or left < 0:
            races[row] = SharedRace(0.0, -1, np.zeros(members), [], [])
            continue
        goal = _allocators(min(left, horizon))[names[arm]]
        races[row] = race(drawn[row], left, experience.curves(row) if goal else None, goal)
        bandit.update(arm, races[row].time)
        experience.add(row, races[row])
    return races, arms, pd.DataFrame(probabilities, columns=names)


def curves_of(used: np.ndarray, winners: np.ndarray) -> MemberCurves:
    """From earlier races, by algorithms. A loser is censored where it was stopped, and taken not to succeed later."""
    members = used.shape[1]
    order = np.argsort(used, axis=None, kind="stable")
    race, member = np.divmod(order, members)
    runs = member, np.zeros_like(member), used.ravel()[order], winners[race] == member, order
    curves = MemberCurves.of(Runtimes(("",) * members, ("",), *runs, np.inf, ()))
    return replace(curves, known=np.full(curves.known.shape, np.inf))


def race(times: np.ndarray, limit: float, curves: MemberCurves | None, goal: AllocationGoal | None) -> SharedRace:
    """Replay runs that take `times`. Shares are equal without a goal, and once the curves know of no more success."""
    members = len(times)
    used = np.zeros(members)
    begins: list[float] = []
    rows: list[np.ndarray] = []
    begin, unsolved = 0.0, 1.0
    while True:
        shares = np.full(members, 1 / members)
        duration = limit - begin
        if curves is not None and goal is not None and len(curves.times) and begin < goal.limit:
            shares = _best_shares(curves, goal.remaining(begin, unsolved))
            # Slices double, since runtimes spread over orders of magnitude.
            duration = min(duration, max(begin, curves.times.min(), goal.limit / 2**_SLICES))
        else:
            curves = None
        if not rows or not np.array_equal(shares, rows[-1]):
            begins.append(begin)
            rows.append(shares)
        due = np.divide(times - used, shares, out=np.full(members, np.inf), where=shares > 0)
        if due.min() <= duration:
            return SharedRace(begin + due.min(), int(due.argmin()), used + shares * due.min(), begins, rows)
        used = used + shares * duration
        if duration >= limit - begin:
            return SharedRace(limit, -1, used, begins, rows)
        begin += duration
        curves, unsolved = _after(curves, shares, duration, unsolved) if curves else (None, unsolved)


def _after(
    curves: MemberCurves, shares: np.ndarray, duration: float, unsolved: float
) -> tuple[MemberCurves | None, float]:
    # A curve from a few runs may have promised a success that did not come. The others still hold.
    curves = replace(curves, factors=np.maximum(curves.factors, 1e-3))
    rest = curves.run(shares, duration).rest
    return (curves.after(shares, duration), unsolved * rest) if unsolved * rest > 1e-300 else (None, unsolved)


def _best_shares(curves: MemberCurves, goal: AllocationGoal) -> np.ndarray:
    """Of each algorithm alone and mixtures of the leading ones: a full search would take too long for every slice."""
    corners = np.eye(curves.members)[np.diff(curves.starts) > 0]
    leading = np.array(sorted(corners, key=lambda shares: goal.loss(curves, shares))[:_MIXED])
    mixtures = _QUARTERS[len(leading)] @ leading if len(leading) > 1 else []
    return min([leading[0], *mixtures], key=lambda shares: goal.loss(curves, shares))
