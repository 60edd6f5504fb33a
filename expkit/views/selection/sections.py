"""What each section of algorithm selection shows."""

import numpy as np

from expkit._core.text import count, rough
from expkit.plots.selection import methods
from expkit.plots.selection import scenario as plots
from expkit.views._base.blocks import Block, Sentence, caveats, figure, table
from expkit.views._base.controls import Settings
from expkit.views.selection.data import SelectionData

_MOST_DRAWN = 20


def algorithms(view: SelectionData, settings: Settings) -> list[Block]:
    scenario = view.scenario(settings)[0]
    note = (
        "The virtual best takes the best algorithm on each instance. A marginal contribution is what it loses without "
        "that algorithm, which is little for two that are alike; the Shapley value shares the credit between them."
    )
    if len(scenario.algorithms) > _MOST_DRAWN:
        note += f" The figure has the best {_MOST_DRAWN}."
    return [
        Sentence(scenario.summary),
        figure(plots.algorithm_contributions, scenario, "scenario", most=_MOST_DRAWN),
        Sentence(note, "note"),
        table(scenario, "contributions"),
        *caveats(scenario),
        *(Sentence(text, "caveat") for text in view.doubts(settings)),
    ]


def pair(view: SelectionData, settings: Settings) -> list[Block]:
    scenario, a, b = view.scenario(settings)[0], settings["a"], settings["b"]
    costs = scenario.costs[[a, b]].to_numpy()
    wins, _, losses = np.bincount(plots.sides_of(scenario, a, b), minlength=3).tolist()
    both = (costs.max(axis=1) if scenario.maximize else costs.min(axis=1)).mean()
    verdict = (
        f"{a} is {'faster' if view.is_timed(settings) else 'better'} on {count(wins, 'instance')} and {b} on "
        f"{losses:,}. The better of the two on each has {scenario._in_words(both)}, against "
        f"{rough(costs[:, 0].mean(), 4)} and {rough(costs[:, 1].mean(), 4)} alone."
    )
    note = "Points far from the diagonal on both of its sides are what a selector can gain from."
    if view.is_timed(settings) and view.has_replicates:
        note += " A time is a mean with unsolved runs at the cutoff, and is in the margin if no run succeeded."
    return [Sentence(verdict), figure(plots.instance_scatter, scenario, "scenario", a=a, b=b), Sentence(note, "note")]


def winners(view: SelectionData, settings: Settings) -> list[Block]:
    scenario, x, y = view.scenario(settings)[0], settings["map_x"], settings["map_y"]
    if x is None:
        return []
    best, tied, unsolved = plots.wins_of(scenario)
    if len(wins := best.value_counts()):
        verdict = f"Of {count(len(best), 'instance')}, {wins.index[0]} wins the most alone: {wins.iloc[0]:,}"
    else:
        verdict = f"None of {count(len(best), 'instance')} has a sole winner"
    if tied.any():
        verdict += f". The best are tied on {tied.sum():,}"
    if unsolved.any():
        verdict += f". No algorithm solves {unsolved.sum():,}"
    note = "Where a colour has a region of its own, a selector can learn it. A narrow win looks the same as a wide one."
    if {x, y} & set(plots.COMPONENTS):
        note += " The components are the principal ones of the features' ranks, with missing values ranked lowest."
    return [Sentence(f"{verdict}."), figure(plots.winner_map, scenario, "scenario", x=x, y=y), Sentence(note, "note")]


def selectors(view: SelectionData, settings: Settings) -> list[Block]:
    if (found := view.comparison(settings)) is None:
        return []
    comparison, code = found
    blocks: list[Block] = [Sentence(comparison.summary, code=code)]
    if not settings["all_selectors"] and len(comparison.scenario.features.columns):
        text = (
            "These are the quick methods only. For the forests, the default selector among them, press "
            "“Compare all selectors” in the explorer, or give expkit report --all-selectors."
        )
        blocks.append(Sentence(text, "note"))
    if comparison.scenario.has_gap:
        blocks.append(figure(methods.selector_gaps, comparison, "comparison"))
    return [*blocks, table(comparison, "selectors"), *caveats(comparison)]


def online(view: SelectionData, settings: Settings) -> list[Block]:
    if not settings["play"]:
        return []
    result, code = view.online(settings)
    note = "The curve rises by what each instance costs above the virtual best. A jump is a timeout that was avoidable."
    races = [figure(methods.gamble_shares, result, "online", instance=name) for name in [settings["played"]] if name]
    return [
        Sentence(result.summary, code=code),
        figure(methods.gamble_curve, result, "online"),
        Sentence(note, "note"),
        figure(methods.gamble_allocators, result, "online"),
        *races,
        *caveats(result),
    ]
