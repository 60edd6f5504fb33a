"""Axes and colour bars, and the settings of their scales and ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from expkit._core.text import number, rough
from expkit.plots._base import draw, theme
from expkit.plots._base.theme import GREY, Spec

SHARE: Spec = {"range": [-0.02, 1.02], "tickformat": ".0%"}
ZERO_LINE: Spec = {"zeroline": True, "zerolinecolor": GREY}
# For many names along the horizontal axis.
UPRIGHT_LABELS: Spec = {"tickangle": -90, "tickfont": {"size": 10}}
# A margin's distance from the scale, as a share of the scale's length.
_MARGIN = 0.08
_WIDE = 100


def axis(title: str | None, **settings: Any) -> Spec:
    return {
        "title": {"text": title, "standoff": 10, "font": {"size": 14}},
        "automargin": True,
        "showline": True,
        "mirror": True,
        "linecolor": GREY,
        "ticks": "outside",
        "tickcolor": GREY,
        "gridcolor": "rgba(128,128,128,0.15)",
        "zeroline": False,
        "exponentformat": "power",
        "minexponent": 7,
        "separatethousands": True,
        **settings,
    }


def value_axis(title: str, values: np.ndarray, logarithmic: bool) -> Spec:
    shown = values[np.isfinite(values)]
    if logarithmic and len(shown) and shown.min() > 0:
        return axis(title, **log_scale(shown.min(), shown.max(), 0.06))
    return axis(title)


def colour_bar(title: str | None, **settings: Any) -> Spec:
    look = {"thickness": 14, "outlinecolor": GREY, "outlinewidth": 0.5, "ypad": 0}
    return {"title": {"text": title, "side": "right", "font": {"size": 13}}, **look, **settings}


def named_ticks(names: Sequence[str], most: int) -> Spec:
    labels = theme.labels(names, most)
    return {"tickvals": list(range(len(names))), "ticktext": [labels[name] for name in names]}


def log_scale(low: float, high: float, room: float = 0) -> Spec:
    """Ticks with whole labels: plotly's own show a bare 2 for 200."""
    first, last = float(np.log10(low)), float(np.log10(high))
    pad = room * (last - first or 1)
    scale: Spec = {"type": "log", "range": [first - pad, last + pad]}
    if last - first >= 3.5:
        return scale | {"dtick": int((last - first) // 8) + 1}
    if last - first + 2 * pad < 1:  # Within a decade, plotly's own ticks are whole.
        return scale
    ticks = [step * 10.0**power for power in range(int(np.floor(first)), int(last) + 2) for step in (1, 2, 5)]
    return scale | {"tickvals": ticks, "ticktext": [number(tick) for tick in ticks]}


def sparse_log_scale(low: float, high: float, panels: int = 1) -> Spec:
    """With labels that do not touch, also in one of several narrow panels."""
    scale, decades = log_scale(low, high, 0.03), np.log10(high / low)
    if decades >= (3 if panels == 1 else 1.5):
        ticks: Spec = {"dtick": int(decades // 4) + 1, "minexponent": 4}
        return scale if panels == 1 else {"type": "log", "range": scale["range"], **ticks}
    if decades < 0.5:
        return scale | {"nticks": 6 if panels == 1 else 4}
    steps = (1, 3) if panels > 1 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
    marks = [step * 10.0**power for power in range(int(np.log10(low)) - 1, int(np.log10(high)) + 2) for step in steps]
    short: Spec = {"tickformat": "~s"} if panels > 1 and high >= 1e4 else {"ticktext": list(map(number, marks))}
    return {"type": "log", "range": scale["range"], "tickvals": marks, **short}


@dataclass(frozen=True)
class MarginScale:
    """From `low` to `high`, which are logarithms if `is_log`. What is not finite lies past the high end."""

    low: float
    high: float
    is_log: bool
    has_zero: bool
    # The name of the upper margin, or "" for none.
    beyond: str

    @classmethod
    def of(cls, values: np.ndarray, beyond: str, *, log: bool | None = None) -> "MarginScale":
        """By default logarithmic where the values span decades, and most would crowd at the low end."""
        known = values[np.isfinite(values)]
        positive = known[known > 0]
        if not len(positive) or known.min() < 0:
            log = False
        elif log is None:
            log = bool(positive.max() > _WIDE * positive.min() and positive.max() > 10 * np.median(positive))
        placed = np.log10(positive) if log else known
        low, high = (float(placed.min()), float(placed.max())) if len(placed) else (0.0, 0.0)
        room = max(0.5, abs(low) / 100) if low == high else 0
        has_zero = log and len(positive) < len(known)
        return cls(low - room, high + room, log, has_zero, beyond if len(known) < values.size else "")

    def place(self, values: np.ndarray) -> np.ndarray:
        placed = np.where(values == 0, self._at(-_MARGIN), values) if self.has_zero else values
        return np.where(np.isfinite(values), placed, self._at(1 + _MARGIN))

    def texts(self, values: np.ndarray) -> list[str]:
        return [rough(value, 4) if np.isfinite(value) else self.beyond for value in values.tolist()]

    @property
    def ends(self) -> list[float]:
        return [self._at(share) for share in self._reach]

    def axis(self, title: str) -> Spec:
        ticks = [(tick, _tick(tick)) for tick in self._ticks()]
        ticks += [(self._at(centre), name) for centre, name in self._margins]
        return axis(
            title,
            type="log" if self.is_log else "linear",
            range=[self.low + share * (self.high - self.low) for share in self._reach],
            tickvals=[tick for tick, _ in ticks],
            ticktext=[text for _, text in ticks],
            tickangle=0,
        )

    def bands(self, along: Literal["x", "y"]) -> list[Spec]:
        """The shading of the margins."""
        return [
            draw.shade(self._at(centre - _MARGIN / 2), self._at(centre + _MARGIN / 2), "rgba(128,128,128,0.15)", along)
            for centre, _ in self._margins
        ]

    @property
    def _margins(self) -> list[tuple[float, str]]:
        """The centre and the name of each."""
        margins = [(-_MARGIN, "0")] if self.has_zero else []
        return [*margins, (1 + _MARGIN, self.beyond)] if self.beyond else margins

    @property
    def _reach(self) -> tuple[float, float]:
        return -_MARGIN * (0.5 + self.has_zero), 1 + _MARGIN * (0.5 + bool(self.beyond))

    def _at(self, share: float) -> float:
        place = self.low + share * (self.high - self.low)
        return float(10 ** min(place, 308)) if self.is_log else place

    def _ticks(self) -> list[float]:
        length = self.high - self.low
        if self.is_log and length >= 1:
            powers = range(int(np.floor(self.low)), int(np.floor(self.high)) + 1, int(length // 8) + 1)
            ticks = [digit * 10.0**power for power in powers for digit in ((1, 2, 5) if length < 2.5 else (1,))]
        else:
            first, last = self._at(0), self._at(1)
            power = 10.0 ** np.floor(np.log10((last - first) / 7))
            step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= (last - first) / 7)
            ticks = [float(f"{(np.ceil(first / step) + place) * step:.12g}") for place in range(8)]
        # A label at the very end would touch that of the margin.
        return [tick for tick in ticks if self._at(-1e-9) <= tick <= self._at(0.96 if self.beyond else 1 + 1e-9)]


def _tick(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e7 or len(digits := np.format_float_scientific(value, trim="-")) > 9:
        return number(value)
    factor, power = digits.split("e")
    return ("" if factor == "1" else f"{factor}×") + f"10<sup>{int(power)}</sup>"
