"""Power as a function of n: noncentral t and F, the binomial for the sign test, and simulation for rank tests.

`statsmodels.stats.power` gives NaN for some two-sided t tests whose power is near 1, such as 400 pairs that differ by
half an sd. Curves and the search for n pass through there, so this calls SciPy's distributions itself.
"""

import math
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from expkit._core.arguments import Seed, check_alpha, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._stats.pvalues import Alternative
from expkit._stats.ranks import EXACT_BELOW

PlannedTest = Literal["t", "paired t", "f", "sign", "signed rank", "mann-whitney"]
_NAMES: dict[PlannedTest, str] = {
    "t": "t test",
    "paired t": "paired t test",
    "f": "F test",
    "sign": "sign test",
    "signed rank": "signed-rank test",
    "mann-whitney": "Mann-Whitney test",
}
_SIDES: dict[Alternative, tuple[int, ...]] = {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}
LARGEST_SIMULATED = 200


class PowerModel:
    """A test and the truth that it should detect: all that power depends on, but n."""

    def __init__(
        self,
        test: PlannedTest,
        *,
        difference: float | None,
        sd: float,
        p_win: float | None,
        pilot: ArrayLike | None,
        algorithms: int,
        alpha: float,
        alternative: Alternative,
        simulations: int,
        rng: Seed,
    ) -> None:
        self.test = one_of("test", test, list(_NAMES))
        self.test_name = _NAMES[self.test]
        self.is_paired = self.test in ("paired t", "sign", "signed rank")
        self.is_simulated = self.test in ("signed rank", "mann-whitney")
        self.least_n = 2 if self.test in ("t", "paired t", "f") else 1

        self.alternative = one_of("alternative", alternative, list(_SIDES))
        self.sides = _SIDES[self.alternative]
        check_alpha(alpha)
        self.alpha = alpha
        if self.test == "f" and self.alternative != "two-sided":
            raise InputError(f"The F test has no sides. Leave out alternative={self.alternative!r}.")

        if finite("sd", sd) <= 0:
            raise InputError(f"sd= is {sd!r}, but must be above 0. Take it from a pilot in which the values vary.")
        if pilot is not None and (not self.is_simulated or sd != 1):
            raise InputError("pilot= stands in for sd=, in the tests 'signed rank' and 'mann-whitney'. Give only one.")
        self.pilot = None if pilot is None else _pilot(pilot)
        self.sd = float(sd if self.pilot is None else self.pilot.std(ddof=1))
        self.difference, self.p_win = _difference_and_p_win(self.test, difference, p_win, self.sd)
        self.effect = self.p_win - 0.5 if self.difference is None else self.difference / self.sd
        self.is_detectable = any(side * self.effect > 0 for side in self.sides)

        self.algorithms = whole("algorithms", algorithms, 2)
        self.comparisons = 1 if self.test == "f" else math.comb(self.algorithms, 2)
        self.level = alpha / self.comparisons
        self.simulations = whole("simulations", simulations, 100)
        self._rng = rng
        self._simulated: dict[int, float] = {}

    def power(self, n: ArrayLike) -> np.ndarray:
        n = np.asarray(n, dtype=float)
        tail = self.level / len(self.sides)
        if self.is_simulated:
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
        dof = groups * (n - 1)
        shift = np.clip(self.effect * np.sqrt(n / groups), -3e4, 3e4)
        critical = stats.t.isf(tail, dof)
        return np.minimum(1, np.sum([stats.nct.sf(critical, dof, side * shift) for side in self.sides], axis=0))

    def _simulate(self, n: int) -> float:
        if n not in self._simulated:
            if n <= LARGEST_SIMULATED:
                rejected = self._pvalues(n, self.alternative) <= self.level
            else:
                # A large sample's z score keeps its spread, and its mean grows as the root of n.
                z = self._scores + self._scores.mean() * (math.sqrt(n / LARGEST_SIMULATED) - 1)
                critical = stats.norm.isf(self.level / len(self.sides))
                rejected = np.any([side * z >= critical for side in self.sides], axis=0)
            self._simulated[n] = float(rejected.mean())
        return self._simulated[n]

    @cached_property
    def _scores(self) -> np.ndarray:
        # The tail on the side of the effect keeps its precision.
        pvalues = self._pvalues(LARGEST_SIMULATED, "greater" if self.effect >= 0 else "less")
        return math.copysign(1, self.effect) * stats.norm.isf(np.clip(pvalues, 1e-300, 1 - 1e-16))

    def _pvalues(self, n: int, alternative: Alternative) -> np.ndarray:
        first, second = self._noise[..., :n]
        is_tied = self.pilot is not None and len(np.unique(self.pilot)) < len(self.pilot)
        method = "exact" if n < EXACT_BELOW and not is_tied else "asymptotic"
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
        rng = np.random.default_rng(self._rng)
        shape = (2, -(-self.simulations // 2), LARGEST_SIMULATED)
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


def _difference_and_p_win(
    test: PlannedTest, difference: float | None, p_win: float | None, sd: float
) -> tuple[float | None, float]:
    """The user gives one of the two. The chance of winning follows from a difference, if that is normal."""
    if p_win is None:
        if difference is None:
            other = ", or p_win=, the chance of winning an instance" if test == "sign" else ""
            raise InputError(f"Give difference=, the smallest difference that matters{other}.")
        difference = finite("difference", difference)
        return difference, float(stats.norm.cdf(difference / sd))
    if test != "sign" or difference is not None:
        raise InputError("p_win= stands in for difference=, in the test 'sign'. Give only one.")
    if not 0 <= finite("p_win", p_win) <= 1:
        raise InputError(f"p_win= is a chance between 0 and 1, such as 0.7, not {p_win!r}.")
    return None, float(p_win)


def _pilot(pilot: ArrayLike) -> np.ndarray:
    advice = "Give one flat list of five or more finite numbers that are not all equal."
    try:
        values = np.asarray(pilot, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"pilot= does not hold numbers ({error}). {advice}") from None
    if values.ndim != 1 or len(values) < 5 or not np.isfinite(values).all() or np.ptp(values) == 0:
        raise InputError(f"pilot= is {np.array2string(values, threshold=8)}. {advice}")
    return np.sort(values)
