"""Axes and colour bars, and the settings of their scales and ticks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expkit._core.text import number
from expkit.plots import theme
from expkit.plots.theme import GREY, Spec

SHARE: Spec = {"range": [-0.02, 1.02], "tickformat": ".0%"}
ZERO_LINE: Spec = {"zeroline": True, "zerolinecolor": GREY}
# For many names along the horizontal axis.
UPRIGHT_LABELS: Spec = {"tickangle": -90, "tickfont": {"size": 10}}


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
