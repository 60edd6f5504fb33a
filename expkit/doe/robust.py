"""Robust design: crossed designs, Taguchi's signal-to-noise ratios, and the Pareto front of mean and spread.

The front comes from dual response surfaces, as in Kleijnen (in Bartz-Beielstein et al. 2010, ch. 3). statsmodels' `OLS`
would replace only three lines of their fit, and its other rounding moves the front by 2e-8.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, stats

from expkit._core import groups, tables
from expkit._core.arguments import Seed, check_alpha, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_spread
from expkit._core.result import RoundedResult
from expkit._core.text import count, listing, rough
from expkit._stats.bootstrap import percentile_interval
from expkit._stats.cluster_errors import Clusters, ErrorTerm
from expkit.doe import _text
from expkit.doe.designs.factors import (
    Factor,
    Factors,
    Points,
    as_table,
    coded,
    natural,
    require_free_names,
    setting_at,
    snapped,
)
from expkit.doe.designs.terms import model_matrix, require_estimable, terms_of
from expkit.doe.failures import FailedRegion
from expkit.doe.observations import GivenFactors, Observations, given_factors, point_runs, pooled_by_point, usable_runs
from expkit.doe.rsm.least_squares import partial_square

_MOST_CROSSED_POINTS = 1_000_000
RatioGoal = Literal["smaller", "larger", "target"]
_MOST_DECISION_FACTORS = 12
_LIMITS = 100
_SHOWN_ROWS = 8
_MEASURES = ("mean", "sd", "mean low", "mean high", "sd low", "sd high")
_POOL = 2048
_STARTS = 3
_MOST_FRONT_POINTS = 40
# As a share of the response's standard deviation: closer values count as equal.
_TOLERANCE = 1e-7
# Coefficients, a column for each fit, and the residual variance of each.
_Fits = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class SignalToNoise(RoundedResult):
    """A ratio in decibels for each setting of the decision factors. Higher is better, whatever the goal."""

    response: str
    factors: Factors
    goal: RatioGoal
    _table: pd.DataFrame

    @property
    def best(self) -> dict[str, Any]:
        return setting_at(self._table[list(self.factors)], 0)

    def to_frame(self) -> pd.DataFrame:
        """Each setting with its `runs`, `mean` and `ratio`, best first. Those with `failed` runs come last."""
        return self._table.copy()


def crossed_design(decisions: Points, noise: Points) -> pd.DataFrame:
    """Every point of one design with every point of the other. Each is a design or a table in natural units."""
    inner, outer = (_factor_table(design) for design in (decisions, noise))
    if shared := [name for name in inner if name in outer]:
        raise InputError(f"Both designs have {listing(shared)}. A factor is either a decision or noise.")
    if not 0 < (size := len(inner) * len(outer)) <= _MOST_CROSSED_POINTS:
        raise InputError(f"A crossed design has 1 to {_MOST_CROSSED_POINTS:,} points, not {size:,}.")
    return inner.merge(outer, how="cross")


def signal_to_noise(
    data: pd.DataFrame, response: str, factors: GivenFactors, *, goal: RatioGoal | None = None
) -> SignalToNoise:
    """The ratio over all runs at each setting of `factors`, the decision factors.

    "smaller" is -10 log₁₀ mean(y²), "larger" is -10 log₁₀ mean(y⁻²), and "target" is 10 log₁₀ (mean² / variance).
    The default is "smaller", unless the table or its name says that the response is maximised.
    """
    known = given_factors(data, response, factors)
    require_free_names(known, "runs", "mean", "ratio", "failed")
    maximize = None if goal is None else goal == "larger"
    runs = usable_runs(data, response, known, maximize)
    point, values, notes = _on_shared_instances(runs, pooled_by_point(runs, factors))
    if goal is None:
        goal = "larger" if runs.maximize else "smaller"
    goal = one_of("goal", goal, get_args(RatioGoal))
    if values.min() < 0:
        raise InputError(
            f"The ratios square the response, so it must be 0 or more, but {response} goes down to "
            f"{rough(values.min())}. Use it on its own scale, not as a logarithm."
        )
    sizes, means = np.bincount(point), groups.means(point, values)
    lost, is_shunned = runs.region.at(runs.points) if runs.region else np.zeros((2, len(sizes)), dtype=bool)
    is_single = sizes < 2
    if goal == "target" and (is_single[lost == 0].any() or is_single[~is_shunned].all() or not means.all()):
        raise InputError("The ratio for a target needs two or more runs at every setting, and a mean above 0.")
    with np.errstate(divide="ignore", over="ignore"):
        if goal == "target":
            loss = pd.Series(values).groupby(point).var().to_numpy() / means**2
        else:
            loss = groups.means(point, values ** (2 if goal == "smaller" else -2))
        ratios = -10 * np.log10(loss)
    table = runs.as_given.assign(runs=sizes, mean=means, ratio=ratios)
    if runs.region:
        table["failed"] = lost.astype(int)
    ranked = table.iloc[np.lexsort((-ratios, is_shunned))].reset_index(drop=True)
    summary, caveats = _text.signal_to_noise(runs, ranked, goal)
    return SignalToNoise(response, known, goal, ranked, summary=summary, caveats=(*notes, *caveats))


def _on_shared_instances(raw: Observations, pooled: Observations) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """The design point and the value of each run that counts, and what to say of them.

    Ratios are set against each other, so all come from the instances that every setting met, if there are any.
    """
    if (instances := raw.instances) is None:
        return raw.cells, pooled.values, pooled.notes
    is_rival = ~raw.region.at(raw.points)[1] if raw.region else np.ones(len(raw.points), dtype=bool)
    met = groups.members(groups.crossed([raw.cells, instances], len(instances)))
    is_shared = np.bincount(instances[met], is_rival[raw.cells[met]]) == is_rival.sum()
    if is_shared.all() or not is_shared.any():
        return raw.cells, pooled.values if pooled.values.min() >= 0 else raw.values, pooled.notes
    kept = is_shared[instances] | ~is_rival[raw.cells]
    note = f"The ratios are of the {is_shared.sum():,} of {count(len(is_shared), 'instance')} that all settings met."
    return raw.cells[kept], raw.values[kept], (*raw.notes, note)


def _factor_table(design: Points) -> pd.DataFrame:
    table = as_table(design)
    return table if isinstance(design, pd.DataFrame) else table[list(getattr(design, "factors", table))]


@dataclass(frozen=True, eq=False, repr=False)
class RobustSettings(RoundedResult):
    """The trade-off between the mean of a response and its standard deviation over the noise.

    `front` holds the settings that no other beats in both, steadiest first, with `mean`, `sd` and their intervals.
    `simulated_fronts` holds the `mean` and `sd` along the front of each `simulation` from the fitted model.
    """

    response: str
    factors: Factors  # The decision factors.
    noise: tuple[str, ...]
    maximize: bool
    alpha: float
    front: pd.DataFrame
    simulated_fronts: pd.DataFrame
    _search: "_FrontSearch"

    def setting(self, max_sd: float) -> dict[str, Any]:
        """The setting with the best mean among those whose standard deviation is at most `max_sd`."""
        if (point := self._search.best(finite("max_sd", max_sd, 0))) is None:
            least = rough(self.front["sd"].iloc[0], 4)
            raise InputError(f"No setting has a standard deviation of {max_sd} or less. The least is {least}.")
        return setting_at(natural(self.factors, point), 0)

    def predict(self, points: Points) -> pd.DataFrame:
        """The `mean` and `sd` over the noise, for a table or a dict of the decision factors."""
        table = as_table(points)
        means, sds = self._search.model.moments(coded(self.factors, table).to_numpy())
        return pd.DataFrame({"mean": means[:, 0], "sd": sds[:, 0]}, table.index)

    def to_frame(self) -> pd.DataFrame:
        return self.front.copy()

    def display_frame(self) -> pd.DataFrame:
        return rounded_to_spread(self.front.iloc[_evenly(len(self.front), _SHOWN_ROWS)])


def robust_settings(
    data: pd.DataFrame,
    response: str,
    factors: GivenFactors,
    *,
    noise: str | Sequence[str],
    noise_mean: ArrayLike | None = None,
    noise_covariance: ArrayLike | None = None,
    maximize: tables.Maximize = None,
    simulations: int = 200,
    alpha: float = 0.05,
    rng: Seed = None,
) -> RobustSettings:
    """The Pareto front of mean and standard deviation. `noise` names those of `factors` that cannot be chosen.

    The model is quadratic in the others, linear in the noise, and has their products. The noise factors are
    independent and uniform on their ranges, unless `noise_mean` and `noise_covariance`, in coded units, say otherwise.
    """
    check_alpha(alpha)
    known = given_factors(data, response, factors)
    names = tuple(tables.as_list(noise))
    generator = np.random.default_rng(rng)
    decisions = {name: factor for name, factor in known.items() if name not in names}
    if not names or not decisions or len(decisions) + len(names) != len(known):
        raise InputError(f"noise= names some but not all of {listing(known)}, once each, not {listing(names)}.")
    if len(decisions) > _MOST_DECISION_FACTORS:
        raise InputError(f"There are {len(decisions)} decision factors. Screen them to {_MOST_DECISION_FACTORS} first.")
    require_free_names(decisions, *_MEASURES)
    noises = {name: known[name] for name in names}
    runs = point_runs(data, response, decisions | noises, maximize, factors)
    model = _NoiseModel(decisions, noises, runs, *_noise_moments(noises, noise_mean, noise_covariance))
    # A setting that fails under any noise is not robust.
    region = runs.failures.region(decisions, {}) if runs.failures else None
    search = _FrontSearch(model, runs.sign, generator, region)
    points = search.front(_LIMITS)

    refits = model.simulated(whole("simulations", simulations, 20), generator)
    fitted, simulated = model.moments(points), model.moments(points, refits)
    bounds = [end for each in simulated for end in percentile_interval(each.T, alpha)]
    columns = dict(zip(_MEASURES, [fitted[0][:, 0], fitted[1][:, 0], *bounds], strict=True))
    front = natural(decisions, points).assign(**columns)
    doubts = _text.robust_caveats(response, model.r_squared, model.residual_sd, model.interaction_pvalue(), alpha)
    return RobustSettings(
        response,
        decisions,
        names,
        runs.maximize,
        alpha,
        front,
        simulated_fronts=search.simulated_fronts(points, refits),
        _search=search,
        summary=_text.robust_summary(runs, front, names),
        caveats=(*runs.notes, *doubts),
    )


def _noise_moments(noises: Factors, mean: ArrayLike | None, covariance: ArrayLike | None) -> tuple[np.ndarray, ...]:
    if unordered := [name for name, factor in noises.items() if len(factor.levels) > 2]:
        raise InputError(f"A noise factor is a range or has two levels, unlike {listing(unordered)}.")
    size = len(noises)
    uniform = np.diag([_uniform_variance(factor) for factor in noises.values()])
    try:
        centre = np.asarray(np.zeros(size) if mean is None else mean, float).reshape(size)
        spread = np.asarray(uniform if covariance is None else covariance, float).reshape(size, size)
        is_finite = np.isfinite(centre).all() and np.isfinite(spread).all()
        if is_finite and np.allclose(spread, spread.T) and np.linalg.eigvalsh(spread)[0] > -1e-12:
            return centre, spread
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"noise_mean= has a number for each of {listing(noises)}, and noise_covariance= is their covariance matrix, "
        f"both in coded units. Got {mean!r} and {covariance!r}."
    )


def _uniform_variance(factor: Factor) -> float:
    if factor.integer and not factor.log:
        return (1 + 2 / (factor.high - factor.low)) / 3
    return 1 if factor.levels else 1 / 3


def _evenly(length: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, length - 1, most).round().astype(int))


class _NoiseModel:
    """y = β₀ + β'd + d'Bd + γ'e + d'Δe + ε, for coded decisions d and noise e."""

    def __init__(
        self, decisions: Factors, noises: Factors, runs: Observations, mean: np.ndarray, covariance: np.ndarray
    ) -> None:
        self.decisions = decisions
        self._factors = decisions | noises
        self._covariance = covariance
        products = [(decision, noise) for decision in decisions for noise in noises]
        self._terms = [*terms_of(decisions, "quadratic"), *((noise,) for noise in noises), *products]
        matrix, owners = model_matrix(self._factors, runs.points[runs.cells], self._terms)
        require_estimable(matrix, owners, self._terms, runs.lead)
        self._is_product = owners >= len(self._terms) - len(products)
        self._df = len(matrix) - len(owners)
        if not self._df:
            raise InputError(f"The model has {len(owners)} coefficients and as many runs. Add runs, to show the error.")
        coefficients = np.linalg.lstsq(matrix, runs.values)[0]
        residuals = runs.values - matrix @ coefficients
        variance = (residuals**2).sum() / self._df
        self._root = np.linalg.inv(np.asarray(np.linalg.qr(matrix, mode="r")))
        self._clusters = None
        if runs.instances is not None:
            rows = matrix[groups.members(runs.cells)] @ self._root
            self._clusters = Clusters(rows, runs.cells, None, runs.instances, residuals)
        self.fit: _Fits = coefficients[:, None], np.array([variance])
        self.scale, self.residual_sd = float(runs.values.std()), float(np.sqrt(variance))
        self.r_squared = 1 - variance * self._df / len(runs.values) / self.scale**2
        # The response is linear in the noise, so a unit step from the mean along each factor gives its slope.
        self._probes = mean + np.vstack([np.zeros(len(mean)), np.eye(len(mean))])

    def moments(self, points: np.ndarray, fits: _Fits | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Means and standard deviations, with a row for each point and a column for each fit."""
        coefficients, variances = fits or self.fit
        probed = np.hstack([np.tile(points, (len(self._probes), 1)), np.repeat(self._probes, len(points), axis=0)])
        values = model_matrix(self._factors, probed, self._terms)[0] @ coefficients
        values = values.reshape(len(self._probes), len(points), len(variances))
        slopes = values[1:] - values[0]
        passed_on = (slopes * np.tensordot(self._covariance, slopes, 1)).sum(axis=0)
        return values[0], np.sqrt(passed_on.clip(0) + variances)

    def simulated(self, amount: int, rng: np.random.Generator) -> _Fits:
        """Refits with new normal errors, or on new instances, drawn straight from the distribution that these have."""
        draws = self.residual_sd * rng.standard_normal((len(self._root), amount))
        if self._clusters and (error := self._clusters.error(np.eye(len(draws)))):
            scores = self._clusters.scores
            df = max(1.0, error.df / error.epsilon / len(draws))
            scale = np.sqrt(error.mean_square * len(draws) / (scores**2).sum() * df / rng.chisquare(df, amount))
            triangle = np.asarray(np.linalg.qr(scores, mode="r"))
            draws = triangle.T @ rng.standard_normal((len(triangle), amount)) * scale
        errors = self._root @ draws
        return self.fit[0] + errors, self.fit[1] * rng.chisquare(self._df, amount) / self._df

    def interaction_pvalue(self) -> float:
        """The F test of Δ = 0, under which no setting changes the variance."""
        root = self._root[self._is_product]
        pooled = ErrorTerm(max(self.residual_sd, _TOLERANCE * self.scale) ** 2, self._df)
        error = (self._clusters and self._clusters.error(root)) or pooled
        squares = partial_square(self.fit[0][self._is_product, 0], root)
        return error.pvalue(squares / len(root) / error.mean_square, len(root))


