"""Random experiments whose truth is known: how estimates scatter, and how often tests reject.

A difference between two algorithms on one instance is normal with a standard deviation of 1.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import integrate, stats

from expkit._core.result import NarratedResult
from expkit._core.text import count

_TAIL = 0.025
# The regression tests whether run time is quadratic, on sizes from the first of these to the second.
TESTED_EXPONENT = 2
_SIZES = (100, 1000)
# The run times of all imaginary algorithms have this mean, so only their shape differs.
MEAN = 10
_LOG_SD = 1.25
REPEATS = 5000
MOST_INSTANCES = 100
MOST_TESTS = 100
MOST_RUNS = 100
# How many standard errors a real difference measures, among multiple tests.
REAL_SHIFT = 3


@dataclass(frozen=True)
class Average:
    """A mean over the simulated experiments. That of a yes or no is a rate."""

    simulated: float
    standard_error: float  # Of the simulated value: how far another seed would move it.
    theory: float

    @classmethod
    def of(cls, values: np.ndarray, theory: float) -> "Average":
        return cls(float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))), float(theory))

    def as_rate(self) -> str:
        return f"{rate(self.simulated)} (theory: {rate(self.theory)})"


@dataclass(frozen=True, repr=False, eq=False)
class Outcome(NarratedResult):
    averages: Mapping[str, Average]
    # One row for each simulated experiment.
    experiments: pd.DataFrame
    # What the figure shows besides, such as a curve of the theory.
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)

    probability_columns = ("simulated", "standard_error", "theory")

    def to_frame(self) -> pd.DataFrame:
        rows = [asdict(average) for average in self.averages.values()]
        return pd.DataFrame(rows, index=pd.Index(list(self.averages), name="quantity"))


def central_limit(rng: np.random.Generator, *, runs: int, population: str) -> Outcome:
    means = POPULATIONS[population].draw(runs, rng).mean(axis=0)
    error = POPULATIONS[population].sd / np.sqrt(runs)
    margin = stats.norm.isf(_TAIL) * error
    is_low, is_high = means < MEAN - margin, means > MEAN + margin
    low, high = Average.of(is_low, _TAIL), Average.of(is_high, _TAIL)
    grid = MEAN + error * np.linspace(-4.5, 4.5, 121)
    return Outcome(
        summary=f"Simulated means of {count(runs, 'run')} have a standard deviation of {means.std(ddof=1):.2f} s "
        f"(theory: {error:.2f} s). The normal curve puts {rate(_TAIL)} in each tail; "
        f"{rate(low.simulated)} fell in the lower and {rate(high.simulated)} in the upper.",
        averages={
            "variance of the mean": Average.of((means - MEAN) ** 2, error**2),
            "lower tail": low,
            "upper tail": high,
        },
        experiments=pd.DataFrame({"mean": means, "in_tail": is_low | is_high}),
        curves=pd.DataFrame({"density": stats.norm.pdf(grid, MEAN, error)}, index=grid),
    )


def estimators(rng: np.random.Generator, *, runs: int, population: str) -> Outcome:
    times = POPULATIONS[population].draw(runs, rng)
    means, bests = times.mean(axis=0), times.min(axis=0)
    mean, best = Average.of(means, MEAN), Average.of(bests, POPULATIONS[population].expected_best(runs))
    return Outcome(
        summary=f"The mean of {count(runs, 'simulated run')} averages {mean.simulated:.2f} s "
        f"(theory: {mean.theory:.2f} s), and the best of them {best.simulated:.2f} s (theory: {best.theory:.2f} s).",
        averages={"mean": mean, "best": best},
        experiments=pd.DataFrame({"mean": means, "best": bests}),
    )


def intervals(rng: np.random.Generator, *, runs: int, confidence: float, population: str) -> Outcome:
    times = POPULATIONS[population].draw(runs, rng)
    means, margins = times.mean(axis=0), critical_t(1 - confidence / 100, runs - 1) * standard_errors(times)
    covers = np.abs(means - MEAN) <= margins
    coverage = Average.of(covers, confidence / 100)
    return Outcome(
        summary=f"Of the simulated intervals from {runs} runs, {rate(coverage.simulated)} hold the true mean "
        f"(theory for normal runs: {confidence:g}%); {rate((means + margins < MEAN).mean())} lie below it and "
        f"{rate((means - margins > MEAN).mean())} above.",
        averages={"coverage": coverage},
        experiments=pd.DataFrame({"mean": means, "low": means - margins, "high": means + margins, "covers": covers}),
    )


def regression(rng: np.random.Generator, *, sizes: int, exponent: float, noise: float, alpha: float) -> Outcome:
    """One run at each size, whose log time is linear in log size but for normal noise."""
    size = np.geomspace(*_SIZES, sizes)
    x = np.log(size / _SIZES[0])
    y = exponent * x[:, None] + noise * rng.standard_normal((sizes, REPEATS))
    centred = x - x.mean()
    spread = centred @ centred
    slopes = centred @ y / spread
    intercepts = y.mean(axis=0) - slopes * x.mean()
    df = sizes - 2  # The line takes two.
    errors = np.sqrt(((y - intercepts - np.outer(x, slopes)) ** 2).sum(axis=0) / df / spread)
    margins = critical_t(alpha, df) * errors
    rejects = np.abs(slopes - TESTED_EXPONENT) > margins
    true_error = noise / np.sqrt(spread)
    coverage = Average.of(np.abs(slopes - exponent) <= margins, 1 - alpha)
    rejected = Average.of(rejects, float(t_power((exponent - TESTED_EXPONENT) / true_error, df, alpha)))
    return Outcome(
        summary=f"In the simulated experiments, the slope's interval holds the true exponent {exponent:g} in "
        f"{coverage.as_rate()}, and its test rejects the exponent {TESTED_EXPONENT} in {rejected.as_rate()}.",
        averages={"slope": Average.of(slopes, exponent), "coverage": coverage, "rejected": rejected},
        experiments=pd.DataFrame(
            {"slope": slopes, "intercept": intercepts, "standard_error": errors, "rejects": rejects}
        ),
        curves=pd.DataFrame({"first": np.exp(y[:, 0]), "truth": np.exp(exponent * x)}, index=size),
    )


def standard_errors(samples: np.ndarray) -> np.ndarray:
    """Of the mean of each column."""
    return samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


def critical_t(alpha: float, df: ArrayLike) -> np.ndarray:
    return stats.t.isf(alpha / 2, df)


def t_power(shift: float | np.ndarray, df: ArrayLike, alpha: float) -> np.ndarray:
    """The chance to reject, where the truth lies `shift` true standard errors from the hypothesis."""
    critical = critical_t(alpha, df)
    # The lower tail is written as an upper one, since nct.cdf gives NaN far out.
    return np.minimum(stats.nct.sf(critical, df, shift) + stats.nct.sf(critical, df, -shift), 1)


@dataclass(frozen=True)
class Population:
    """A mixture of scipy distributions."""

    parts: tuple[Any, ...]
    weights: tuple[float, ...] = (1.0,)

    @property
    def sd(self) -> float:
        return math.sqrt(np.dot(self.weights, [part.var() + (part.mean() - MEAN) ** 2 for part in self.parts]))

    def density(self, times: np.ndarray) -> np.ndarray:
        return np.dot(self.weights, [part.pdf(times) for part in self.parts])

    def expected_best(self, runs: int) -> float:
        """The mean of the least of so many runs: the integral of the chance that all exceed a time."""
        times = np.geomspace(1e-6, 1e6, 5000)  # No population has mass to speak of below zero.
        slower = np.dot(self.weights, [part.sf(times) for part in self.parts])
        return float(integrate.trapezoid(slower**runs, times))

    def draw(self, runs: int, rng: np.random.Generator) -> np.ndarray:
        """A row for each run, a column for each experiment."""
        times = self.parts[0].rvs((runs, REPEATS), random_state=rng)
        for part, weight, so_far in zip(self.parts[1:], self.weights[1:], np.cumsum(self.weights)[1:], strict=True):
            is_replaced = rng.random(times.shape) < weight / so_far
            times[is_replaced] = part.rvs(is_replaced.sum(), random_state=rng)
        return times


POPULATIONS = {
    "normal": Population((stats.norm(MEAN, 2),)),
    "skewed": Population((stats.expon(scale=MEAN),)),
    "two peaks": Population((stats.norm(MEAN - 3, 1), stats.norm(MEAN + 12, 1)), (0.8, 0.2)),
    "long tail": Population((stats.lognorm(_LOG_SD, scale=MEAN * math.exp(-(_LOG_SD**2) / 2)),)),
}


def rate(share: float) -> str:
    if share >= 0.9995:
        return "over 99.9%"
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def sign_test(rng: np.random.Generator, *, win_chance: float, instances: int, alpha: float) -> Outcome:
    possible = np.arange(instances + 1)
    pvalues = np.minimum(2 * stats.binom.cdf(np.minimum(possible, instances - possible), instances, 0.5), 1)
    chances, rejecting = stats.binom.pmf(possible, instances, win_chance), pvalues <= alpha
    wins = (rng.random((instances, REPEATS)) < win_chance).sum(axis=0)
    rejected = Average.of(rejecting[wins], chances[rejecting].sum())
    if rejecting.any():
        losses = possible[~rejecting][0] - 1
        rule = f"It takes {instances - losses} wins of {instances}, for either side."
    else:
        rule = f"Even {instances} wins of {instances} give p = {pvalues[-1]:.3g}, which is above alpha."
    truth = "With evenly matched algorithms" if win_chance == 0.5 else f"With a win chance of {win_chance:g}"
    return Outcome(
        summary=f"{truth}, the share of simulated experiments in which the sign test rejects is "
        f"{rejected.as_rate()}. {rule}",
        averages={"rejected": rejected},
        experiments=pd.DataFrame({"wins": wins, "pvalue": pvalues[wins], "rejects": rejecting[wins]}),
        curves=pd.DataFrame({"chance": chances, "rejects": rejecting}, index=possible),
    )


def errors(rng: np.random.Generator, *, alpha: float, difference: float, instances: int) -> Outcome:
    noise = rng.standard_normal((2, instances, REPEATS))
    alike, apart = (each.mean(axis=0) / standard_errors(each) for each in (noise[0], noise[1] + difference))
    critical = float(critical_t(alpha, instances - 1))
    alarms, misses = np.abs(alike) > critical, np.abs(apart) <= critical
    first = Average.of(alarms, alpha)
    second = Average.of(misses, 1 - float(t_power(difference * np.sqrt(instances), instances - 1, alpha)))
    return Outcome(
        summary=f"In the simulated experiments, the t test raises a false alarm in {first.as_rate()} of those "
        f"without a difference, and misses a difference of {difference:g} in {second.as_rate()} of those with one.",
        averages={"false alarms": first, "misses": second},
        experiments=pd.DataFrame({"t_alike": alike, "false_alarm": alarms, "t_apart": apart, "miss": misses}),
    )


def power(rng: np.random.Generator, *, difference: float, instances: int, alpha: float) -> Outcome:
    """Each experiment is tested as its instances accumulate, which gives the whole curve at once."""
    noise = rng.standard_normal((MOST_INSTANCES, REPEATS))
    amounts = np.union1d(np.arange(5, MOST_INSTANCES + 1, 5), [3, instances])
    n = amounts[:, None]
    included = (np.arange(MOST_INSTANCES) < n).astype(float)
    sums, squares = included @ noise, included @ noise**2
    means = difference + sums / n
    rejects = means**2 > critical_t(alpha, n - 1) ** 2 * (squares - sums**2 / n) / (n * (n - 1))
    theory = t_power(difference * np.sqrt(n), n - 1, alpha)
    curves = pd.DataFrame({"simulated": rejects.mean(axis=1), "theory": theory[:, 0]}, index=amounts)
    row = np.searchsorted(amounts, instances)
    found = Average.of(rejects[row], theory[row, 0])
    return Outcome(
        summary=f"With {instances} instances and a true difference of {difference:g}, the share of simulated "
        f"experiments in which the t test rejects is {found.as_rate()}. Those report a difference of size "
        f"{np.abs(means[row, rejects[row]]).mean():.2f} on average.",
        averages={"rejected": found},
        experiments=pd.DataFrame({"difference": means[row], "rejects": rejects[row]}),
        curves=curves,
    )


def multiple_testing(rng: np.random.Generator, *, tests: int, real: int, alpha: float) -> Outcome:
    """Independent two-sided z tests: `real` of them have a difference to find, and `tests` more have none."""
    total = real + tests
    z = rng.standard_normal((total, REPEATS))
    z[:real] += REAL_SHIFT
    z = np.abs(z)
    # The limits that Holm's procedure sets the largest statistic, the second largest, and so on.
    limits = stats.norm.isf(alpha / 2 / np.arange(total, 0, -1))
    passed = np.logical_and.accumulate(np.sort(z, axis=0)[::-1] >= limits[:, None]).sum(axis=0)
    # Those that passed reach the limit at which it stopped, and the others do not.
    cuts = {"uncorrected": limits[-1], "Bonferroni": limits[0], "Holm": limits[np.minimum(passed, total - 1)]}
    # The level of a single test. Holm's depends on the others, so it has no simple formula.
    levels = {"uncorrected": alpha, "Bonferroni": alpha / total, "Holm": np.nan if real else alpha / total}
    averages, columns = {}, {}
    for name, cut in cuts.items():
        alarms = columns[f"false_alarms_{name.lower()}"] = (z[real:] >= cut).sum(axis=0)
        averages[f"any false alarm, {name}"] = Average.of(alarms > 0, 1 - (1 - levels[name]) ** tests)
        if real:
            limit = stats.norm.isf(levels[name] / 2)
            chance = stats.norm.sf(limit - REAL_SHIFT) + stats.norm.sf(limit + REAL_SHIFT)
            averages[f"found, {name}"] = Average.of((z[:real] >= cut).mean(axis=0), chance)
    plain, bonferroni, holm = (averages[f"any false alarm, {name}"] for name in cuts)
    amounts = np.arange(1, MOST_TESTS + 1)
    return Outcome(
        summary=f"With {count(tests, 'test')} of no difference, the share of simulated experiments with a false "
        f"alarm is {plain.as_rate()}. Bonferroni's correction makes it {bonferroni.as_rate()}, and Holm's "
        f"{rate(holm.simulated)} (theory: at most {rate(alpha)}).",
        averages=averages,
        experiments=pd.DataFrame(columns),
        curves=pd.DataFrame(
            {"uncorrected": 1 - (1 - alpha) ** amounts, "Bonferroni": 1 - (1 - alpha / (amounts + real)) ** amounts},
            index=amounts,
        ),
        caveats=("Where some differences are real, theory gives Holm's rates only a bound.",) if real else (),
    )


def severity(rng: np.random.Generator, *, claim: float, observed: float, instances: int) -> Outcome:
    """Experiments in which "the difference exceeds `claim`" is only just false."""
    means = claim + rng.standard_normal((instances, REPEATS)).mean(axis=0)
    error = 1 / np.sqrt(instances)
    passed = Average.of(means < observed, stats.norm.cdf(observed, claim, error))
    claims = np.linspace(-0.5, 1.5, 161)
    return Outcome(
        summary=f"With a true difference of just {claim:g}, the share of simulated experiments that show less than the "
        f"observed {observed:g} is {passed.as_rate()}. That is the severity of “the difference exceeds {claim:g}”.",
        averages={"severity": passed},
        experiments=pd.DataFrame({"difference": means, "shows_less": means < observed}),
        curves=pd.DataFrame({"severity": stats.norm.cdf(observed, claims, error)}, index=claims),
    )


def fixed_instances(
    rng: np.random.Generator, *, runs: int, interaction: float, instances: int, alpha: float
) -> Outcome:
    """Two algorithms that are equally good on the class. A run's noise has a standard deviation of 1."""
    cells = rng.standard_normal((2, instances, REPEATS)) * np.sqrt(interaction**2 + 1 / runs)
    differences, df = cells[0] - cells[1], 2 * instances * (runs - 1)
    error = np.sqrt(rng.chisquare(df, REPEATS) / df * 2 / (instances * runs))
    size = np.abs(differences.mean(axis=0))
    alarms = {
        "fixed": size > critical_t(alpha, df) * error,
        "random": size > critical_t(alpha, instances - 1) * standard_errors(differences),
    }
    amounts = np.arange(2, MOST_RUNS + 1)
    dfs = 2 * instances * (amounts - 1)
    chances = 2 * stats.t.sf(critical_t(alpha, dfs) / np.sqrt(1 + amounts * interaction**2), dfs)
    curves = pd.DataFrame({"fixed": chances, "random": alpha}, index=amounts)
    found = {name: Average.of(own, curves.at[runs, name]) for name, own in alarms.items()}
    return Outcome(
        summary=f"With {runs} runs on each of {instances} instances, taking the instances as fixed finds a "
        f"difference that is not there in {found['fixed'].as_rate()} of the simulated experiments. "
        f"Taking them as random does so in {found['random'].as_rate()}.",
        averages=found,
        experiments=pd.DataFrame(alarms),
        curves=curves,
    )
