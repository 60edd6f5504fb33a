"""Settings that do well whatever the noise factors are (Kleijnen, in Bartz-Beielstein et al. 2010, ch. 3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, finite, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_spread
from expkit._core.result import Result
from expkit._core.text import listing, p_value, percent, rough
from expkit._stats.bootstrap import percentile_interval
from expkit.doe import point_runs as grouping
from expkit.doe.designs.factors import Factors, coded, natural
from expkit.doe.robust.noise_model import NoiseModel, Tradeoff, noise_moments
from expkit.doe.settings import Points, as_table, setting_at, setting_text

MOST_DECISION_FACTORS = 12
_LIMITS = 100
_SHOWN_ROWS = 8
_MEASURES = ("mean", "sd", "mean low", "mean high", "sd low", "sd high")


@dataclass(frozen=True, eq=False, repr=False)
class RobustSettings(Result):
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
    _tradeoff: Tradeoff
    _caveats: tuple[str, ...]
    _lead: str

    def setting(self, max_sd: float) -> dict[str, Any]:
        """The setting with the best mean among those whose standard deviation is at most `max_sd`."""
        if (point := self._tradeoff.best(finite("max_sd", max_sd, 0))) is None:
            least = rough(self.front["sd"].iloc[0], 4)
            raise InputError(f"No setting has a standard deviation of {max_sd} or less. The least is {least}.")
        return setting_at(natural(self.factors, point), 0)

    def predict(self, points: Points) -> pd.DataFrame:
        """The `mean` and `sd` over the noise, for a table or a dict of the decision factors."""
        table = as_table(points)
        means, sds = self._tradeoff.model.moments(coded(self.factors, table).to_numpy())
        return pd.DataFrame({"mean": means[:, 0], "sd": sds[:, 0]}, table.index)

    @property
    def summary(self) -> str:
        steady, best = self.front.iloc[0], self.front.iloc[-1]
        where = [setting_text(setting_at(self.front[list(self.factors)], row)) for row in (0, -1)]
        opening = (
            f"{self._lead}The {'highest' if self.maximize else 'lowest'} mean {self.response}, {rough(best['mean'])}, "
            f"is at {where[1]}, "
            f"with a standard deviation of {rough(best['sd'])} over {listing(self.noise, quote=False)}"
        )
        if len(self.front) == 1:
            return f"{opening}; no setting is steadier."
        return f"{opening}; {where[0]} lowers that to {rough(steady['sd'])}, for a mean of {rough(steady['mean'])}."

    @property
    def caveats(self) -> tuple[str, ...]:
        return self._caveats

    def to_frame(self) -> pd.DataFrame:
        return self.front.copy()

    def display_frame(self) -> pd.DataFrame:
        rows = np.unique(np.linspace(0, len(self.front) - 1, _SHOWN_ROWS).round().astype(int))
        return rounded_to_spread(self.front.iloc[rows])


def robust_settings(
    data: pd.DataFrame,
    response: str,
    factors: Any,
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
    known = grouping.given_factors(data, response, factors)
    names, generator = tuple(tables.as_list(noise)), np.random.default_rng(rng)
    decisions = {name: factor for name, factor in known.items() if name not in names}
    if not names or not decisions or len(decisions) + len(names) != len(known):
        raise InputError(f"noise= names some but not all of {listing(known)}, once each, not {listing(names)}.")
    if len(decisions) > MOST_DECISION_FACTORS:
        raise InputError(f"There are {len(decisions)} decision factors. Screen them to {MOST_DECISION_FACTORS} first.")
    grouping.require_free_names(decisions, *_MEASURES)
    noises = {name: known[name] for name in names}
    runs = grouping.point_runs(data, response, decisions | noises, maximize, factors)
    grouping.require_variation(runs, response)
    model = NoiseModel(decisions, noises, runs, *noise_moments(noises, noise_mean, noise_covariance))
    upward, failures = runs.seen.maximize, runs.seen.failures
    # A setting that fails under any noise is not robust.
    tradeoff = Tradeoff(model, -1 if upward else 1, generator, failures.region(decisions, {}) if failures else None)
    points = tradeoff.front(_LIMITS)

    refits = model.simulated(whole("simulations", simulations, 20), generator)
    fitted, simulated = model.moments(points), model.moments(points, refits)
    bounds = [end for each in simulated for end in percentile_interval(each.T, alpha)]
    columns = dict(zip(_MEASURES, [fitted[0][:, 0], fitted[1][:, 0], *bounds], strict=True))
    caveats = (*runs.caveats, *_model_caveats(model, response, alpha))
    front = natural(decisions, points).assign(**columns)
    fronts = tradeoff.simulated_fronts(points, refits)
    return RobustSettings(response, decisions, names, upward, alpha, front, fronts, tradeoff, caveats, runs.seen.lead)


def _model_caveats(model: NoiseModel, response: str, alpha: float) -> list[str]:
    found = [
        f"The model explains {percent(model.r_squared)} of the variance of {response}. The rest, a standard deviation "
        f"of {rough(model.residual_sd)}, is taken to be the same at every setting. Confirm a setting with new runs."
    ]
    if (pvalue := model.interaction_pvalue()) > alpha:
        found.append(
            f"The runs do not show that any setting changes the effect of the noise ({p_value(pvalue)}), "
            "so the differences in standard deviation may be chance."
        )
    return found
