"""Random experiments on estimates: how they scatter, and how often their intervals hold."""

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.text import count
from expkit.views.simulations.outcome import REPEATS, Average, Outcome, rate
from expkit.views.simulations.populations import MEAN, POPULATIONS
from expkit.views.simulations.student import critical_t, standard_errors, t_power

_TAIL = 0.025
# The regression tests whether run time is quadratic, on sizes from the first of these to the second.
TESTED_EXPONENT = 2
_SIZES = (100, 1000)


def central_limit(rng: np.random.Generator, *, runs: int, population: str) -> Outcome:
    means = POPULATIONS[population].draw(runs, rng).mean(axis=0)
    error = POPULATIONS[population].sd / np.sqrt(runs)
    margin = stats.norm.isf(_TAIL) * error
    is_low, is_high = means < MEAN - margin, means > MEAN + margin
    low, high = Average.of(is_low, _TAIL), Average.of(is_high, _TAIL)
    grid = MEAN + error * np.linspace(-4.5, 4.5, 121)
    return Outcome(
        f"Simulated means of {count(runs, 'run')} have a standard deviation of {means.std(ddof=1):.2f} s "
        f"(theory: {error:.2f} s). The normal curve puts {rate(_TAIL)} in each tail; "
        f"{rate(low.simulated)} fell in the lower and {rate(high.simulated)} in the upper.",
        {"variance of the mean": Average.of((means - MEAN) ** 2, error**2), "lower tail": low, "upper tail": high},
        pd.DataFrame({"mean": means, "in_tail": is_low | is_high}),
        pd.DataFrame({"density": stats.norm.pdf(grid, MEAN, error)}, index=grid),
    )


def estimators(rng: np.random.Generator, *, runs: int, population: str) -> Outcome:
    times = POPULATIONS[population].draw(runs, rng)
    means, bests = times.mean(axis=0), times.min(axis=0)
    mean, best = Average.of(means, MEAN), Average.of(bests, POPULATIONS[population].expected_best(runs))
    return Outcome(
        f"The mean of {count(runs, 'simulated run')} averages {mean.simulated:.2f} s (theory: {mean.theory:.2f} s), "
        f"and the best of them {best.simulated:.2f} s (theory: {best.theory:.2f} s).",
        {"mean": mean, "best": best},
        pd.DataFrame({"mean": means, "best": bests}),
    )


def intervals(rng: np.random.Generator, *, runs: int, confidence: float, population: str) -> Outcome:
    times = POPULATIONS[population].draw(runs, rng)
    means, margins = times.mean(axis=0), critical_t(1 - confidence / 100, runs - 1) * standard_errors(times)
    covers = np.abs(means - MEAN) <= margins
    coverage = Average.of(covers, confidence / 100)
    return Outcome(
        f"Of the simulated intervals from {runs} runs, {rate(coverage.simulated)} hold the true mean "
        f"(theory for normal runs: {confidence:g}%); {rate((means + margins < MEAN).mean())} lie below it and "
        f"{rate((means - margins > MEAN).mean())} above.",
        {"coverage": coverage},
        pd.DataFrame({"mean": means, "low": means - margins, "high": means + margins, "covers": covers}),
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
        f"In the simulated experiments, the slope's interval holds the true exponent {exponent:g} in "
        f"{coverage.as_rate()}, and its test rejects the exponent {TESTED_EXPONENT} in {rejected.as_rate()}.",
        {"slope": Average.of(slopes, exponent), "coverage": coverage, "rejected": rejected},
        pd.DataFrame({"slope": slopes, "intercept": intercepts, "standard_error": errors, "rejects": rejects}),
        pd.DataFrame({"first": np.exp(y[:, 0]), "truth": np.exp(exponent * x)}, index=size),
    )
