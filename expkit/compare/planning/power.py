"""Before the experiment: the power of a test, the sample size that it needs, and the split of a budget of runs."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize

from expkit._core.arguments import Seed, finite, whole
from expkit._core.errors import InputError
from expkit._core.result import Result, StoredResult
from expkit._core.text import count
from expkit._stats.pvalues import Alternative
from expkit.compare.planning import _text
from expkit.compare.planning.power_model import PlannedTest, PowerModel

_LARGEST_N = 2**24


@dataclass(frozen=True, repr=False, eq=False)
class Power(Result):
    """The chance that a test detects an effect. Made by `power` and `sample_size`."""

    # Runs of each algorithm; for a paired test, instances.
    n: int
    power: float
    model: PowerModel
    # These come from `sample_size`: the power asked for, the n from which it is never lost again,
    # and for t and F tests the real n that gives it exactly.
    wanted: float | None = None
    holds_from: int | None = None
    unrounded_n: float | None = None
    probability_columns = ("power", "alpha per test")

    @property
    def test(self) -> PlannedTest:
        return self.model.test

    @property
    def unit(self) -> str:
        """What n counts."""
        return "instances" if self.model.is_paired else "runs of each algorithm"

    def at(self, n: int) -> float:
        """The power of the same plan at another n."""
        return float(self.model.power(whole("n", n, self.model.least_n)))

    def curve(self) -> pd.Series:
        """Power by n, to twice this n. A simulated or very long curve skips some."""
        points = 25 if self.model.is_simulated else 400
        sizes = np.union1d(np.linspace(self.model.least_n, max(2 * self.n, 10), points).round().astype(int), [self.n])
        return pd.Series(self.model.power(sizes), index=pd.Index(sizes, name="n"), name="power")

    @property
    def summary(self) -> str:
        return _text.summary(self.model, self.n, self.power, self.wanted)

    @property
    def caveats(self) -> tuple[str, ...]:
        return tuple(_text.caveats(self.model, self.n, self.power, self.wanted, self.holds_from))

    def to_frame(self) -> pd.DataFrame:
        model = self.model
        shift = {"difference": model.difference, "sd": model.sd}
        effect = {"p_win": model.p_win} if model.difference is None else shift
        row = {"test": self.test, "n": self.n, "power": self.power, **effect, "alpha per test": model.level}
        return pd.DataFrame([row]).set_index("test")


def power(
    test: PlannedTest,
    *,
    n: int,
    difference: float | None = None,
    sd: float = 1.0,
    p_win: float | None = None,
    pilot: ArrayLike | None = None,
    algorithms: int = 2,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    simulations: int = 4000,
    rng: Seed = None,
) -> Power:
    """The chance that `test` detects the smallest `difference` that matters, with `n` runs or instances.

    The tests are "t", "f" and "mann-whitney", where n counts the runs of each algorithm and `sd` is their spread;
    and "paired t", "sign" and "signed rank", where n counts instances and `sd` is the spread of the differences.
    The sign test takes `p_win` instead, if that is known. The two rank tests are simulated, from normal values or
    from a `pilot` sample. With more than two `algorithms`, all pairs share alpha, except in the F test.
    """
    model = PowerModel(
        test,
        difference=difference,
        sd=sd,
        p_win=p_win,
        pilot=pilot,
        algorithms=algorithms,
        alpha=alpha,
        alternative=alternative,
        simulations=simulations,
        rng=rng,
    )
    n = whole("n", n, model.least_n)
    return Power(n, float(model.power(n)), model)


def sample_size(
    test: PlannedTest,
    *,
    power: float = 0.8,
    difference: float | None = None,
    sd: float = 1.0,
    p_win: float | None = None,
    pilot: ArrayLike | None = None,
    algorithms: int = 2,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    simulations: int = 4000,
    rng: Seed = None,
) -> Power:
    """The smallest n at which `test` has this `power`. The other options are those of the function `power`."""
    model = PowerModel(
        test,
        difference=difference,
        sd=sd,
        p_win=p_win,
        pilot=pilot,
        algorithms=algorithms,
        alpha=alpha,
        alternative=alternative,
        simulations=simulations,
        rng=rng,
    )
    if not alpha < finite("power", power) < 1:
        raise InputError(f"power= is a number between alpha ({alpha:g}) and 1, such as 0.8, not {power!r}.")
    if not model.is_detectable:
        given = f"p_win={p_win!r}" if difference is None else f"difference={difference!r}"
        raise InputError(
            f"No sample size detects {given} with alternative={model.alternative!r}. "
            "Give the smallest effect that matters, on the side that is tested."
        )
    n = holds_from = _crossing(lambda n: bool(model.power(n) >= power), model.least_n)
    unrounded = None
    if model.test == "sign":
        # One more win needed undoes about 2 / |p - 1/2| instances, so all crossings lie within this reach.
        reach = math.ceil(8 / abs(model.p_win - 0.5))
        sizes = np.arange(max(0, n - reach), n + reach)
        enough = model.power(sizes) >= power
        n, holds_from = int(sizes[enough][0]), int(sizes[~enough][-1]) + 1
    elif not model.is_simulated and n > model.least_n:
        unrounded = optimize.brentq(lambda n: model.power(n) - power, n - 1, n)
    return Power(n, float(model.power(n)), model, float(power), holds_from, unrounded)


def _crossing(is_enough: Callable[[int], bool], least: int) -> int:
    """An n that is enough, while the one before is not."""
    low = high = least
    while not is_enough(high):
        if high >= _LARGEST_N:
            raise InputError(f"Even n = {high:,} falls short of that power. Plan for a larger effect or less power.")
        low, high = high + 1, 2 * high
    return bisect_left(range(high), True, low, high, key=is_enough)


@dataclass(frozen=True, repr=False, eq=False)
class BudgetSplit(StoredResult):
    """Instances against repeated runs, for the mean over an instance class. Made by `split_budget`."""

    instances: int
    runs: int
    standard_error: float


def split_budget(budget: int, *, var_instance: float, var_run: float, instances: int | None = None) -> BudgetSplit:
    """How to spend a `budget` of runs of one algorithm, if at most so many `instances` are at hand.

    With r runs on each of b instances, the variance of the mean is var_instance / b + var_run / (b r).
    """
    budget = whole("budget", budget)
    most = budget if instances is None else min(budget, whole("instances", instances))
    # The splits to which no run and no instance can be added. In each, b or r is at most the root of the budget.
    small = np.arange(1, math.isqrt(budget) + 1)
    used = np.unique(np.minimum(most, np.concatenate([small, budget // small])))[::-1]
    repeats = budget // used
    errors = np.sqrt(finite("var_instance", var_instance, 0) / used + finite("var_run", var_run, 0) / (used * repeats))
    table = pd.DataFrame({"instances": used, "standard_error": errors}, index=pd.Index(repeats, name="runs"))
    best = int(np.argmin(errors))
    b, r = int(used[best]), int(repeats[best])
    summary = (
        f"The mean is most precise with {count(r, 'run')} on each of {count(b, 'instance')}: "
        f"its standard error is {errors[best]:.3g}."
    )
    confounded = "With one run on each instance, the variance of runs cannot be told from that of instances."
    return BudgetSplit(b, r, float(errors[best]), table=table, summary=summary, caveats=() if r > 1 else (confounded,))
