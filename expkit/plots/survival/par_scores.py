"""How far each algorithm is behind the winner, and how firm the ranking is."""

import numpy as np

from expkit._core.arguments import whole
from expkit._core.text import confidence, p_value, rough
from expkit.plots import series, theme
from expkit.plots.registry import plot
from expkit.plots.theme import Spec
from expkit.survival.par_scores import Standings

_MOST_ROWS = 15


@plot
def score_leads(result: Standings, *, most: int = _MOST_ROWS) -> Spec:
    """The winner's lead over its `most` nearest rivals, in score and in successes. Filled marks are significant."""
    winner, pairs = result._names[0], result._own_pairs.head(whole("most", most))
    names, colours = list(pairs["b"]), series.colours(result._times.roster, result._names)
    is_set = result._samples.is_paired
    traces = []
    for place, pair in enumerate(pairs.to_dict("records")):
        colour = colours.get(pair["b"], theme.GREY)
        for panel, keys in (("", ("lead", "low", "high")), ("2", ("solved more", "solved low", "solved high"))):
            value, low, high = (pair[key] for key in keys)
            test = f", corrected {p_value(pair['adjusted pvalue'])}" * (not panel)
            symbol = "diamond" if panel else "circle" if pair["significant"] else "circle-open"
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "x": np.array([value]),
                    "y": [place],
                    "xaxis": f"x{panel}",
                    "error_x": series.bars(np.array([value]), low, high, colour),
                    "marker": {"color": colour, "size": 9, "symbol": symbol, "line": {"width": 1.5, "color": colour}},
                    "name": theme.label(pair["b"]),
                    "hovertemplate": theme.label(f"{rough(value)} ({rough(low)} to {rough(high)}){test}", 100),
                }
            )
    zero = {"zeroline": True, "zerolinecolor": theme.GREY, "zerolinewidth": 1.5, "rangemode": "tozero"}
    layout = series.rows(names, theme.axis(f"lead in {result.measure}", domain=[0, 0.54], **zero))
    solved = "more instances solved" if is_set else "more runs solved"
    layout["xaxis2"] = theme.axis(solved, domain=[0.62, 1], anchor="y", **zero, tickformat="" if is_set else ".0%")
    layout["yaxis"] |= {"showline": False, "mirror": False}
    heading = f"{theme.label(winner, 40)} against each rival, with {confidence(result.alpha)} intervals"
    layout["title"] = {"text": heading, "font": {"size": 14}, "xref": "paper", "x": 0}
    layout["margin"]["t"] += 20
    layout["height"] += 20
    return {"data": traces, "layout": layout}


@plot
def rank_stability(result: Standings, *, most: int = _MOST_ROWS) -> Spec:
    """The ranks of the best `most` algorithms, with the range that they take when the instances are resampled."""
    result._all.require_shared()
    ranking, colours = result.ranking.head(whole("most", most)), series.colours(result._times.roster, result._names)
    # The ranking puts none before one that beats it, which with holes may not be the order of the scores.
    scores = result.ranking[result.measure]
    ranks = scores.rank().to_numpy() if scores.is_monotonic_increasing else np.arange(1.0, len(scores) + 1)
    traces = []
    for place, (name, row) in enumerate(ranking.iterrows()):
        colour, rank = colours.get(name, theme.GREY), ranks[place : place + 1]
        low, high = np.minimum(rank, row["rank low"]), np.maximum(rank, row["rank high"])
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": rank,
                "y": [place],
                "error_x": series.bars(rank, low, high, colour),
                "marker": {"color": colour, "size": 9},
                "name": theme.label(name),
                "hovertemplate": f"ranks {low[0]:g} to {high[0]:g}; first in {row['first']:.0%}",
            }
        )
    last = float(ranking["rank high"].max())
    title = f"rank by {result.measure}, with the range in {confidence(result.alpha)} of resamples"
    xaxis = theme.axis(title, range=[0.5, max(last, len(ranking)) + 0.5], tick0=1, dtick=int(last // 20) + 1)
    return {"data": traces, "layout": series.rows(list(ranking.index), xaxis)}
