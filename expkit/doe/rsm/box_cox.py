"""The power of the response that suits a model best (Box and Cox 1964)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, stats

from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import confidence, number
from expkit._stats import transforms
from expkit.doe.rsm.least_squares import Fit
from expkit.doe.rsm.scales import Scale

_POWERS = np.linspace(-2, 2, 81)
_ROUND_POWERS = (-1.0, -0.5, 0.0, 0.5, 2.0)


@dataclass(frozen=True, eq=False, repr=False)
class BoxCox(Result):
    response: str
    power: float
    interval: tuple[float, float]
    recommended: float  # 1 if the interval holds it, else the nearest round power.
    alpha: float
    _shift: float
    _profile: pd.Series

    @property
    def summary(self) -> str:
        scaled = Scale(self.recommended, self._shift).label(self.response)
        advice = "no transformation is needed" if self.recommended == 1 else f"fit {scaled}"
        return (
            f"The best power is {self.power:.2f} ({confidence(self.alpha)} interval {self.interval[0]:.2f} to "
            f"{self.interval[1]:.2f}), so {advice}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        (low, high), found = self.interval, []
        if low == _POWERS[0] or high == _POWERS[-1]:
            found.append("Only powers from -2 to 2 are tried, and the interval reaches an end of that range.")
        if not low <= self.recommended <= high:
            found.append(f"The nearest round power, {number(self.recommended)}, lies outside the interval.")
        return tuple(found)

    def to_frame(self) -> pd.DataFrame:
        """The log-likelihood of each power, less that of the best."""
        return self._profile.rename("log likelihood").rename_axis("power").to_frame()

    def display_frame(self) -> pd.DataFrame:
        return self.to_frame().loc[sorted({-1.0, -0.5, 0.0, 0.5, 1.0, 2.0, self.power})].reset_index().round(2)


def box_cox(fit: Fit, alpha: float) -> BoxCox:
    logs = Scale(0, fit.scale.shift).forward(fit.seen.values, fit.seen.response)
    if fit.df == 0 or abs(fit.seen.within(logs)).max() <= 1e-14 * max(abs(logs).max(), 1):
        raise InputError("Box-Cox compares residuals, and this fit has none. Add runs, or fit fewer terms.")

    def likelihood(power: float) -> float:
        values = transforms.box_cox(logs, power)
        residuals = fit.regress(values)[1]
        return float(-len(logs) / 2 * np.log(max(residuals @ residuals, 1e-24 * (values @ values))))

    powers = _POWERS.round(2)[:: 1 if len(logs) <= 50_000 else 10]
    profile = pd.Series([likelihood(power) for power in powers], index=powers)
    top = int(profile.argmax())
    around = powers[max(top - 1, 0)], powers[min(top + 1, len(powers) - 1)]
    best = optimize.minimize_scalar(lambda power: -likelihood(power), bounds=around, method="bounded")
    profile.loc[float(best.x)] = -best.fun
    profile = profile.sort_index()
    cut, power = profile.max() - stats.chi2.isf(alpha, 1) / 2, float(profile.idxmax())

    def end(inside: int, outside: int) -> float:
        if not 0 <= outside < len(profile):
            return float(profile.index[inside])
        return optimize.brentq(lambda each: likelihood(each) - cut, *profile.index[[inside, outside]], xtol=1e-6)

    first, last = np.flatnonzero(profile >= cut)[[0, -1]]
    low, high = end(first, first - 1), end(last, last + 1)
    recommended = 1.0 if low <= 1 <= high else min(_ROUND_POWERS, key=lambda each: abs(each - power))
    return BoxCox(fit.seen.response, power, (low, high), recommended, alpha, fit.scale.shift, profile - profile.max())
