"""Whether a model suits its runs: residual diagnostics, PRESS, lack of fit and curvature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import p_value, rough
from expkit._stats import linear
from expkit._stats.cluster_errors import ErrorTerm
from expkit._stats.intervals import t_critical
from expkit.doe.observations import in_company
from expkit.doe.rsm.error_terms import contrast_error, lack_of_fit_error
from expkit.doe.rsm.least_squares import Fit, columns_of

_NO_REPLICATES = "no design point is replicated, so there is no pure error"
_NO_NOISE = "replicates agree exactly, so there is no pure error"


@dataclass(frozen=True, eq=False, repr=False)
class FitTest(RoundedResult):
    """An F test against pure error; where instances are blocks, against the part of it that bears on the question.

    Where it does not exist, `statistic` and `pvalue` are None, and it says why.
    """

    statistic: float | None
    pvalue: float | None
    num_df: int
    den_df: int
    sum_of_squares: float
    pure_error: float  # A sum of squares too.
    _summary: str

    probability_columns = ("pvalue",)

    @property
    def summary(self) -> str:
        return self._summary

    @property
    def caveats(self) -> tuple[str, ...]:
        few = self.pvalue is not None and self.den_df < 5
        return (f"The pure error has few degrees of freedom ({self.den_df}), so the test has little power.",) * few

    def to_frame(self) -> pd.DataFrame:
        row = {name: getattr(self, name) for name in ("num_df", "den_df", "statistic", "pvalue")}
        return pd.DataFrame([{"sum of squares": self.sum_of_squares, "pure error": self.pure_error, **row}])


def pure_error(fit: Fit) -> tuple[float, int]:
    """The residual sum of squares, and its degrees of freedom, of a mean for each design point and each block."""
    return linear.pure_error(fit.values, fit.seen.cells, fit.seen.blocks)


def lack_of_fit(fit: Fit, alpha: float, pure: tuple[float, int] | None = None) -> FitTest:
    error, den_df = pure or pure_error(fit)
    squares, num_df = max(fit.rss - error, 0), fit.df - den_df
    why = _untestable(fit, error, den_df) or "the model has a coefficient for every design point" * (num_df == 0)
    if why:
        return FitTest(None, None, num_df, den_df, squares, error, f"Lack of fit cannot be tested: {why}.")
    against = lack_of_fit_error(fit, num_df) or ErrorTerm(error / den_df, den_df)
    statistic, den_df = squares / num_df / against.mean_square, round(against.df)
    pvalue = against.pvalue(statistic, num_df)
    summary = (
        f"{'The model lacks fit' if pvalue < alpha else 'No lack of fit shows'}: it misses the design points' means by "
        f"{rough(100 * squares / fit.total, 2)}% of the variation in {fit.name} "
        f"(F({num_df}, {den_df}) = {rough(statistic)}, {p_value(pvalue)})."
    )
    return FitTest(statistic, pvalue, num_df, den_df, squares, error, summary)


def curvature(fit: Fit, alpha: float) -> FitTest:
    """The centre against the other points, allowing for the slopes, which matter if the design is lopsided."""
    seen, (error, den_df) = fit.seen, pure_error(fit)
    numeric = [not factor.levels for factor in seen.factors.values()]
    # The middle of an integer range may have been rounded either way.
    slack = [
        np.ptp(each._code(each._decode([0])[0] + np.array([0, 0.75]))) if each.integer else 1e-3
        for each in seen.factors.values()
    ]
    central = np.asarray((abs(seen.points) <= np.minimum(slack, 0.5))[:, numeric].all(axis=1))
    columns = columns_of(seen, [(name,) for name in seen.factors])
    lost = columns.aliased(columns.terms)
    plane = Fit(columns.only([term for term in columns.terms if term not in lost]), fit.scale)
    contrast = plane.regress(central[seen.cells].astype(float))[1]
    if (weight := float(contrast @ contrast)) < 1e-9:
        return FitTest(None, None, 0, den_df, 0, error, "Curvature cannot be tested: the design has no centre point.")
    gap = float(contrast @ plane.residuals) / weight
    size = f"at the centre, {fit.name} is {rough(abs(gap))} {'above' if gap > 0 else 'below'} the other points"
    if why := _untestable(fit, error, den_df):
        return FitTest(None, None, 1, den_df, gap**2 * weight, error, f"Curvature cannot be tested: {why}; {size}.")
    errors = [ErrorTerm(error / den_df, den_df)]
    if seen.instances is not None and (
        own := contrast_error(seen.instances, contrast, plane.residuals - gap * contrast)
    ):
        errors.append(own)
    # The few runs at the centre may be skewed, which makes their own error too small now and then.
    against = max(errors, key=lambda each: each.pvalue(gap**2 * weight / each.mean_square, 1))
    statistic, den_df = gap**2 * weight / against.mean_square, round(against.df)
    pvalue = against.pvalue(statistic, 1)
    summary = f"{'The response is curved' if pvalue < alpha else 'No curvature shows'}: {size} ({p_value(pvalue)})."
    return FitTest(statistic, pvalue, 1, den_df, gap**2 * weight, error, summary)


def press(fit: Fit) -> float | None:
    residuals, free = fit.residuals[~fit.seen.alone], 1 - fit.leverage[~fit.seen.alone]
    if not free.all():
        return None
    return 0.0 if fit.exact else float(((residuals / free) ** 2).sum())


def press_by_point(fit: Fit) -> float | None:
    """PRESS when all runs of a design point are left out together."""
    seen, sizes = fit.seen, np.bincount(fit.seen.cells)
    if press(fit) is None:
        return None
    if len(seen.block_sizes) == 1:
        if (free := 1 - sizes[seen.cells] * fit.leverage).min() < 1e-9:
            return None
        sums = np.bincount(seen.cells, fit.residuals)[seen.cells]
        return float(((fit.residuals + fit.leverage * sums / free) ** 2).sum())
    # A block of one design point has nothing left to predict it from, and is passed over.
    compared = in_company(seen, seen.blocks)
    single = compared & (sizes[seen.cells] == 1)
    total = float(((fit.residuals[single] / (1 - fit.leverage[single])) ** 2).sum())
    order, ends = np.argsort(seen.cells, kind="stable"), sizes.cumsum()
    for cell in np.flatnonzero(sizes > 1):
        # The errors solve (I - H) x = residuals. The blocks' part of H inverts directly, the rest by Woodbury.
        runs = order[ends[cell] - sizes[cell] : ends[cell]]
        if not len(runs := runs[compared[runs]]):
            continue
        blocks, places, taken = np.unique(seen.blocks[runs], return_inverse=True, return_counts=True)
        left = seen.block_sizes[blocks] - taken
        rows = fit.columns.rows(runs) @ fit.root
        if len(runs) < rows.shape[1]:
            rows = np.asarray(np.linalg.qr(rows.T, mode="r")).T
        both, sums = np.column_stack([rows, fit.residuals[runs]]), np.zeros((len(blocks), rows.shape[1] + 1))
        np.add.at(sums, places, both)
        both += (sums / left[:, None])[places]
        core = np.eye(rows.shape[1]) - rows.T @ both[:, :-1]
        if np.linalg.eigvalsh(core).min(initial=1) < 1e-9:
            return None
        total += float(((both[:, -1] + both[:, :-1] @ np.linalg.solve(core, rows.T @ both[:, -1])) ** 2).sum())
    return total


def explained(fit: Fit, squares: float | None) -> float | None:
    """The share of the variation within blocks that a sum of squared errors leaves explained."""
    return None if squares is None or fit.total <= fit.rounding else 1 - squares / fit.total


def adjusted_r_squared(fit: Fit) -> float | None:
    return explained(fit, fit.rss * (fit.df + len(fit.root)) / fit.df if fit.df else None)


def outlier_limit(fit: Fit, alpha: float) -> float:
    """Bonferroni's limit for the largest studentised residual."""
    return float(t_critical(alpha / len(fit.values), fit.df - 1))


