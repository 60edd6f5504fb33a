"""What Cox's model and the accelerated failure time model share: a table of ratios, and its words."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.formatting import spans, worded
from expkit._core.result import Result
from expkit._core.text import count, interval_name, listing, number, p_value, rough
from expkit._stats.intervals import t_critical
from expkit._stats.multitest import adjust
from expkit.survival.crossings import crossing_caveat
from expkit.survival.regression.design_matrix import Design, Term
from expkit.survival.regression.sandwich import Clustered
from expkit.survival.runtimes import Runtimes

_FEW_INSTANCES, _SOLVED_PER_TERM = 10, 10


@dataclass(frozen=True, eq=False)
class Estimates:
    """For the standardised columns of a design."""

    coefficients: np.ndarray
    errors: np.ndarray
    # Whether the likelihood keeps rising as the coefficient grows.
    unbounded: np.ndarray
    clustered: Clustered | None


@dataclass(frozen=True, eq=False, repr=False)
class Ratios(Result):
    """A regression of runtimes. A numeric feature's ratio is for an increase by `per`, a power of ten that suits it."""

    log_likelihood: float
    alpha: float
    _design: Design
    _estimates: Estimates

    probability_columns = ("pvalue",)
    # What the ratio is of, and the sign of a coefficient that means slower.
    _quantity: ClassVar[str]
    _slower: ClassVar[int]

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()

    def display_frame(self) -> pd.DataFrame:
        table = self._table
        effects = [
            f"{term.name} + {number(per)}" if term.level is None else f"{term.name} vs {against}"
            for term, per, against in zip(self._terms, table["per"], table["against"], strict=True)
        ]
        columns = {
            "ratio": worded(table["ratio"], "∞", 3),
            interval_name(self.alpha): spans(table["low"], table["high"]),
        }
        return table.assign(**columns)[[*columns, "pvalue", "reading"]].set_axis(pd.Index(effects, name="effect"))

    @property
    def summary(self) -> str:
        table, scope = self._table, self._design.times.scope
        tested = np.flatnonzero(table["pvalue"].notna())
        if not len(tested):
            return f"No term has a finite effect on the {self._quantity} {scope}; the caveats say why."
        place = tested[table["pvalue"].to_numpy()[tested].argmin()]
        row, (subject, against) = table.iloc[place], self._words(self._terms[place], table["per"].iloc[place])
        opening = f"The clearest of {len(table)} effects {scope}:" if len(table) > 1 else f"In the runs {scope},"
        corrected, reading = float(adjust(table["pvalue"])[place]), row["reading"]
        test = p_value(row["pvalue"])
        if len(tested) > 1:  # The clearest of many is picked from the data.
            test += f", corrected {p_value(corrected)}"
            reading = reading if corrected < self.alpha else "no clear difference"
        return (
            f"{opening} {subject} multiplies the {self._quantity} by {rough(row['ratio'])}{against} "
            f"({interval_name(self.alpha)} {rough(row['low'])} to {rough(row['high'])}, "
            f"{test}), which means {reading}."
        )

    @cached_property
    def _crossing(self) -> str | None:
        return crossing_caveat(self._design)

    @property
    def caveats(self) -> tuple[str, ...]:
        times, found = self._design.times, self._estimates
        names = np.array([term.name for term in self._design.terms], dtype=object)
        lonely = names[found.clustered.lonely & ~found.unbounded] if found.clustered else []
        instances, solved = len(times.instances), int(times.solved.sum())
        notes = (
            (self._crossing, self._crossing or ""),
            (
                found.unbounded.any(),
                f"The coefficient of {listing(names[found.unbounded])} is infinite and has no interval: it separates "
                "earlier from later runs without overlap.",
            ),
            (
                found.clustered,
                f"Runs share instances, so intervals and p-values take the {instances:,} instances as the sample."
                + " So few instances say little about others; instance= gives the result for one."
                * (instances < _FEW_INSTANCES),
            ),
            (
                len(lonely),
                f"The effect of {listing(lonely)} rests on a single instance, so its interval takes the runs as "
                "independent and does not carry over to other instances.",
            ),
            (not times.is_even, "Instances count equally, however many runs they have."),
            (
                solved < _SOLVED_PER_TERM * len(names),
                f"With {count(solved, 'solved run')} for {count(len(names), 'term')}, the intervals are rough.",
            ),
            (len(names) > 1, "The table's intervals and p-values are for each term alone, without correction."),
        )
        return (*times.caveats, *(text for applies, text in notes if applies))

    @property
    def _terms(self) -> tuple[Term, ...]:
        return (*self._design.terms, *self._design.hopeless)

    @cached_property
    def _table(self) -> pd.DataFrame:
        design, found, extra = self._design, self._estimates, len(self._design.hopeless)

        def padded(values: np.ndarray) -> np.ndarray:
            return np.append(np.where(found.unbounded, np.nan, values), np.full(extra, np.nan))

        estimates = np.where(found.unbounded, np.copysign(np.inf, found.coefficients), found.coefficients)
        coefficient = np.append(estimates / design.scales, np.full(extra, self._slower * np.inf))
        error, degrees = padded(found.errors / design.scales), np.full(len(coefficient), np.inf)
        columns = {"coefficient": coefficient, "standard_error": error}
        if (groups := found.clustered) is not None:
            error = padded(np.where(groups.lonely, found.errors, groups.errors) / design.scales)
            columns["instance error"], degrees = error, padded(np.where(groups.lonely, np.inf, groups.degrees))
        steps = [
            10.0 ** round(math.log10(scale)) if term.level is None else 1.0
            for term, scale in zip(design.terms, design.scales, strict=True)
        ]
        per, reach = np.append(steps, np.ones(extra)), t_critical(self.alpha, degrees) * error
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp(per * np.array([coefficient, coefficient - reach, coefficient + reach]))
        pvalue = 2 * stats.t.sf(abs(coefficient) / np.maximum(error, 1e-12 * columns["standard_error"]), degrees)
        reading = np.where(coefficient * self._slower > 0, "slower", "faster").astype(object)
        reading[pvalue >= self.alpha] = "no clear difference"
        reading[np.isinf(coefficient)] += ", without bound"
        reading[len(design.terms) :] = "never solved"
        against = ["" if term.level is None else term.feature.levels[term.reference] for term in self._terms]
        columns |= {"per": per, "ratio": ratio, "low": low, "high": high, "pvalue": pvalue, "reading": reading}
        index = pd.Index([term.name for term in self._terms], name="term")
        return pd.DataFrame({"against": against, **columns}, index=index)

    @staticmethod
    def _words(term: Term, per: float) -> tuple[str, str]:
        if term.level is None:
            return f"an increase of {term.name} by {number(per)}", ""
        levels = term.feature.levels
        return f"{term.feature.name} {levels[term.level]}", f" against {levels[term.reference]}"


def in_clusters(times: Runtimes) -> bool:
    """Runs of different algorithms on one instance are alike too."""
    return 1 < len(times.instances) < len(times.time)


def unbounded(drift: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The terms for which another Newton step would still move some run's prediction."""
    return abs(drift) * np.ptp(x, axis=0) > 0.01
