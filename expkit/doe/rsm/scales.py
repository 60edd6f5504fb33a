"""The scale on which a response is modelled. Every scale rises with the response, so better stays better."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from expkit._core.arguments import finite, one_of
from expkit._core.errors import InputError
from expkit._core.text import number
from expkit._stats.transforms import from_power, to_power

POWERS = {"none": 1.0, "log": 0.0, "square root": 0.5, "inverse": -1.0}


@dataclass(frozen=True)
class Scale:
    """`to_power` of the response plus a shift."""

    power: float = 1.0
    shift: float = 0.0

    @property
    def logarithmic(self) -> bool:
        """Whether a logarithmic axis suits the response."""
        return self.power <= 0 and not self.shift

    def forward(self, values: ArrayLike, name: str) -> np.ndarray:
        shifted = np.asarray(values, dtype=float) + self.shift
        if self.power == 1:
            return shifted
        if (shifted < 0).any() or (self.power <= 0 and (shifted == 0).any()):
            raise InputError(
                f"This transformation needs values above 0, but {self._shifted(name)} goes down to "
                f"{number(shifted.min())}. Add a constant to the response with shift=."
            )
        with np.errstate(over="ignore"):
            found = to_power(shifted, self.power)
        if abs(found).max() > 1e150:
            raise InputError(f"{self.label(name)} is too large to compute with. Choose a power nearer to 0.")
        return found

    def back(self, values: np.ndarray) -> np.ndarray:
        """A value that no response maps to becomes the nearest end of the response's range."""
        return (values if self.power == 1 else from_power(values, self.power)) - self.shift

    def label(self, name: str) -> str:
        inner = self._shifted(name)
        wrapped = f"({inner})" if self.shift else inner
        named = {1.0: inner, 0.0: f"ln({inner})", 0.5: f"sqrt({inner})", -1.0: f"-1/{wrapped}"}
        return named.get(self.power, f"{'-' * (self.power < 0)}{wrapped}^{number(self.power)}")

    def _shifted(self, name: str) -> str:
        return f"{name} {'-' if self.shift < 0 else '+'} {number(abs(self.shift))}" if self.shift else name


def power_of(transformation: str | float | None) -> float | None:
    """None stands for a power that Box-Cox is to choose."""
    if transformation is None:
        return 1.0
    if isinstance(transformation, str):
        return POWERS.get(one_of("transformation", transformation, [*POWERS, "box-cox"]))
    power = finite("transformation", transformation)
    return power if abs(power) > 1e-6 else 0.0
