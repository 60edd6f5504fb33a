"""How large a difference is: in the measure's units, in standard deviations, and as a chance to win."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from expkit._core.result import Result
from expkit._core.text import confidence, rough
from expkit._stats.arrays import batches, ratio
from expkit._stats.bootstrap import percentile_interval
from expkit._stats.intervals import wilson
from expkit.compare.costs import Blocks, Costs
from expkit.compare.hypothesis.anova_tukey import Differences
from expkit.compare.hypothesis.pairwise import Duels

# Longer samples are thinned to this many quantiles for the Hodges-Lehmann shift, which looks at all pairs of values.
_MOST_FOR_SHIFT = 2000
_MANY_INSTANCES = 30


@dataclass(frozen=True)
class Dominance:
    """Vargha and Delaney's A12 of each row's algorithm over each column's: P(it is smaller) + P(a tie) / 2."""

    share: np.ndarray
    variance: np.ndarray
    # The independent units behind it: instances, or the runs of the smaller sample.
    units: np.ndarray
    # Of Student's t, where the variance is too rough an estimate for the normal quantile.
    df: np.ndarray | float = np.inf

    def interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's, for as many trials as would give this variance. Unlike a bootstrap it has width at 0 and 1."""
        share = self.share
        trials = np.where(self.variance > 1e-20, ratio(share * (1 - share), self.variance), self.units)
        return wilson(share, np.maximum(trials, self.units), alpha, self.df)


def dominance(duels: Duels) -> Dominance:
    """Runs meet only on their own instance, and every instance has the same weight."""
    costs = duels.costs
    if len(costs.instances) > 1:
        met = np.maximum(costs.meetings, 1)
        df = np.where(duels.is_even & (met >= _MANY_INSTANCES), np.inf, np.maximum(met - 1, 1))
        return Dominance(*duels.a12, met, df)
    return Dominance(*duels.a12, np.minimum.outer(costs.sizes[0], costs.sizes[0]))


@dataclass(frozen=True, repr=False, eq=False)
class EffectSizes(Result):
    """Made by `effect_sizes` and `Comparison.effect_sizes`. Differences are the first less the second."""

    _table: pd.DataFrame
    _names: tuple[str, str]
    _context: str
    alpha: float

    @property
    def summary(self) -> str:
        a, b = self._names
        (mean, low, high), (share, least, most) = self._table.loc[["mean difference", "A12"]].to_numpy()
        return (
            f"The mean of {a} less that of {b} is {rough(mean)} ({confidence(self.alpha)} interval {rough(low)} to "
            f"{rough(high)}), and {a} wins with probability {share:.2f} ({least:.2f} to {most:.2f}; {self._context})."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        if np.isfinite(self._table.to_numpy()).all():
            return ()
        return ("Where an effect or a bound is infinite, the values are too few, or vary too little, to limit it.",)

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def effect_table(
    data: Costs | Blocks,
    mean: Differences,
    a12: np.ndarray,
    sign: float,
    alpha: float,
    resamples: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Of two algorithms, paired if they come as blocks. `a12` is its estimate and bounds."""
    limits = sign * mean.mean + np.r_[-mean.margin(alpha), mean.margin(alpha)]
    rows = {"mean difference": np.r_[sign * mean.mean, limits]}
    if isinstance(data, Blocks):
        samples = [sign * (data.cost[:, 0, 0] - data.cost[:, 1, 0])]
    else:
        samples = [sign * sample for sample in data.samples]
    rows["Hodges-Lehmann shift"] = _shift(samples, alpha)
    drawn = [
        _standardised([rng.choice(sample, (batch.stop - batch.start, len(sample))) for sample in samples])
        for batch in batches(resamples, sum(map(len, samples)))
    ]
    bounds = percentile_interval(np.concatenate(drawn), alpha, "nearest")
    # Percentiles are too narrow on few or skewed values, so they are stretched to hold the mean's interval.
    if 0 < (spread := _spread(samples)) < np.inf:
        bounds = np.array([min(bounds[0], limits[0] / spread), max(bounds[1], limits[1] / spread)])
    d, total = np.array([_standardised(samples), *bounds]), sum(map(len, samples))
    if len(samples) == 1:
        rows["paired d"] = d
    else:
        rows |= {"Cohen's d": d, "Hedges' g": d * (1 - 3 / (4 * total - 9)) if total > 3 else d}
    rows |= {"A12": a12, "Cliff's delta": 2 * a12 - 1}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "low", "high"]).rename_axis("effect") + 0.0


def _standardised(samples: list[np.ndarray]) -> np.ndarray:
    if len(samples) == 1:
        return ratio(samples[0].mean(axis=-1), _spread(samples))
    # Measured from one value, equal samples have exactly equal means.
    first, second = (sample - samples[0][..., :1] for sample in samples)
    return ratio(first.mean(axis=-1) - second.mean(axis=-1), _spread(samples))


def _spread(samples: list[np.ndarray]) -> np.ndarray:
    squares = sum((sample - sample[..., :1]).var(axis=-1) * sample.shape[-1] for sample in samples)
    return np.sqrt(squares / max(1, sum(sample.shape[-1] - 1 for sample in samples)))


def median_shift(pair: Costs, alpha: float) -> np.ndarray:
    """The median of the instances' own shifts, and the interval that inverts the sign test.

    It serves unequal runs, where differences of means are skewed and so are shifted even between like algorithms.
    """
    cells = [(a, b) for a, b in zip(pair.samples[::2], pair.samples[1::2], strict=True) if len(a) and len(b)]
    shifts = np.sort([pair.sign * _shift(list(cell), alpha)[0] for cell in cells]) + 0.0
    outside = np.count_nonzero(special.bdtr(np.arange(len(shifts)), len(shifts), 0.5) <= alpha / 2)
    bounds = (shifts[outside - 1], shifts[-outside]) if outside else (-np.inf, np.inf)
    return np.array([np.median(shifts), *bounds])


def _shift(samples: list[np.ndarray], alpha: float) -> np.ndarray:
    """The median of all differences or Walsh averages, and the interval that inverts the rank test."""
    n, m = len(samples[0]), len(samples[-1])
    middles = (np.arange(_MOST_FOR_SHIFT) + 0.5) / _MOST_FOR_SHIFT
    kept = [sample if len(sample) <= _MOST_FOR_SHIFT else np.quantile(sample, middles) for sample in samples]
    if len(samples) == 1:
        values = (np.add.outer(kept[0], kept[0]) / 2)[np.triu_indices(len(kept[0]))]
        total, variance = n * (n + 1) / 2, n * (n + 1) * (2 * n + 1) / 24
    else:
        values, total, variance = np.subtract.outer(*kept).ravel(), n * m, n * m * (n + m + 1) / 12
    outside = np.floor(total / 2 + 0.5 + special.ndtri(alpha / 2) * np.sqrt(variance))
    if outside < 1:
        return np.array([np.median(values), -np.inf, np.inf])
    values, place = np.sort(values), int((outside - 1) * len(values) / total)
    return np.array([np.median(values), values[place], values[-1 - place]])
