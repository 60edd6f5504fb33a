"""Traces on many instances at a glance."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from expkit import plots
from expkit._core import tables
from expkit._core.cells import cells_of
from expkit._core.errors import InputError
from expkit._core.text import count, listing, percent
from expkit.compare import success_curves
from expkit.traces.budgets import budgets_of
from expkit.traces.conversions import at_budget, time_to_target
from expkit.traces.steps import steps_of
from expkit.views._base.blocks import Block, Sentence, Table, caveats, figure

_CELL = ["instance", "algorithm"]
# Distances to the optimum: those of the curves, and those of the table.
_LADDER = [10.0**power for power in range(2, -9, -1)]
_TARGETS = {"10": 10.0, "0.1": 0.1, "1e-4": 1e-4, "1e-8": 1e-8}


def by_instance(traces: pd.DataFrame, *, are_distances: bool) -> list[Block]:
    runs = at_budget(traces)
    budgets = budgets_of(steps_of(traces))
    worst = np.where(runs[tables.DIRECTION_PREFIX + "best"], -np.inf, np.inf)
    cells = runs.assign(ranked=runs["best"].where(runs["found"], worst)).groupby(_CELL, sort=False, observed=True)
    frame = pd.DataFrame({"runs": cells.size(), "median": cells["ranked"].median().replace([np.inf, -np.inf], np.nan)})
    values = "values at the common budget" if budgets.differ.any() else "final values"
    code = f"ek.at_budget(traces).groupby({_CELL!r})['best'].median()"
    if are_distances:
        for name, target in _TARGETS.items():
            sums = time_to_target(traces, target).groupby(_CELL, observed=True)[["time", "solved"]].sum()
            frame[f"ERT to {name}"] = sums["time"].where(sums["solved"] > 0, np.inf) / sums["solved"].clip(lower=1)
        frame["reach 1e-8"] = sums["solved"]
        text = f"The median of the runs' {values}."
        text += " The ERT is all evaluations spent per run that reached the target, and infinite if none did."
        code += f"\nsums = ek.time_to_target(traces, 1e-8).groupby({_CELL!r})[['time', 'solved']].sum()"
        code += "\nsums['time'] / sums['solved']"
    else:
        frame.insert(1, "lowest", cells["best"].min())
        frame["highest"] = cells["best"].max()
        text = f"The runs' {values}."
    if budgets.differ.any():
        frame.insert(1, "common budget", cells["cutoff"].first())
    if not runs["found"].all():
        frame.insert(1, "failed", frame["runs"] - cells["found"].sum())
        text += " In the median, failed runs count as the worst."
    order = pd.factorize(frame.index.get_level_values("instance"))[0]
    frame = frame.iloc[np.argsort(order, kind="stable")].reset_index("algorithm")
    listed = Table(frame, "instances", picks=[{"instance": name} for name in frame.index])
    return [Sentence(text, "note", code), listed, *caveats(budgets.remarks())]


def targets_reached(traces: pd.DataFrame, dimension: int) -> list[Block]:
    """The runtime distribution over all functions of one dimension and a ladder of targets.

    Algorithms that have no function in common, as those of two suites, are never set against each other.
    """
    own = traces[traces["dimension"] == dimension]
    source = f"own = traces[traces['dimension'] == {dimension}]"
    cells = cells_of(own)
    blocks: list[Block] = []
    amount, group = connected_components(cells.meetings)
    for names in (np.array(cells.algorithms)[group == each].tolist() for each in range(amount)):
        code = source if amount == 1 else f"{source}\nown = own[own['algorithm'].isin({names!r})]"
        try:
            blocks += _curves(own[own["algorithm"].isin(names)], dimension, code)
        except InputError as error:
            blocks.append(Sentence(f"In {dimension}-D: {error}", "caveat"))
    return blocks


def _curves(own: pd.DataFrame, dimension: int, source: str) -> list[Block]:
    curves = success_curves(own, _LADDER)
    functions = count(int(cells_of(own).shared.sum()), "function")
    code = f"{source}\ncurves = ek.compare.success_curves(own, {_LADDER})"
    shares = (f"{percent(share)} for {name}" for name, share in curves.at(curves.end).items())
    text = (
        f"In {dimension}-D, on {functions} with the {len(_LADDER)} targets 100, 10, ..., "
        f"1e-8, the share that runs reach is in the end {listing(shares, quote=False)}. "
        "Runs that stopped are not restarted."
    )
    doubts = caveats(curves.limit_caveats)
    return [Sentence(text, code=code), figure(plots.success_over_time, curves, "curves"), *doubts]
