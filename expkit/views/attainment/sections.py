"""What each section of the attainment views shows."""

import math
from typing import Any

from expkit._core.text import count, listing
from expkit.attainment import MultistageTest, multistage_test, pairwise_tests
from expkit.attainment.permutation import PERMUTATIONS
from expkit.attainment.run_arrays import level_of
from expkit.plots import theme
from expkit.plots.attainment import permutation
from expkit.plots.attainment.difference import attainment_difference
from expkit.plots.attainment.many_objectives import attainment_surface_3d, parallel_coordinates
from expkit.plots.attainment.moments import attainment_second_order
from expkit.plots.attainment.plane import Plane
from expkit.plots.attainment.surfaces import attainment_slice, attainment_surfaces
from expkit.views._base.blocks import Block, Sentence, Table, call, caveats, figure, table
from expkit.views._base.controls import Settings
from expkit.views.attainment.data import FrontsView

# Order 2 sweeps once for each anchor goal, so it gets fewer labellings than the default.
_MULTISTAGE_PERMUTATIONS = 1000
_ON_SHOW = ("reference", "log_x", "log_y")


def surfaces(view: FrontsView, settings: Settings) -> list[Block]:
    result, level, (low, high) = view.result(settings), settings["level"], settings["band"]
    chosen = settings["algorithms"]
    sizes = sorted({result.n_runs[name] for name in chosen})
    needed = listing((f"{level_of(level, size)} of {size}" for size in sizes), most=4, quote=False)
    text = f"Each line bounds the goals that at least {needed} runs attain ({result._space.context})."
    if sizes == [1]:
        text = f"Each line bounds the goals that a single run attains ({result._space.context})."
    plot = figure(
        attainment_surfaces,
        result,
        "eaf",
        percentiles=level,
        algorithms=None if chosen == theme.in_colour(result, None) else chosen,
        band=(low, high) if low < high else None,
        raw_runs=settings["raw_runs"],
        **view.plane_options(settings),
    )
    doubts = list(view.cached(("caveats", result, *chosen), lambda: result._caveats(chosen)))
    if ignored := view.objectives_but(*view.axes(settings)):
        doubts.append(f"This is a projection that ignores {listing(ignored, quote=False)}.")
    return [Sentence(text), plot, *(Sentence(doubt, "caveat") for doubt in doubts)]


def all_objectives(view: FrontsView, settings: Settings) -> list[Block]:
    axes, level, chosen = view.axes(settings), settings["level"], settings["algorithms"]
    solid = f"What {level:g}% of the runs attain in {listing(axes, quote=False)}. Drag to turn it."
    return [
        Sentence(solid, code="solid = " + view.eaf_code(settings, axes)),
        figure(attainment_surface_3d, view.of_axes(settings), "solid", percentile=level, algorithms=chosen),
        Sentence("Each line is one point of one run.", code="whole = " + view.eaf_code(settings, view.objectives)),
        figure(parallel_coordinates, view.whole(settings), "whole", algorithms=chosen),
    ]


def difference(view: FrontsView, settings: Settings) -> list[Block]:
    a, b = settings["a"], settings["b"]
    if b is None:
        return []
    test, options = view.test(settings), view.plane_options(settings)
    code = call("ek.attainment.permutation_test", "eaf", repr(a), repr(b), alpha=test.alpha, **_draws(view, settings))
    blocks: list[Block] = [
        Sentence(test.summary, code=f"test = {code}"),
        figure(attainment_difference, test, "test", style=settings["style"], **options),
        *_shared_level(view, settings, _pairs(view, settings)),
    ]
    # No style changes the rest, and a report draws every style.
    shown = view.cached(("evidence", test, *(settings[name] for name in _ON_SHOW)), lambda: _evidence(view, settings))
    return [*blocks, *shown]


def _draws(view: FrontsView, settings: Settings) -> dict[str, Any]:
    amount = view.permutations(settings)
    return {"rng": settings["seed"]} | ({} if amount == PERMUTATIONS else {"permutations": amount})


def _pairs(view: FrontsView, settings: Settings) -> int:
    return math.comb(len(view.comparable(settings)), 2)


def _shared_level(view: FrontsView, settings: Settings, pairs: int) -> list[Block]:
    among = [count(amount, noun) for amount, noun in ((pairs, "pair"), (len(view.contested), "instance")) if amount > 1]
    if not among:
        return []
    return [Sentence(f"The level is corrected for {' on '.join(among)}, and is {settings['alpha']:g} overall.", "note")]


