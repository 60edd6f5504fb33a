"""Before the experiment: the power of a test, and the runs that it needs."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, stats

from expkit._core.arguments import Seed, check_alpha, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, number, percent

_NAMES = {
    "t": "t test",
    "paired t": "paired t test",
    "f": "F test",
    "sign": "sign test",
    "signed rank": "signed-rank test",
    "mann-whitney": "Mann-Whitney test",
}
_PAIRED = ("paired t", "sign", "signed rank")
_SIMULATED = ("signed rank", "mann-whitney")
_LARGEST_N = 2**24
_LARGEST_SIMULATED = 200
_LARGEST_EXACT = 49


@dataclass(frozen=True, eq=False)
class _Plan:
    """A test and the truth that it should detect: all that power depends on, but n."""

    test: str
    difference: float | None
    sd: float
    p_win: float
    pilot: np.ndarray | None
    algorithms: int
    alpha: float
    alternative: str
    simulations: int
    rng: Seed
    _simulated: dict[int, float] = field(default_factory=dict)

    @property
    def comparisons(self) -> int:
        return 1 if self.test == "f" else math.comb(self.algorithms, 2)

    @property
    def level(self) -> float:
        return self.alpha / self.comparisons

    @property
    def sides(self) -> tuple[int, ...]:
        return {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}[self.alternative]

    @property
    def effect(self) -> float:
        return self.p_win - 0.5 if self.difference is None else self.difference / self.sd

    @property
    def is_detectable(self) -> bool:
        return any(side * self.effect > 0 for side in self.sides)

    @property
    def least_n(self) -> int:
        return 2 if self.test in ("t", "paired t", "f") else 1

    def power(self, n: ArrayLike) -> np.ndarray:
        n = np.asarray(n, dtype=float)
        tail = self.level / len(self.sides)
        if self.test in _SIMULATED:
            return np.vectorize(self._simulate, otypes=[float])(n.astype(int))
        if self.test == "sign":
            too_few = stats.binom.isf(tail, n, 0.5)
            return np.sum([stats.binom.sf(too_few, n, 0.5 + side * (self.p_win - 0.5)) for side in self.sides], axis=0)
        if self.test == "f":
            # Of all means with this range, the hardest to detect has the others midway between the extremes.
            df = (self.algorithms - 1, self.algorithms * (n - 1))
            if self.effect == 0:  # SciPy's noncentral F is wrong at a noncentrality of 0.
                return np.full(n.shape, self.level)
            return stats.ncf.sf(stats.f.isf(self.level, *df), *df, np.minimum(n * self.effect**2 / 2, 1e9))
        groups = 1 if self.test == "paired t" else 2
        dof, shift = groups * (n - 1), np.clip(self.effect * np.sqrt(n / groups), -3e4, 3e4)
        critical = stats.t.isf(tail, dof)
        return np.minimum(1, np.sum([stats.nct.sf(critical, dof, side * shift) for side in self.sides], axis=0))

    def _simulate(self, n: int) -> float:
        if n not in self._simulated:
            if n <= _LARGEST_SIMULATED:
                rejected = self._pvalues(n, self.alternative) <= self.level
            else:
                # A large sample's z score keeps its spread, and its mean grows as the root of n.
                z = self._scores + self._scores.mean() * (math.sqrt(n / _LARGEST_SIMULATED) - 1)
                critical = stats.norm.isf(self.level / len(self.sides))
                rejected = np.any([side * z >= critical for side in self.sides], axis=0)
            self._simulated[n] = float(rejected.mean())
        return self._simulated[n]

    @cached_property
    def _scores(self) -> np.ndarray:
        # The tail on the side of the effect keeps its precision.
        pvalues = self._pvalues(_LARGEST_SIMULATED, "greater" if self.effect >= 0 else "less")
        return math.copysign(1, self.effect) * stats.norm.isf(np.clip(pvalues, 1e-300, 1 - 1e-16))

    def _pvalues(self, n: int, alternative: str) -> np.ndarray:
        first, second = self._noise[..., :n]
        is_tied = self.pilot is not None and len(np.unique(self.pilot)) < len(self.pilot)
        method = "exact" if n <= _LARGEST_EXACT and not is_tied else "asymptotic"
        options = {"alternative": alternative, "method": method, "axis": 1}
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.test == "signed rank":
                result = stats.wilcoxon(first + self.difference, correction=True, **options)
            else:
                result = stats.mannwhitneyu(first + self.difference, second, **options)
        return np.nan_to_num(result.pvalue, nan=1.0)

    @cached_property
    def _noise(self) -> np.ndarray:
        """Two samples for each simulation. Every n takes its values from these, which makes power smooth in n."""
        rng = np.random.default_rng(self.rng)
        shape = (2, -(-self.simulations // 2), _LARGEST_SIMULATED)
        if self.pilot is None:
            noise = self.sd * rng.standard_normal(shape)
        else:
            # Drawing the values themselves would make ties, which the smallest shift then wins.
            places = (np.arange(len(self.pilot)) + 0.5) / len(self.pilot)
            noise = np.interp(rng.random(shape), places, self.pilot - np.median(self.pilot))
        # With each draw goes its mirror image, so that no chance drift is scaled up to large n.
        if self.test == "mann-whitney":
            return np.concatenate([noise, noise[::-1]], axis=1)
        noise *= rng.choice([-1, 1], shape)
        return np.concatenate([noise, -noise], axis=1)


@dataclass(frozen=True, repr=False, eq=False)
class Power(Result):
    """The chance that a test detects an effect. Made by `power` and `sample_size`."""

    # Runs of each algorithm; for a paired test, instances.
    n: int
    power: float
    _plan: _Plan
    # These come from `sample_size`: the power asked for, the n from which it is never lost again,
    # and for t and F tests the real n that gives it exactly.
    wanted: float | None = None
    holds_from: int | None = None
    unrounded_n: float | None = None
    probability_columns = ("power", "alpha per test")

    @property
    def test(self) -> str:
        return self._plan.test

    @property
    def _test_name(self) -> str:
        return _NAMES[self.test]

    @property
    def unit(self) -> str:
        """What n counts."""
        return "instances" if self.test in _PAIRED else "runs of each algorithm"

    def at(self, n: int) -> float:
        """The power of the same plan at another n."""
        return float(self._plan.power(whole("n", n, self._plan.least_n)))

    def curve(self) -> pd.Series:
        """Power by n, to twice this n. A simulated or very long curve skips some."""
        plan = self._plan
        points = 25 if self.test in _SIMULATED else 400
        sizes = np.union1d(np.linspace(plan.least_n, max(2 * self.n, 10), points).round().astype(int), [self.n])
        return pd.Series(plan.power(sizes), index=pd.Index(sizes, name="n"), name="power")

    @property
    def summary(self) -> str:
        plan = self._plan
        sides = "" if self.test == "f" else "two-sided " if len(plan.sides) == 2 else "one-sided "
        test = f"{sides}{self._test_name} at alpha = {plan.alpha:g}"
        if plan.difference is None:
            effect = f"a chance of winning of {plan.p_win:g}"
        else:
            among = f" between the best and the worst of {plan.algorithms} algorithms" if self.test == "f" else ""
            effect = f"a difference of {number(plan.difference)}{among} (sd {number(plan.sd)})"
        size = f"{self.n:,} {self.unit if self.n > 1 else self.unit.replace('s ', ' ').removesuffix('s')}"
        if self.wanted is None:
            return f"With {size}, the {test} detects {effect} with power {self.power:.3f}."
        return f"The {test} needs {size} to detect {effect} with power {self.wanted:g}; they give {self.power:.3f}."

    @property
    def caveats(self) -> tuple[str, ...]:
        plan, found = self._plan, []
        if plan.effect != 0 and not plan.is_detectable:
            found.append(f"The effect lies on the side that alternative={plan.alternative!r} does not test.")
        if plan.comparisons > 1:
            found.append(
                f"Each of the {plan.comparisons:,} pairs is planned at alpha = {plan.level:.3g} (Bonferroni), and the "
                "power is that of one pair. Holm's correction has at least as much."
            )
        if self.test == "sign":
            found += self._sign_caveats()
        elif self.test in _SIMULATED:
            found += self._simulation_caveats()
        elif self.test == "f":
            found.append("The other means are put midway between the best and the worst, where power is lowest.")
        if self.test in _PAIRED and plan.difference is not None:
            found.append("The sd is that of the differences between two algorithms, from instance to instance.")
        return tuple(found)

    def _sign_caveats(self) -> list[str]:
        found = ["Tied instances do not count towards n."]
        if self.holds_from is not None and self.wanted is not None and self.holds_from > self.n:
            later = np.arange(self.n, self.holds_from)
            lost = int(later[np.argmax(self._plan.power(later) < self.wanted)])
            found.append(
                f"The sign test's power does not rise steadily: it is {self.at(lost):.3f} at n = {lost:,}, and stays "
                f"at {self.wanted:g} or more from n = {self.holds_from:,}."
            )
        elif self.wanted is None and self.power == 0 and self._plan.is_detectable:
            found.append(f"With {count(self.n, 'instance')}, no number of wins is significant.")
        elif self.wanted is None and self._plan.is_detectable:
            found.append(
                f"The sign test's power does not rise steadily with n; at n = {self.n + 1:,} it is "
                f"{self.at(self.n + 1):.3f}."
            )
        if self._plan.difference is not None:
            found.append(f"With normal differences, the chance of winning is {self._plan.p_win:.3f}.")
        return found

    def _simulation_caveats(self) -> list[str]:
        plan = self._plan
        source = "normal values" if plan.pilot is None else f"values shaped like the {len(plan.pilot):,} of the pilot"
        found = [
            f"The power comes from {plan.simulations:,} simulations with {source}; its standard error is about "
            f"{max(math.sqrt(self.power * (1 - self.power) / plan.simulations), 1 / plan.simulations):.1g}."
        ]
        if self.n > _LARGEST_SIMULATED:
            found.append(f"It is extrapolated from samples of {_LARGEST_SIMULATED} by the normal approximation.")
        if plan.pilot is not None and (tied := pd.Series(plan.pilot).duplicated(keep=False).mean()) > 0.2:
            found.append(
                f"Of the pilot's values, {percent(tied)} are tied. A shift wins all such ties, so a difference "
                "smaller than the step between values gets too much power."
            )
        return found

    def to_frame(self) -> pd.DataFrame:
        plan = self._plan
        effect = {"p_win": plan.p_win} if plan.difference is None else {"difference": plan.difference, "sd": plan.sd}
        row = {"test": self.test, "n": self.n, "power": self.power, **effect, "alpha per test": plan.level}
        return pd.DataFrame([row]).set_index("test")


def power(
    test: str,
    *,
    n: int,
    difference: float | None = None,
    sd: float = 1.0,
    p_win: float | None = None,
    pilot: ArrayLike | None = None,
    algorithms: int = 2,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    simulations: int = 4000,
    rng: Seed = None,
) -> Power:
    """The chance that `test` detects the smallest `difference` that matters, with `n` runs or instances.

    The tests are "t", "f" and "mann-whitney", where n counts the runs of each algorithm and `sd` is their spread;
    and "paired t", "sign" and "signed rank", where n counts instances and `sd` is the spread of the differences.
    The sign test takes `p_win` instead, if that is known. The two rank tests are simulated, from normal values or
    from a `pilot` sample. With more than two `algorithms`, all pairs share alpha, except in the F test.
    """
    plan = _plan(test, difference, sd, p_win, pilot, algorithms, alpha, alternative, simulations, rng)
    n = whole("n", n, plan.least_n)
    return Power(n, float(plan.power(n)), plan)


def sample_size(
    test: str,
    *,
    power: float = 0.8,
    difference: float | None = None,
    sd: float = 1.0,
    p_win: float | None = None,
    pilot: ArrayLike | None = None,
    algorithms: int = 2,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    simulations: int = 4000,
    rng: Seed = None,
) -> Power:
    """The smallest n at which `test` has this `power`. The other options are those of the function `power`."""
    plan = _plan(test, difference, sd, p_win, pilot, algorithms, alpha, alternative, simulations, rng)
    if not alpha < finite("power", power) < 1:
        raise InputError(f"power= is a number between alpha ({alpha:g}) and 1, such as 0.8, not {power!r}.")
    if not plan.is_detectable:
        given = f"p_win={p_win!r}" if difference is None else f"difference={difference!r}"
        raise InputError(
            f"No sample size detects {given} with alternative={plan.alternative!r}. "
            "Give the smallest effect that matters, on the side that is tested."
        )
    n = holds_from = _crossing(lambda n: bool(plan.power(n) >= power), plan.least_n)
    unrounded = None
    if plan.test == "sign":
        # One more win needed undoes about 2 / |p - 1/2| instances, so all crossings lie within this reach.
        reach = math.ceil(8 / abs(plan.p_win - 0.5))
        sizes = np.arange(max(0, n - reach), n + reach)
        enough = plan.power(sizes) >= power
        n, holds_from = int(sizes[enough][0]), int(sizes[~enough][-1]) + 1
    elif plan.test not in _SIMULATED and n > plan.least_n:
        unrounded = optimize.brentq(lambda n: plan.power(n) - power, n - 1, n)
    return Power(n, float(plan.power(n)), plan, float(power), holds_from, unrounded)


def _crossing(is_enough: Callable[[int], bool], least: int) -> int:
    """An n that is enough, while the one before is not."""
    low = high = least
    while not is_enough(high):
        if high >= _LARGEST_N:
            raise InputError(f"Even n = {high:,} falls short of that power. Plan for a larger effect or less power.")
        low, high = high + 1, 2 * high
    return bisect_left(range(high), True, low, high, key=is_enough)


def _plan(
    test: str,
    difference: float | None,
    sd: float,
    p_win: float | None,
    pilot: ArrayLike | None,
    algorithms: int,
    alpha: float,
    alternative: str,
    simulations: int,
    rng: Seed,
) -> _Plan:
    test = one_of("test", test, list(_NAMES))
    alternative = one_of("alternative", alternative, ("two-sided", "greater", "less"))
    check_alpha(alpha)
    if test == "f" and alternative != "two-sided":
        raise InputError(f"The F test has no sides. Leave out alternative={alternative!r}.")
    if finite("sd", sd) <= 0:
        raise InputError(f"sd= is {sd!r}, but must be above 0. Take it from a pilot in which the values vary.")
    values = None
    if pilot is not None:
        if test not in _SIMULATED or sd != 1:
            raise InputError("pilot= stands in for sd=, in the tests 'signed rank' and 'mann-whitney'. Give only one.")
        values = _pilot(pilot)
        sd = float(values.std(ddof=1))
    if p_win is None:
        if difference is None:
            other = ", or p_win=, the chance of winning an instance" if test == "sign" else ""
            raise InputError(f"Give difference=, the smallest difference that matters{other}.")
        difference = finite("difference", difference)
        p_win = float(stats.norm.cdf(difference / sd))
    elif test != "sign" or difference is not None:
        raise InputError("p_win= stands in for difference=, in the test 'sign'. Give only one.")
    elif not 0 <= finite("p_win", p_win) <= 1:
        raise InputError(f"p_win= is a chance between 0 and 1, such as 0.7, not {p_win!r}.")
    algorithms, simulations = whole("algorithms", algorithms, 2), whole("simulations", simulations, 100)
    return _Plan(test, difference, float(sd), float(p_win), values, algorithms, alpha, alternative, simulations, rng)


def _pilot(pilot: ArrayLike) -> np.ndarray:
    advice = "Give one flat list of five or more finite numbers that are not all equal."
    try:
        values = np.asarray(pilot, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"pilot= does not hold numbers ({error}). {advice}") from None
    if values.ndim != 1 or len(values) < 5 or not np.isfinite(values).all() or np.ptp(values) == 0:
        raise InputError(f"pilot= is {np.array2string(values, threshold=8)}. {advice}")
    return np.sort(values)
