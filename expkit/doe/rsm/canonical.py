"""The shape of a quadratic surface: its stationary point, its axes, and the best point at each distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize

from expkit._core.arguments import finite
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import listing, rough
from expkit.doe.rsm import optimize as optima
from expkit.doe.rsm.least_squares import Fit
from expkit.doe.settings import Settings, setting_at, setting_text

# An eigenvalue below this share of the largest makes the surface nearly a ridge.
_FLAT = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class CanonicalAnalysis(RoundedResult):
    """On a ridge no single point is stationary, and `point`, `coded`, `predicted` and `is_inside` are None."""

    kind: str  # minimum, maximum, saddle or ridge
    point: pd.Series | None
    coded: pd.Series | None
    predicted: float | None
    is_inside: bool | None
    eigenvalues: np.ndarray  # Largest first.
    eigenvectors: pd.DataFrame  # A row for each eigenvalue, in coded units.
    _summary: str
    _caveats: tuple[str, ...]

    @property
    def summary(self) -> str:
        return self._summary

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        return pd.concat(
            [pd.Series(self.eigenvalues, self.eigenvectors.index, name="eigenvalue"), self.eigenvectors], axis=1
        )


@dataclass(frozen=True, eq=False, repr=False)
class RidgePath(RoundedResult):
    response: str
    maximize: bool
    configurations: pd.DataFrame  # By radius, as are the next two.
    coded: pd.DataFrame
    predictions: pd.DataFrame
    _lead: str
    _is_failing: np.ndarray  # Whether runs failed at or close by each point.

    @property
    def summary(self) -> str:
        if self._is_failing.all():
            return f"{self._lead}The whole ridge lies among those runs."
        values = self.predictions["predicted"][~self._is_failing]
        place = int(values.argmax() if self.maximize else values.argmin())
        return (
            f"{self._lead}Along the ridge{', away from those runs' if self._is_failing.any() else ''}, "
            f"the predicted {self.response} is {'highest' if self.maximize else 'lowest'} "
            f"({rough(values.iloc[place])}) at {rough(values.index[place])} coded units from the centre."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        beyond = self.predictions.index[self.predictions["extrapolated"]]
        return (f"At a radius of {rough(beyond.min())} the path has left the runs' region.",) if len(beyond) else ()

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([self.configurations, self.predictions], axis=1)


def predictions(fit: Fit, points: np.ndarray, alpha: float, runs: int | np.ndarray = 1) -> pd.DataFrame:
    centres, margins = fit.at(points), fit.margin(points, alpha, runs)
    ends = {"predicted": centres, "low": centres - margins, "high": centres + margins}
    table = pd.DataFrame({name: fit.scale.back(values) for name, values in ends.items()})
    return table.assign(extrapolated=optima.extrapolated(fit, points))


def origin(fit: Fit, fixed: Settings | None) -> tuple[np.ndarray, np.ndarray]:
    """The centre, with fixed factors at their values and categories at their best; and which factors can move."""
    factors, held = fit.seen.factors, fit.seen.held("fixed", fixed)
    if open_levels := [name for name, each in factors.items() if each.levels and name not in held]:
        best = dict(zip(factors, optima.best_point(fit, held), strict=True))
        held |= {name: best[name] for name in open_levels}
    free = np.array([name not in held and any(name in term for term in fit.terms) for name in factors])
    if not free.any():
        raise InputError("The model has no numeric factor that is free to move. The optimum has the best levels.")
    return np.array([held.get(name, 0.0) for name in factors]), free


def canonical(fit: Fit, fixed: Settings | None) -> CanonicalAnalysis:
    point, free, slopes, curves = _quadratic(fit, fixed)
    names, noise = np.array(list(fit.seen.factors), dtype=object), _noise(fit)
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(curves))
    values = np.where(abs(values) > noise, values, 0)
    if not values.any():
        raise InputError(
            "The surface is a plane, with no stationary point. Follow the steepest descent, or fit a quadratic."
        )
    vectors = vectors * np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(len(values))])
    axes = pd.DataFrame(vectors.T, pd.RangeIndex(1, len(values) + 1, name="axis"), list(names[free]))
    caveats = []
    if not free.all():
        held = setting_at(optima.whole_integers(fit.seen.settings(point, rounded=False), fit.seen.factors))
        caveats.append(f"Held still: {setting_text({name: held[name] for name in names[~free]}, fit.seen.factors)}.")
    if not values.all():
        straight = names[free][(abs(vectors[:, values == 0]) > 1e-6).any(axis=1)]
        summary = f"The surface is a ridge, with no single stationary point: it is straight along {listing(straight)}."
        return CanonicalAnalysis("ridge", None, None, None, None, values, axes, summary, tuple(caveats))
    point[free] = np.linalg.solve(curves, -slopes / 2)
    kind = "minimum" if values.min() > 0 else "maximum" if values.max() < 0 else "saddle"
    inside, predicted = not optima.extrapolated(fit, point[None])[0], float(fit.scale.back(fit.at(point[None]))[0])
    with np.errstate(over="ignore", invalid="ignore"):
        settings = setting_at(fit.seen.settings(point, rounded=False))
    # Far out on a logarithmic range, the natural value overflows.
    settings |= {
        name: np.inf if value > 0 else 0.0 for name, value in zip(names, point, strict=True) if pd.isna(settings[name])
    }
    if not inside:
        caveats.append("The stationary point lies outside the design, where the model is a guess.")
    elif fit.seen.region and fit.seen.region.holds(point[None])[0]:
        caveats.append("Runs failed at or close by the stationary point. The optimum avoids them.")
    if abs(values).min() < _FLAT * abs(values).max():
        caveats.append("One eigenvalue is near 0: the surface is almost a ridge, and the stationary point is unstable.")
    if kind != ("maximum" if fit.seen.maximize else "minimum"):
        caveats.append(f"A {kind} is not the best point: the optimum lies elsewhere.")
    where = setting_text(settings, fit.seen.factors)
    summary = f"{fit.seen.lead}The surface has a {kind} at {where}, where {fit.seen.response} is {rough(predicted)}."
    coded = pd.Series(point, list(names))
    return CanonicalAnalysis(kind, pd.Series(settings), coded, predicted, inside, values, axes, summary, tuple(caveats))


def ridge(fit: Fit, alpha: float, radii: Sequence[float] | None, fixed: Settings | None) -> RidgePath:
    start, free, slopes, curves = _quadratic(fit, fixed)
    if radii is None:
        radii = list(np.linspace(0, np.linalg.norm(fit.seen.points[:, free], axis=1).max(), 21))
    if np.ndim(radii) != 1 or not len(radii):
        raise InputError(f"radii= is a list of distances from the centre in coded units, not {radii!r}.")
    index = pd.Index([finite("radii", radius, 0) for radius in radii], name="radius")
    points, size = np.tile(start, (len(index), 1)), fit.sign * (float(np.linalg.norm(fit.slopes)) or 1)
    points[:, free] = [_lowest_on_sphere(slopes / size, curves / size, radius) for radius in index]
    coded = pd.DataFrame(points, index, list(fit.seen.factors))
    settings, predicted = fit.seen.settings(points).set_axis(index), predictions(fit, points, alpha).set_axis(index)
    is_failing = fit.seen.region.holds(points) if fit.seen.region else np.zeros(len(points), dtype=bool)
    return RidgePath(fit.seen.response, fit.seen.maximize, settings, coded, predicted, fit.seen.lead, is_failing)


def _noise(fit: Fit) -> float:
    return 1e-10 * float(np.linalg.norm(fit.slopes)) + 1e-14 * abs(fit.coefficients[0])


def _quadratic(fit: Fit, fixed: Settings | None) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The origin, the free factors, and b and B of b'x + x'Bx, read off by differences, which are exact here."""
    start, free = origin(fit, fixed)
    moving = {name for name, moves in zip(fit.seen.factors, free, strict=True) if moves}
    if any(sum(name in moving for name in term) > 2 for term in fit.terms):
        raise InputError("This analysis is for models of second order at most. The optimum can be found for any.")
    axes = np.eye(len(start))[free]
    centre, up, down = fit.at(start[None])[0], fit.at(start + axes), fit.at(start - axes)
    pairs = fit.at((start + axes[:, None] + axes).reshape(-1, len(start))).reshape(len(axes), -1)
    return start, free, (up - down) / 2, (pairs - up[:, None] - up + centre) / 2


def _lowest_on_sphere(slopes: np.ndarray, curves: np.ndarray, radius: float) -> np.ndarray:
    if radius == 0:
        return np.zeros(len(slopes))
    values, vectors = np.linalg.eigh(curves)
    pull, gaps = -vectors.T @ slopes / 2, values - values[0]

    def excess(log_shift: float) -> float:
        return float(np.linalg.norm(pull / (gaps + np.exp(log_shift))) - radius)

    least = np.log(1e-12 / radius)
    if excess(least) > 0:
        shift = np.exp(optimize.brentq(excess, least, np.log(2 * np.linalg.norm(pull) / radius), xtol=1e-13))
        return vectors @ (pull / (gaps + shift))
    # The hard case: the slope has no part along the lowest axis, so that axis makes up the distance.
    point = np.append(0, pull[1:] / (gaps[1:] + np.exp(least)))
    point[0] = np.sqrt(max(radius**2 - point @ point, 0))
    return vectors @ point