def _evidence(view: FrontsView, settings: Settings) -> list[Block]:
    test, options, blocks = view.test(settings), view.plane_options(settings), list[Block]()
    if listed := permutation.listed_regions(test):
        plane = Plane.of(test._eaf, options["reference"], (options["log_x"], options["log_y"]), (None, None))
        regions = test.regions
        shown = "" if len(listed) == len(regions) else ", of which the strongest are listed"
        text = f"{count(len(regions), 'significant region')}{shown}. Click a row to zoom to it."
        windows = permutation.region_windows(test, plane)
        blocks += [Sentence(text, "note"), Table(regions.iloc[listed, :4], "regions", ("largest lead",), windows)]
    else:
        blocks.append(table(test._difference, "largest_differences"))
    doubts = []
    if settings["z"]:
        doubts.append("One slice, chosen after looking, is exploratory. Testing all pairs uses all objectives.")
    null = figure(permutation.attainment_null, test, "test")
    return [*blocks, null, table(test, "test"), *caveats(test), *(Sentence(doubt, "caveat") for doubt in doubts)]


def more_tests(view: FrontsView, settings: Settings) -> list[Block]:
    whole, a, b = view.whole(settings), settings["a"], settings["b"]
    seed, chosen = settings["seed"], view.comparable(settings)
    source = view.eaf_code(settings, view.objectives)
    blocks: list[Block] = []
    if settings["all_pairs"] and b is not None:
        alpha, draws = view.level(settings), _draws(view, settings)
        pairs = view.cached(("pairs", whole, seed, *chosen), lambda: pairwise_tests(whole, algorithms=chosen, **draws))
        pairs = pairs.at_level(alpha)
        code = call("ek.attainment.pairwise_tests", source, algorithms=chosen, alpha=alpha, **draws)
        blocks += [Sentence(pairs.summary, code=f"pairs = {code}"), table(pairs, "pairs"), *caveats(pairs)]
        blocks += _shared_level(view, settings, 1)
    if settings["multistage"] and b is not None:
        alpha = view.level(settings, _pairs(view, settings))
        amount = min(max(_MULTISTAGE_PERMUTATIONS, 200 * len(view.contested) * _pairs(view, settings)), PERMUTATIONS)
        options = {"permutations": amount, "rng": seed}
        # Stages that were run for one alpha serve every higher one, so only a lower alpha may need more.
        done: dict[float, MultistageTest] = view.cached(("stages", whole, a, b, seed, amount), dict)
        if not any(level <= alpha or len(each.stages) == 2 for level, each in done.items()):
            done[alpha] = multistage_test(whole, a, b, alpha=alpha, **options)
        stages = done[min(done)]._at_level(alpha)
        code = call("ek.attainment.multistage_test", source, repr(a), repr(b), alpha=alpha, **options)
        blocks += [Sentence(stages.summary, code=f"stages = {code}"), table(stages, "stages"), *caveats(stages)]
        blocks += _shared_level(view, settings, _pairs(view, settings))
    return blocks


def second_order(view: FrontsView, settings: Settings) -> list[Block]:
    result, name, point = view.result(settings), settings["a"], settings["goal"]
    if point is None:
        corners = result.surface(50, algorithm=name)
        if corners.empty:
            return [Sentence(f"Half of the runs of {name} attain nothing here. Choose a goal.", "note")]
        point = tuple(corners.iloc[len(corners) // 2].tolist())
    second = result.second_order(point, algorithm=name)
    reading = (
        "A positive covariance means that runs are good or bad at both goals together; "
        "a negative one, that each run settles on one of them."
    )
    logs = {name: settings[name] for name in ("log_x", "log_y")}
    return [
        Sentence(second.summary, code="second = " + call("eaf.second_order", repr(point), algorithm=name)),
        figure(attainment_second_order, second, "second", quantity=settings["map"], **logs),
        Sentence(reading, "note"),
        *caveats(second),
    ]


def slice_(view: FrontsView, settings: Settings) -> list[Block]:
    objective, value, chosen = settings["slice"], settings["slice_at"], settings["algorithms"]
    cut = view.result(settings).slice(objective, value, algorithms=chosen)
    log = settings["log_y" if objective == settings["x"] else "log_x"]
    return [
        Sentence(cut.summary, code="cut = " + call("eaf.slice", repr(objective), repr(value), algorithms=chosen)),
        figure(attainment_slice, cut, "cut", log_x=log),
        table(cut, "slice"),
        *caveats(cut),
    ]


def goal(view: FrontsView, settings: Settings) -> list[Block]:
    point, chosen = settings["goal"], settings["algorithms"]
    if point is None:
        return []
    attained = view.result(settings).at(point, algorithms=chosen)
    code = "goal = " + call("eaf.at", repr(point), algorithms=chosen)
    return [Sentence(attained.summary, code=code), table(attained, "goal")]
