"""How a tuning narrows its parameters."""

from typing import Literal, get_args

import numpy as np

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit.plots import theme
from expkit.plots._base import draw
from expkit.plots._base.axes import axis
from expkit.plots._base.layouts import figure
from expkit.plots.registry import plot
from expkit.plots.theme import Spec
from expkit.tuning.analysis.entropy import Entropy

Against = Literal["runs", "performance"]


@plot
def entropy_curves(entropy: Entropy, *, against: Against = "runs", operators: bool = False) -> Spec:
    """The entropy of each parameter, or operator, over the "runs" or at the first stage to reach each "performance"."""
    by_runs = one_of("against", against, get_args(Against)) == "runs"
    table, performance = entropy.to_frame(), entropy.performance.to_numpy()
    names = list(table.index[table["kind"] == ("operator" if operators else "parameter")])
    if not names:
        raise InputError("There are no operators. Name them in entropy(..., operators=).")
    record = np.minimum.accumulate(-performance if entropy._maximize else performance)
    stages = by_runs | (np.diff(record, prepend=np.inf) < 0)
    x = (entropy.course.index.to_numpy() if by_runs else performance)[stages]
    colours = theme.colours(names, names[: len(theme.PALETTE)])
    mode, data = "lines" if by_runs and len(x) > 1 else "lines+markers", []
    for name in names:
        y, colour = entropy.course[name].to_numpy()[stages], colours.get(name, theme.FAINT)
        data.append(draw.line(x, y, colour, mode=mode, name=theme.label(name, 30), showlegend=name in colours))
    if entropy._drift is not None and not operators:
        name = "1 in 20 idle parameters drifts below"
        data.append(draw.line(x, entropy._drift[stages], theme.GREY, dash="dash", name=name))
    title = "runs" if by_runs else f"{theme.label(str(entropy.performance.name))} of the worst parent (better →)"
    xaxis = axis(title, autorange=True if by_runs or entropy._maximize else "reversed")
    return figure(data, xaxis, axis("entropy (bits)"), 420)
