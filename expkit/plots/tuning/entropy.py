"""How a tuning narrows its parameters."""

import numpy as np

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit.plots import theme
from expkit.plots.registry import plot
from expkit.plots.theme import Spec
from expkit.tuning.analysis.entropy import Entropy


@plot
def entropy_curves(entropy: Entropy, *, against: str = "runs", operators: bool = False) -> Spec:
    """The entropy of each parameter, or operator, over the "runs" or at the first stage to reach each "performance"."""
    by_runs = one_of("against", against, ("runs", "performance")) == "runs"
    table, performance = entropy.to_frame(), entropy.performance.to_numpy()
    names = list(table.index[table["kind"] == ("operator" if operators else "parameter")])
    if not names:
        raise InputError("There are no operators. Name them in entropy(..., operators=).")
    record = np.minimum.accumulate(-performance if entropy._maximize else performance)
    stages = by_runs | (np.diff(record, prepend=np.inf) < 0)
    x = (entropy.course.index.to_numpy() if by_runs else performance)[stages]
    colours = theme.colours(names, names[: len(theme.PALETTE)])
    data = [
        theme.legend_entry(
            theme.label(name, 30),
            x=x,
            y=entropy.course[name].to_numpy()[stages],
            mode="lines" if by_runs and len(x) > 1 else "lines+markers",
            line={"color": colours.get(name, theme.FAINT)},
            showlegend=name in colours,
        )
        for name in names
    ]
    if entropy._drift is not None and not operators:
        line = {"color": theme.GREY, "dash": "dash"}
        data.append(
            theme.legend_entry("1 in 20 idle parameters drifts below", x=x, y=entropy._drift[stages], line=line)
        )
    title = "runs" if by_runs else f"{theme.label(str(entropy.performance.name))} of the worst parent (better →)"
    xaxis = theme.axis(title, autorange=True if by_runs or entropy._maximize else "reversed")
    return {"data": data, "layout": theme.layout(420, xaxis=xaxis, yaxis=theme.axis("entropy (bits)"))}
