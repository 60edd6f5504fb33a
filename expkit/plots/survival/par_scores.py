"""How far each algorithm is behind the winner, and how firm the ranking is."""

import numpy as np

from expkit._core.arguments import whole
from expkit._core.text import confidence, p_value, rough
from expkit.plots._base import draw, series, theme
from expkit.plots._base.axes import ZERO_LINE, axis
from expkit.plots._base.layouts import heading, row_figure
from expkit.plots._base.registry import plot
from expkit.plots._base.theme import Spec
from expkit.survival.par_scores import Standings

_MOST_ROWS = 15


@plot
def score_leads(result: Standings, *, most: int = _MOST_ROWS) -> Spec:
    """The winner's lead over its `most` nearest rivals, in score and in successes. Filled marks are significant."""
    winner = result.names[0]
    pairs = result.winners_pairs.head(whole("most", most))
    names, colours = list(pairs["b"]), series.colours(result.times.roster, result.names)
    is_set = result.samples.is_paired
    traces = []
    for place, pair in enumerate(pairs.to_dict("records")):
        colour = colours.get(pair["b"], theme.GREY)
        for panel, keys in (("", ("lead", "low", "high")), ("2", ("solved more", "solved low", "solved high"))):
            value, low, high = (pair[key] for key in keys)
            test = "" if panel else f", corrected {p_value(pair['adjusted pvalue'])}"
            look = {
                "symbol": "diamond" if panel else "circle" if pair["significant"] else "circle-open",
                "outline": {"width": 1.5, "color": colour},
                "name": theme.label(pair["b"]),
                "hovertemplate": theme.label(f"{rough(value)} ({rough(low)} to {rough(high)}){test}", 100),
            }
            traces.append(draw.estimate(place, value, low, high, colour, 9, xaxis=f"x{panel}", **look))
    zero = ZERO_LINE | {"zerolinewidth": 1.5, "rangemode": "tozero"}
    solved = axis("more instances solved", **zero) if is_set else axis("more runs solved", tickformat=".0%", **zero)
    title = heading(f"{theme.label(winner, 40)} against each rival, with {confidence(result.alpha)} intervals")
    return row_figure(traces, names, axis(f"lead in {result.measure}", **zero), xaxis2=solved, taller=20, title=title)


@plot
def rank_stability(result: Standings, *, most: int = _MOST_ROWS) -> Spec:
    """The ranks of the best `most` algorithms, with the range that they take when the instances are resampled."""
    result.every.require_shared()
    ranking = result.ranking.head(whole("most", most))
    colours = series.colours(result.times.roster, result.names)
    # The ranking puts none before one that beats it, which with holes may not be the order of the scores.
    scores = result.ranking[result.measure]
    ranks = scores.rank().to_numpy() if scores.is_monotonic_increasing else np.arange(1.0, len(scores) + 1)
    traces = []
    for place, (name, row) in enumerate(ranking.iterrows()):
        colour = colours.get(name, theme.GREY)
        rank = ranks[place]
        low, high = np.minimum(rank, row["rank low"]), np.maximum(rank, row["rank high"])
        hover = f"ranks {low:g} to {high:g}; first in {row['first']:.0%}"
        traces.append(draw.estimate(place, rank, low, high, colour, name=theme.label(name), hovertemplate=hover))
    last = float(ranking["rank high"].max())
    title = f"rank by {result.measure}, with the range in {confidence(result.alpha)} of resamples"
    xaxis = axis(title, range=[0.5, max(last, len(ranking)) + 0.5], tick0=1, dtick=int(last // 20) + 1)
    return row_figure(traces, list(ranking.index), xaxis)