def diagnostics(fit: Fit, alpha: float) -> pd.DataFrame:
    if fit.exact or fit.df < 2:
        raise InputError(
            "Diagnostics need residuals with two or more degrees of freedom, but this fit "
            f"{'passes through every run' if fit.exact else 'leaves one'}. Add runs, or fit fewer terms."
        )
    table, free = fit.seen.table, np.where(fit.leverage < 1, 1 - fit.leverage, np.nan)
    standardised = fit.residuals / np.sqrt(fit.variance * free)
    # Where one run holds all the error, the remainder is rounding.
    studentised = standardised * np.sqrt((fit.df - 1) / np.maximum(fit.df - standardised**2, 1e-12))
    has_order = "order" in table and "order" not in fit.seen.factors
    order = pd.to_numeric(np.asarray(table["order"]), errors="coerce") if has_order else np.full(len(table), np.nan)
    columns = {
        "order": np.arange(1, len(table) + 1) if np.isnan(order).all() else order,
        "observed": fit.values,
        "fitted": fit.values - fit.residuals,
        "residual": fit.residuals,
        "studentised": studentised,
        "leverage": fit.leverage,
        "cook": standardised**2 * fit.leverage / ((len(table) - fit.df) * free),
        "outlier": abs(studentised) > outlier_limit(fit, alpha),
    }
    found = pd.DataFrame(columns, index=table.index)
    high = ~fit.seen.alone & (fit.leverage > 2 * fit.leverage[~fit.seen.alone].mean() + 1e-9)
    return found.assign(**{"high leverage": high, "influential": found["cook"] > 1})


def _untestable(fit: Fit, error: float, den_df: int) -> str:
    return _NO_REPLICATES if den_df == 0 else _NO_NOISE if error <= fit.rounding else ""