class _FrontSearch:
    """Minimises `sign` times the mean under a limit on the standard deviation, from the best points of a sample."""

    def __init__(self, model: _NoiseModel, sign: int, rng: np.random.Generator, region: FailedRegion | None) -> None:
        self.model = model
        self._sign = sign
        self._region = region if region and region.shunned.any() else None
        factors = model.decisions.values()
        self._is_level = np.array([bool(factor.levels) for factor in factors])
        self._is_integer = np.array([factor.integer for factor in factors])
        # Optima often lie on the border, so the sample overshoots it.
        sample = stats.qmc.Sobol(len(factors), rng=rng).random(_POOL) * 2.4 - 1.2
        self._pool = np.unique(snapped(self.model.decisions, sample), axis=0)
        if self._region:
            self._pool = np.vstack([self._pool, snapped(model.decisions, self._region.sound)])
            if not len(clear := self._pool[self._is_clear(self._pool)]):
                raise InputError("At every setting, some runs failed under some noise. Try other ranges.")
            self._pool = clear
        for goal in (0, 1):
            starts = self._pool[np.argsort(self._scores(self._pool)[:, goal])[:_STARTS]]
            self._pool = np.vstack([self._pool, *(self._polished(start, goal, None) for start in starts)])
        self._pool_scores = self._scores(self._pool)

    def best(self, limit: float, starts: int = _STARTS) -> np.ndarray | None:
        limit /= self.model.scale
        if not len(chosen := _best_within(self._pool_scores, limit)[:starts]):
            return None
        found = np.vstack([self._pool[chosen], *(self._polished(start, 0, limit) for start in self._pool[chosen])])
        return found[_best_within(self._scores(found), limit)[0]]

    def front(self, limits: int) -> np.ndarray:
        means, sds = self._pool_scores.T
        least, most = sds.min(), sds[means <= means.min() + _TOLERANCE].min()
        # The mean changes fastest near the least standard deviation, so the limits are densest there.
        steps = least + (most - least) * np.linspace(0, 1, limits if most - least > _TOLERANCE else 1) ** 2
        points = np.array([self.best(step * self.model.scale, 1) for step in steps])
        return points[_undominated(*self._scores(points).T)]

    def simulated_fronts(self, front: np.ndarray, fits: _Fits) -> pd.DataFrame:
        """The front of each refit among the sample and the points of the fitted front."""
        means, sds = self.model.moments(np.vstack([self._pool, front]), fits)
        parts = []
        for place, (mean, sd) in enumerate(zip(means.T, sds.T, strict=True)):
            rows = _undominated(self._sign * mean / self.model.scale, sd / self.model.scale)
            rows = rows[_evenly(len(rows), _MOST_FRONT_POINTS)]
            parts.append(pd.DataFrame({"simulation": place + 1, "mean": mean[rows], "sd": sd[rows]}))
        return pd.concat(parts, ignore_index=True)

    def _scores(self, points: np.ndarray) -> np.ndarray:
        means, sds = self.model.moments(points)
        return np.hstack([self._sign * (means - self.model.fit[0][0]), sds]) / self.model.scale

    def _polished(self, start: np.ndarray, goal: int, limit: float | None) -> np.ndarray:
        """Integers move freely at first. Once they are rounded, the real factors make up for it."""
        point = snapped(self.model.decisions, self._descended(start, self._is_level, goal, limit))[0]
        if self._is_integer.any():
            point = self._descended(point, self._is_level | self._is_integer, goal, limit)
        return point if self._is_clear(point[None])[0] else start

    def _is_clear(self, points: np.ndarray) -> np.ndarray:
        """Of failed runs: no nearer to where the setting is to blame for them than some sound design point is."""
        if (region := self._region) is None:
            return np.ones(len(points), dtype=bool)
        room = region.clearance(region.sound).min(initial=np.inf) if region.blamed.any() else 0
        return ~region.holds(points) & (region.clearance(points) >= room - 1e-9)

    def _descended(self, start: np.ndarray, fixed: np.ndarray, goal: int, limit: float | None) -> np.ndarray:
        if fixed.all():
            return start
        axes = np.eye(len(start))[~fixed]
        step = 1e-5

        @lru_cache(1)
        def local(free: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
            point = start * fixed + np.array(free) @ axes
            scores = self._scores(np.vstack([point, point + step * axes, point - step * axes]))
            # Variances are smooth where a standard deviation has a kink at 0.
            scores[:, 1] **= 2
            above, below = np.split(scores[1:], 2)
            return scores[0], np.ascontiguousarray((above - below).T) / (2 * step)

        within = {
            "type": "ineq",
            "fun": lambda free: (limit or 0) ** 2 - local(tuple(free))[0][1],
            "jac": lambda free: -local(tuple(free))[1][1],
        }
        search = optimize.minimize(
            lambda free: local(tuple(free))[0][goal],
            start[~fixed],
            jac=lambda free: local(tuple(free))[1][goal].copy(),
            method="SLSQP",
            bounds=[(-1, 1)] * len(axes),
            constraints=[] if limit is None else [within],
            options={"ftol": 1e-12, "maxiter": 50},
        )
        return start * fixed + search.x.clip(-1, 1) @ axes


def _best_within(scores: np.ndarray, limit: float) -> np.ndarray:
    rows = np.flatnonzero(scores[:, 1] <= limit + _TOLERANCE)
    return rows[np.argsort(scores[rows, 0], kind="stable")]


def _undominated(means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """The rows of the front, steadiest first."""
    order = np.lexsort((means, np.round((sds - sds.min()) / _TOLERANCE)))
    so_far = np.minimum.accumulate(np.append(np.inf, means[order][:-1]))
    return order[means[order] < so_far - _TOLERANCE]
