"""Kriging of a response in natural units, with its validation and its bootstrapped variance."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from expkit._core import tables
from expkit._core.arguments import Seed, finite, flag, one_of, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_spread
from expkit._core.result import Result
from expkit._core.text import listing, percent, rough
from expkit.doe import point_runs as grouping
from expkit.doe.designs.factors import Factors, FactorSpecs, coded, factors_of, natural
from expkit.doe.metamodels.kriging_core import KrigingCore
from expkit.doe.point_runs import PointRuns
from expkit.doe.rsm.optimize import clear_of_failures
from expkit.doe.settings import Points, as_table, setting_at, setting_text

_POWERS = {"gaussian": 2.0, "exponential": 1.0}
_SEARCHES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Kriging(Result):
    """A smooth surface through the mean response at each design point."""

    response: str
    factors: Factors
    maximize: bool
    _runs: PointRuns
    _core: KrigingCore
    _options: dict[str, Any]  # What a refit keeps fixed.

    @property
    def theta(self) -> pd.Series:
        """How fast the correlation decays along each factor, with its range scaled to 0 to 1."""
        return pd.Series(self._core.theta, pd.Index(list(self.factors), name="factor"), name="theta")

    @property
    def nugget(self) -> float:
        """The variance of the noise in a point's mean, as a share of the variance of the surface."""
        return self._core.nugget

    def predict(self, points: Points) -> pd.DataFrame:
        """`predicted` and its plug-in `standard_error`, which tends to be too small, for a table or a dict."""
        table = as_table(points)
        unit = self._unit(table)
        errors = np.sqrt(self._core.prediction_variance(unit))
        return pd.DataFrame({"predicted": self._core.predict(unit), "standard_error": errors}, table.index)

    def bootstrap_variance(self, points: Points, *, resamples: int = 100, rng: Seed = None) -> pd.Series:
        """The variance of the prediction when the replicates are resampled and θ is estimated anew."""
        if not self._runs.is_noisy:
            raise InputError(
                "The bootstrap needs replicates that differ, but no point has any. "
                "Run each point several times, or use the standard_error of predict()."
            )
        table, generator = as_table(points), np.random.default_rng(rng)
        unit, core = self._unit(table), self._core
        predictions = [
            KrigingCore(core.points, self._runs.resampled_means(generator), start=core, **self._options).predict(unit)
            for _ in range(whole("resamples", resamples, 2))
        ]
        return pd.Series(np.var(predictions, axis=0, ddof=1), table.index, name="variance")

    def cross_validation(self) -> pd.DataFrame:
        """Each point's `observed` mean, and its `predicted` value and `standard_error` from the other points."""
        predictions, variances = self._core.leave_one_out()
        columns = {"observed": self._core.values, "predicted": predictions, "standard_error": np.sqrt(variances)}
        return pd.concat([self._runs.points, pd.DataFrame(columns)], axis=1)

    @property
    def predicted_r_squared(self) -> float:
        """The share of the variance between points that is predicted when each is left out in turn."""
        values = self._core.values
        return float(1 - np.mean((values - self._core.leave_one_out()[0]) ** 2) / values.var())

    @cached_property
    def best(self) -> dict[str, Any]:
        """The setting with the best prediction that a search from the best design points finds, clear of failures."""
        core, sign = self._core, -1 if self.maximize else 1
        starts = core.points[np.argsort(sign * core.predict(core.points))[:_SEARCHES]]
        fixed = [bool(factor.levels) or name in self._runs.constant for name, factor in self.factors.items()]
        found = list(starts.clip(0, 1))
        for start in starts:
            bounds = [(value, value) if stays else (0, 1) for value, stays in zip(start, fixed, strict=True)]
            search = optimize.minimize(
                lambda unit: sign * (core.predict(unit)[0] - core.mean) / np.ptp(core.values), start, bounds=bounds
            )
            found.append(search.x)

        def loss(points: np.ndarray) -> np.ndarray:
            return sign * core.predict((points + 1) / 2)

        points = 2 * self._unit(natural(self.factors, 2 * np.array(found) - 1)) - 1
        points = clear_of_failures(loss, points[np.argsort(loss(points), kind="stable")], [self._runs.region], {})[0]
        return setting_at(natural(self.factors, points[:1]))

    @property
    def summary(self) -> str:
        value, share = self.predict(self.best)["predicted"].iloc[0], self.predicted_r_squared
        return (
            f"{self._runs.seen.lead}Kriging of {len(self._core.values)} points predicts the "
            f"{'highest' if self.maximize else 'lowest'} "
            f"{self.response}, {rough(value)}, at {setting_text(self.best, self.factors)}; on points left out it "
            f"explains {percent(share) if share > 0 else 'none'} of the variance."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        found = [*self._runs.caveats, *grouping.constant_caveats(self._runs)]
        if self.predicted_r_squared < 0.5:
            found.append("The model predicts poorly. Add points, or transform the response.")
        if (worst := misfit(self._core)) is not None:
            where = setting_text(setting_at(self._runs.points, worst))
            found.append(f"The other points miss the one at {where} by more than the standard error allows.")
        if self._runs.is_noisy and self._options["nugget"] == 0:
            found.append("The surface passes through every mean, noise included. nugget=True smooths it.")
        return (*found, "The best setting is a prediction: confirm it with new runs.")

    def to_frame(self) -> pd.DataFrame:
        return self.theta.to_frame().assign(best=pd.Series(self.best, dtype=object))

    def display_frame(self) -> pd.DataFrame:
        return rounded_to_spread(self.theta.to_frame()).assign(
            best=rounded_to_spread(as_table(self.best)).astype(object).iloc[0]
        )

    def _unit(self, table: pd.DataFrame) -> np.ndarray:
        return (coded(self.factors, table).to_numpy() + 1) / 2


def kriging(
    data: pd.DataFrame,
    response: str,
    factors: Any,
    *,
    nugget: bool | None = None,
    correlation: str = "gaussian",
    theta: Mapping[str, float] | None = None,
    maximize: tables.Maximize = None,
) -> Kriging:
    """Ordinary Kriging of the mean response at up to 500 distinct points.

    With `nugget` it estimates the noise and smooths; without, it interpolates. By default it smooths where noisy points
    have unequal numbers of runs. `correlation` is "gaussian" or "exponential".
    `theta`, for ranges scaled to 0 to 1, replaces the estimate by maximum likelihood.
    """
    known = kriging_factors(grouping.given_factors(data, response, factors))
    runs = grouping.point_runs(data, response, known, maximize, factors)
    grouping.require_variation(runs, response)
    if not np.ptp(runs.means):
        raise InputError(f"Every point has the same mean {response}, so there is nothing to model.")
    if theta is not None and (not isinstance(theta, Mapping) or set(theta) != set(known)):
        raise InputError(f"theta= maps each of {listing(known)} to a number, not {theta!r}.")
    if nugget is None:  # Otherwise one lucky run would bend the surface as much as the mean of many.
        nugget = runs.is_noisy and bool(np.ptp(runs.sizes))
    options: dict[str, Any] = {
        "theta": None if theta is None else [finite("theta", theta[name], 0) for name in known],
        "nugget": None if flag("nugget", nugget) else 0.0,
        "power": _POWERS[one_of("correlation", correlation, list(_POWERS))],
        "noise": runs.sizes.mean() / runs.sizes,
    }
    core = KrigingCore((runs.coded + 1) / 2, runs.means, **options)
    return Kriging(response, known, runs.seen.maximize, runs, core, options)


def kriging_factors(factors: FactorSpecs) -> Factors:
    known = factors_of(factors)
    if unordered := [name for name, factor in known.items() if len(factor.levels) > 2]:
        raise InputError(
            f"Kriging needs distances, and a category with more than two levels has none: {listing(unordered)}. "
            "Fit one model for each level, or give a range."
        )
    return known


def misfit(core: KrigingCore, alpha: float = 0.05) -> int | None:
    """The point that cross-validation misses most, if by more than Bonferroni's bound over all points."""
    if not core.variance:
        return None
    predictions, variances = core.leave_one_out()
    scores = abs(core.values - predictions) / np.sqrt(variances)
    return int(scores.argmax()) if scores.max() > stats.norm.isf(alpha / 2 / len(scores)) else None
