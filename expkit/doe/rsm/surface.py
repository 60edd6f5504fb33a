"""A polynomial model of a response, and the steps that check it and put it to use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core.arguments import finite, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_spread
from expkit._core.result import Result
from expkit._core.text import count, listing, p_value, percent, rough
from expkit.doe.designs.factors import Factors
from expkit.doe.designs.terms import ORDERS, label, terms_of
from expkit.doe.rsm import box_cox as boxcox
from expkit.doe.rsm import canonical, confirmation, optimize, term_tables
from expkit.doe.rsm import diagnostics as adequacy
from expkit.doe.rsm import steepest_descent as descent
from expkit.doe.rsm import stepwise as model_choice
from expkit.doe.rsm.canonical import CanonicalAnalysis, RidgePath
from expkit.doe.rsm.least_squares import Fit, columns_of
from expkit.doe.settings import Points, Settings


@dataclass(frozen=True, eq=False, repr=False)
class ResponseSurface(Result):
    """Coefficients, residuals and sums of squares are in coded units, on the transformed scale.

    Settings and predictions are in natural units. A statistic that does not exist is None, and a caveat says why.
    """

    _fit: Fit
    alpha: float
    steps: pd.DataFrame | None = None  # What `backward` or `stepwise` did.
    _with_outliers: "ResponseSurface | None" = None  # The fit before `without_outliers`.
    _notes: tuple[str, ...] = ()

    probability_columns = ("pvalue",)

    @property
    def response(self) -> str:
        return self._fit.seen.response

    @property
    def factors(self) -> Factors:
        """Those that vary."""
        return dict(self._fit.seen.factors)

    @property
    def maximize(self) -> bool:
        return self._fit.seen.maximize

    @property
    def block(self) -> tuple[str, ...]:
        return self._fit.seen.block

    @property
    def power(self) -> float:
        """Of the transformation: 1 for none, 0 for the logarithm."""
        return self._fit.scale.power

    @property
    def terms(self) -> list[str]:
        return [label(term) for term in self._fit.terms]

    @property
    def coefficients(self) -> pd.Series:
        return self.to_frame()["coefficient"]

    @property
    def residual_df(self) -> int:
        return self._fit.df

    @property
    def residual_sd(self) -> float | None:
        return None if self._fit.exact else float(np.sqrt(self._fit.variance))

    @property
    def r_squared(self) -> float | None:
        return adequacy.explained(self._fit, self._fit.rss)

    @property
    def adjusted_r_squared(self) -> float | None:
        return adequacy.adjusted_r_squared(self._fit)

    @property
    def predicted_r_squared(self) -> float | None:
        return adequacy.explained(self._fit, self.press)

    @cached_property
    def press(self) -> float | None:
        """The sum of squared errors when each run is predicted from the others."""
        return adequacy.press(self._fit)

    @cached_property
    def press_by_point(self) -> float | None:
        """PRESS with a design point's runs left out together. None if the model cannot do without some point."""
        found = adequacy.press_by_point(self._fit)
        return 0.0 if found and self._fit.exact else found

    @property
    def stationary_point(self) -> pd.Series:
        """Where the surface is level. `canonical()` tells what kind of point that is."""
        if (found := self.canonical()).point is None:
            raise InputError(f"{found.summary} See optimum() and ridge().")
        return found.point

    @property
    def summary(self) -> str:
        return self._fit.seen.lead + self._finding

    @property
    def _finding(self) -> str:
        fit, within = self._fit, " within blocks" * bool(self.block)
        if self.r_squared is None:
            return f"No difference was observed: {self.response} is the same in every run{within}."
        if not fit.terms:
            return f"The model has no terms, and predicts the same {self.response} at all settings."
        orders = (order for order in ORDERS if set(terms_of(self.factors, order)) == set(fit.terms))
        model = next((f"The {order} model" for order in orders), f"A model of {count(len(fit.terms), 'term')}")
        ahead = "" if self.predicted_r_squared is None else f" (predicted R² {self.predicted_r_squared:.2f})"
        ranked, share = self.anova(), 1 if fit.exact else min(round(self.r_squared, 4), 0.9999)
        return (
            f"{model} explains {percent(share)} of the variation in {fit.name}{within} over "
            f"{count(len(fit.values), 'run')}{ahead}; the largest term is {ranked.index[0]}, with "
            f"{percent(round(ranked['share'].iloc[0], 4))}, and {'larger' if self.maximize else 'smaller'} is better."
        )

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        fit = self._fit
        found = [*fit.seen.notes, *self._notes]
        if self.power != 1:
            found.append(f"Predictions are transformed back from {fit.name}, so they are medians, not means.")
        if fit.exact:
            why = "The fit is perfect" if fit.df else "The model is saturated, with a coefficient for every run"
            advice = "" if fit.df else " Nor is there a PRESS. Replicate the design, or judge by a half-normal plot."
            return (*found, f"{why}: without an error estimate there are no p-values or intervals.{advice}")
        found += self._error_notes()
        if self.press is None:
            found.append("The model cannot be fitted without some run (leverage 1), so there is no PRESS.")
        elif self.press > fit.total and fit.terms:
            found.append("The model predicts left-out runs worse than their mean does.")
        if (pvalue := self.lack_of_fit().pvalue) is not None and pvalue < self.alpha:
            found.append(
                f"The model lacks fit ({p_value(pvalue)}). Try more terms, a transformation or narrower ranges."
            )
        if fit.df > 1 and len(flagged := self.outliers()):
            found.append(f"Included, but far from the fit: {count(len(flagged), 'run')}.")
        return tuple(found)

    def _error_notes(self) -> list[str]:
        fit = self._fit
        if fit.clusters is None:
            return []
        if fit.seen.instances is None:
            return [
                "The runs' spread depends on the setting, so the standard errors are heteroscedasticity-consistent."
            ]
        owned = {label(term): fit.root[fit.columns.owners == place] for place, term in enumerate(fit.terms)}
        found = [f"Terms are tested against how they vary between the {fit.seen.instances.max() + 1:,} instances."]
        if alone := [name for name, own in owned.items() if fit.clusters.error(own) is None]:
            found.append(
                f"The instances do not show how {listing(alone, most=4, quote=False)} would vary between others. "
                "Those tests are against the residual, and hold for these instances only."
            )
        return found

    def to_frame(self) -> pd.DataFrame:
        """The coefficients. An effect, from the low to the high end of a range, is twice its coefficient."""
        table = term_tables.coefficients(self._fit, self.alpha)
        if self._with_outliers is not None:
            table.insert(1, "with outliers", self._with_outliers.coefficients)
        return table

    def display_frame(self) -> pd.DataFrame:
        table = self.to_frame()
        if self._fit.exact:  # What is left of an absent term is rounding error.
            table["coefficient"] *= table["coefficient"] ** 2 * len(self._fit.values) > self._fit.rounding
        return rounded_to_spread(table, self.probability_columns)

    def anova(self) -> pd.DataFrame:
        """The terms, ranked by partial sum of squares. Their shares of the variation need not add up."""
        return term_tables.anova(self._fit)

    def effects(self) -> pd.DataFrame:
        """Main effects and interactions with Lenth's margins of error, which need no replicates."""
        return term_tables.effects(self._fit, self.alpha)

    def orders(self) -> pd.DataFrame:
        """The linear, interactions and quadratic models side by side, with an F test of what each adds."""
        return model_choice.compare_orders(model_choice.fits_by_order(self._fit.seen, self._fit.scale), self.alpha)

    def backward(self, *, threshold: float = 0.1, keep: Sequence[str] | str = ()) -> "ResponseSurface":
        """Keeps dropping the term with the largest p-value above `threshold`, but none that another contains."""
        if not 0 < finite("threshold", threshold) < 1:
            raise InputError(f"threshold= is a p-value between 0 and 1, such as 0.1, not {threshold!r}.")
        return self._selected(*model_choice.backward(self._fit, threshold, terms_of(self.factors, keep, "keep")))

    def stepwise(
        self, *, scope: Sequence[str] | str = "quadratic", keep: Sequence[str] | str = ()
    ) -> "ResponseSurface":
        """Adds a term of `scope`, or drops one, while that lowers the AIC, N ln(RSS/N) + 2p.

        A term that has an error of its own changes the AIC by the chi-square with its p-value.
        """
        terms, kept = terms_of(self.factors, scope, "scope"), terms_of(self.factors, keep, "keep")
        return self._selected(*model_choice.stepwise(self._fit, terms, kept))

    def diagnostics(self) -> pd.DataFrame:
        """A row for each run. One with leverage 1 has no studentised residual or Cook's distance."""
        return adequacy.diagnostics(self._fit, self.alpha)

    def box_cox(self) -> boxcox.BoxCox:
        """The power of the response that suits this model's terms best."""
        return boxcox.box_cox(self._fit, self.alpha)

    def outliers(self) -> pd.DataFrame:
        """The runs whose studentised residual passes Bonferroni's limit."""
        table = self.diagnostics()
        flagged = table["outlier"].to_numpy()
        runs = self._fit.seen.table[flagged].copy()
        runs["studentised"] = table["studentised"].to_numpy()[flagged]
        return runs

    def without_outliers(self, rows: Sequence[Any] | None = None) -> "ResponseSurface":
        """The same model without the flagged runs, or without the rows of these labels. Its table shows both fits."""
        seen, labels = self._fit.seen, self._fit.seen.table.index
        if rows is not None and not pd.api.types.is_list_like(rows):
            raise InputError(f"rows= is a list of row labels, not {rows!r}.")
        if rows is not None and (unknown := [row for row in rows if row not in labels]):
            raise InputError(f"The fitted runs have no row {listing(unknown)}.")
        gone = self.diagnostics()["outlier"].to_numpy() if rows is None else labels.isin(rows)
        if not gone.any():
            return self
        if gone.all():
            raise InputError("That would delete every run.")
        columns = columns_of(replace(seen, table=seen.table[~gone]), self._fit.terms)
        columns.require_estimable()
        fit = Fit(columns, self._fit.scale)
        change = (
            ""
            if fit.exact or self.residual_sd is None
            else f" The residual sd goes from {rough(self.residual_sd)} to {rough(np.sqrt(fit.variance))}."
        )
        note = (
            f"Deleted on request: {count(int(gone.sum()), 'run')} (rows: {listing(labels[gone], quote=False)}).{change}"
        )
        return replace(self, _fit=fit, _with_outliers=self._with_outliers or self, _notes=(*self._notes, note))

    def lack_of_fit(self) -> adequacy.FitTest:
        """Whether the model misses the design points' means by more than their replicates explain."""
        return adequacy.lack_of_fit(self._fit, self.alpha)

    def curvature(self) -> adequacy.FitTest:
        """Whether the centre points lie off the plane through the others."""
        return adequacy.curvature(self._fit, self.alpha)

    def predict(self, points: Points, *, runs: int = 1) -> pd.DataFrame:
        """`predicted`, the prediction interval `low` to `high` for the mean of new `runs`, and `extrapolated`."""
        coded = self._fit.seen.code(points)
        return canonical.predictions(self._fit, coded.to_numpy(), self.alpha, whole("runs", runs)).set_axis(coded.index)

    def confirm(self, new_runs: pd.DataFrame) -> confirmation.Confirmation:
        """Compares runs that the fit has not seen with its prediction intervals."""
        return confirmation.confirm(self._fit, self.alpha, new_runs)

    def optimum(self, *, fixed: Settings | None = None) -> optimize.SurfaceOptimum:
        """The best settings within the ranges, with integers whole and the `fixed` factors held."""
        return optimize.optimum(self._fit, self.alpha, fixed)

    def canonical(self, *, fixed: Settings | None = None) -> CanonicalAnalysis:
        """The stationary point, its kind and the surface's axes. Categories not `fixed` are at their best levels."""
        return canonical.canonical(self._fit, fixed)

    def ridge(self, radii: Sequence[float] | None = None, *, fixed: Settings | None = None) -> RidgePath:
        """The best point at each coded distance from the centre."""
        return canonical.ridge(self._fit, self.alpha, radii, fixed)

    def steepest_descent(
        self,
        steps: int = 10,
        *,
        adapted: bool = False,
        reach: float = 1,
        limits: descent.Limits | None = None,
        fixed: Settings | None = None,
    ) -> pd.DataFrame:
        """Settings to run, from the centre to `reach` times as far as the border; uphill if larger is better.

        `adapted` weighs the slopes by their precision (Kleijnen) and starts at the runs' mean. `limits` clips factors
        to their legal ranges.
        """
        return descent.path(self._fit, steps, adapted, reach, limits, fixed)

    @cached_property
    def _best(self) -> np.ndarray:
        return optimize.best_point(self._fit, {})

    def _selected(self, fit: Fit, steps: pd.DataFrame) -> "ResponseSurface":
        note = "The terms were selected on these same runs, so the p-values and intervals are optimistic."
        before = self._with_outliers
        if before is not None:
            before = replace(before, _fit=Fit(columns_of(before._fit.seen, fit.terms), fit.scale))
        return ResponseSurface(fit, self.alpha, steps, before, tuple(dict.fromkeys([*self._notes, note])))
