"""What Cox's model and the accelerated failure time model share: a table of ratios, and where one misleads."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.formatting import spans, worded
from expkit._core.result import Result
from expkit._core.text import interval_name, number
from expkit._stats.arrays import grouped_order
from expkit._stats.intervals import t_critical
from expkit.survival.regression import _text
from expkit.survival.regression.design_matrix import DesignMatrix, Feature
from expkit.survival.regression.likelihood import Coefficients
from expkit.survival.runtimes import Runtimes

# A lead counts from so many standard errors, and between curves from this share solved.
_CLEAR = 3
_VISIBLE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Ratios(Result):
    """A regression of runtimes. A numeric feature's ratio is for an increase by `per`, a power of ten that suits it."""

    log_likelihood: float
    alpha: float
    design: DesignMatrix
    estimates: Coefficients

    probability_columns = ("pvalue",)
    # What the ratio is of, and the sign of a coefficient that means slower.
    quantity: ClassVar[str]
    slower: ClassVar[int]

    def to_frame(self) -> pd.DataFrame:
        return _table(self.design, self.estimates, self.slower, self.alpha)

    def display_frame(self) -> pd.DataFrame:
        table = self.to_frame()
        effects = [
            f"{term.name} + {number(per)}" if term.level is None else f"{term.name} vs {against}"
            for term, per, against in zip(self.design.all_terms, table["per"], table["against"], strict=True)
        ]
        columns = {
            "ratio": worded(table["ratio"], "∞", 3),
            interval_name(self.alpha): spans(table["low"], table["high"]),
        }
        return table.assign(**columns)[[*columns, "pvalue", "reading"]].set_axis(pd.Index(effects, name="effect"))

    @property
    def summary(self) -> str:
        return _text.ratios_summary(self.design, self.to_frame(), self.quantity, self.alpha)

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*self.design.times.caveats, *_text.ratios_caveats(self.design, self.estimates))


def _table(design: DesignMatrix, found: Coefficients, slower: int, alpha: float) -> pd.DataFrame:
    extra = len(design.hopeless)

    def padded(values: np.ndarray) -> np.ndarray:
        return np.append(np.where(found.unbounded, np.nan, values), np.full(extra, np.nan))

    estimates = np.where(found.unbounded, np.copysign(np.inf, found.values), found.values)
    coefficient = np.append(estimates / design.scales, np.full(extra, slower * np.inf))
    error = padded(found.errors / design.scales)
    degrees = np.full(len(coefficient), np.inf)
    columns = {"coefficient": coefficient, "standard_error": error}
    if (groups := found.clustered) is not None:
        error = columns["instance error"] = padded(np.where(groups.lonely, found.errors, groups.errors) / design.scales)
        degrees = padded(np.where(groups.lonely, np.inf, groups.degrees))
    steps = [
        10.0 ** round(math.log10(scale)) if term.level is None else 1.0
        for term, scale in zip(design.terms, design.scales, strict=True)
    ]
    per = np.append(steps, np.ones(extra))
    reach = t_critical(alpha, degrees) * error
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp(per * np.array([coefficient, coefficient - reach, coefficient + reach]))
    pvalue = 2 * stats.t.sf(abs(coefficient) / np.maximum(error, 1e-12 * columns["standard_error"]), degrees)
    reading = np.where(coefficient * slower > 0, "slower", "faster").astype(object)
    reading[pvalue >= alpha] = "no clear difference"
    reading[np.isinf(coefficient)] += ", without bound"
    reading[len(design.terms) :] = "never solved"
    against = ["" if term.level is None else term.feature.levels[term.reference] for term in design.all_terms]
    columns |= {"per": per, "ratio": ratio, "low": low, "high": high, "pvalue": pvalue, "reading": reading}
    index = pd.Index([term.name for term in design.all_terms], name="term")
    return pd.DataFrame({"against": against, **columns}, index=index)


def in_clusters(times: Runtimes) -> bool:
    """Runs of different algorithms on one instance are alike too."""
    return 1 < len(times.instances) < len(times.time)


def noting_crossings(design: DesignMatrix) -> DesignMatrix:
    """With a caveat on the first algorithm whose order against the baseline turns with a feature, or else with time."""
    algorithm, *features = design.features
    names = algorithm.levels
    pairs = [(names[term.level or 0], names[term.reference]) for term in design.terms if term.feature is algorithm]
    by_feature = (_by_feature(design.times, feature, pairs) for feature in features if pairs)
    by_time = (_by_time(design.times, a, b) for a, b in pairs)
    text = next(filter(None, chain(by_feature, by_time)), None)
    return design if text is None else design.noting(text)


def _by_feature(times: Runtimes, feature: Feature, pairs: list[tuple[str, str]]) -> str | None:
    values = feature.values
    if feature.levels:
        parts = {level: values == place for place, level in enumerate(feature.levels)}
    else:
        low, high = np.quantile(values, [1 / 3, 2 / 3], method="nearest")
        upper = f"above {number(high)}" if low == high else f"at least {number(high)}"
        parts = {f"at most {number(low)}": values <= low, upper: (values >= high) & (values > low)}
    parts = {place: rows for place, rows in parts.items() if rows.any()}
    leads = np.array([_leads(times, rows) for rows in parts.values()])
    places = list(parts)
    for a, b in pairs:
        own = leads[:, times.algorithms.index(a), times.algorithms.index(b)]
        if own.max() > _CLEAR and own.min() < -_CLEAR:
            return (
                f"{a} is faster than {b} where {feature.name} is {places[own.argmax()]}, but slower where it is "
                f"{places[own.argmin()]}, so one ratio for both misleads. Fit these parts, or the algorithms, "
                "one at a time."
            )
    return None


def _leads(times: Runtimes, rows: np.ndarray) -> np.ndarray:
    """The signed log-rank statistic of each pair, within instances where they meet on those."""
    from expkit.survival._kernels import pair_sums

    stratum = times.instance[rows] if in_clusters(times) else np.zeros(np.count_nonzero(rows), dtype=np.intp)
    order, bounds = np.flatnonzero(rows)[grouped_order(stratum)], np.append(0, np.cumsum(np.bincount(stratum)))
    arrays = times.time[order], times.solved[order], times.algorithm[order]
    excess, variance = pair_sums(*arrays, bounds, len(times.algorithms), 0.0)
    return excess / np.sqrt(np.maximum(variance, 1e-12))


def _by_time(times: Runtimes, a: str, b: str) -> str | None:
    both = times.steps[a], times.steps[b]
    moments = times.time[np.linspace(0, len(times.time) - 1, 200).astype(int)]
    moments = moments[moments <= min(steps.known_until for steps in both)]
    variance = np.zeros(len(moments))
    for steps in both:
        place = np.searchsorted(steps.times, moments, side="right")
        variance += np.append(0, steps.survival**2 * steps.log_variance)[place]
    lead, least = both[1].survival_at(moments) - both[0].survival_at(moments), np.sqrt(variance) * _CLEAR
    least = np.maximum(least, _VISIBLE)
    if not ((lead > least).any() and (lead < -least).any()):
        return None
    return (
        f"The curves of {a} and {b} cross: {a} has solved more by {number(moments[lead.argmax()])}, but less by "
        f"{number(moments[lead.argmin()])}. One ratio for both misleads; look at the curves."
    )
