"""What each section of the response surface shows."""

from typing import Any

from expkit._core.errors import InputError
from expkit._core.result import Result, table_csv, table_latex
from expkit.doe.display import rounded
from expkit.doe.metamodels.regression_tree import regression_tree
from expkit.doe.rsm.desirability import desirability as most_desirable
from expkit.plots.doe import effects as effect_plots
from expkit.plots.doe import surface_checks
from expkit.plots.doe.metamodels import tree_diagram, tree_importance
from expkit.plots.doe.response_surfaces import ridge_path, surface_contours
from expkit.views._base.blocks import Block, Sentence, Table, call, caveats, figure, or_note, table
from expkit.views._base.controls import Settings
from expkit.views.doe.surface_data import SurfaceData

_SURFACE = "surface"


def contours(view: SurfaceData, settings: Settings) -> list[Block]:
    surface = view.result(settings)
    doubts = (*surface.caveats, *view.doubts(settings))
    drawn = or_note(_contours, surface, _SURFACE, settings)
    return [Sentence(surface.summary), *drawn, *(Sentence(text, "caveat") for text in doubts)]


def model(view: SurfaceData, settings: Settings) -> list[Block]:
    surface = view.result(settings)

    def orders() -> list[Block]:
        text = "Each order is tested for what it adds to the one before."
        return [Sentence(text, "note"), _listed(surface.orders(), "orders")]

    def ranking() -> list[Block]:
        return [figure(effect_plots.ranked_terms, surface, _SURFACE), _listed(surface.anova(), "anova")]

    text = "The coefficients are in coded units, in which each range runs from -1 to 1."
    blocks: list[Block] = [Sentence(surface.summary), *or_note(ranking), Sentence(text, "note")]
    return [*blocks, table(surface, "coefficients"), *or_note(orders)]


def effects(view: SurfaceData, settings: Settings) -> list[Block]:
    surface = view.result(settings)
    plots = (effect_plots.main_effects, effect_plots.factor_interactions, effect_plots.half_normal)
    return [block for plot in plots for block in or_note(figure, plot, surface, _SURFACE)]


def diagnostics(view: SurfaceData, settings: Settings) -> list[Block]:
    surface = view.result(settings)

    def box_cox() -> list[Block]:
        found = surface.box_cox()
        drawn = figure(surface_checks.box_cox_profile, found, "box_cox")
        return [Sentence(found.summary, code=f"box_cox = {_SURFACE}.box_cox()"), drawn]

    def outliers() -> list[Block]:
        flagged = surface.outliers()
        text = "These runs are far from the fit. They stay in it: bad runs are part of a solver's behaviour."
        shown = flagged[[*surface.factors, surface.response, "studentised"]]
        return [Sentence(text, "note"), _listed(shown, "outliers")] if len(flagged) else []

    fit = Sentence(surface.lack_of_fit().summary, code=f"{_SURFACE}.lack_of_fit()")
    plots = or_note(figure, surface_checks.surface_diagnostics, surface, _SURFACE)
    return [fit, *plots, *or_note(box_cox), *or_note(outliers)]


def optimum(view: SurfaceData, settings: Settings) -> list[Block]:
    surface, fixed = view.result(settings), view.fixed(settings)
    options = {"fixed": fixed} if fixed else {}

    def step(method: str) -> tuple[Any, str]:
        code = call(f"{_SURFACE}.{method}", **options)
        return view.attempted((surface, code), lambda: getattr(surface, method)(**options)), code

    def best() -> list[Block]:
        found, code = step("optimum")
        return [Sentence(found.summary, code=code), table(found, "optimum"), *caveats(found)]

    def shape() -> list[Block]:
        (found, code), (ridge, ridge_code) = step("canonical"), step("ridge")
        lead = Sentence(found.summary, "note", f"{code}\nridge = {ridge_code}")
        return [lead, figure(ridge_path, ridge, "ridge")]

    def descent() -> list[Block]:
        path, code = step("steepest_descent")
        text = "The steepest way from the centre. Run these settings next if the optimum lies outside the ranges."
        return [Sentence(text, "note"), _rounded(path, "steepest_descent", code)]

    return [*or_note(best), *or_note(shape), *or_note(descent)]


def desirability(view: SurfaceData, settings: Settings) -> list[Block]:
    names, fixed = [settings["response"], *settings["also"]], view.fixed(settings)
    if len(names) < 2:
        return []
    surfaces, expressions = zip(*(view.surface(settings, name) for name in names), strict=True)
    weights = [settings["weight"], *[(100 - settings["weight"]) / (len(names) - 1)] * (len(names) - 1)]
    options: dict[str, Any] = {"weights": dict(zip(names, weights, strict=True))} | ({"fixed": fixed} if fixed else {})
    others = "".join(f"    {expression},\n" for expression in expressions[1:])
    code = f"surfaces = [\n    {_SURFACE},\n{others}]\ndesirable = " + call(
        "ek.doe.desirability", "surfaces", **options
    )
    found = view.attempted((surfaces, code), lambda: most_desirable(list(surfaces), **options))
    drawn = or_note(_contours, found, "desirable", settings)
    own = [text for text in found.caveats if not text.startswith(tuple(f"{name}: " for name in names))]
    own.append("It is as sound as its fits. Choose each as the response to see its caveats and diagnostics.")
    doubts = [Sentence(text, "caveat") for text in own]
    return [Sentence(found.summary, code=code), *drawn, table(found, "desirability"), *doubts]


def tree(view: SurfaceData, settings: Settings) -> list[Block]:
    response, factors = settings["response"], view.factors(settings)
    options = {"rng": settings["seed"], **view.direction(settings)}
    code = "tree = " + call("ek.doe.regression_tree", "runs", repr(response), "factors", **options)
    found = view.attempted((code, repr(factors)), lambda: regression_tree(view.table, response, factors, **options))
    plots = [figure(plot, found, "tree") for plot in (tree_diagram, tree_importance)]
    return [Sentence(found.summary, code=code), *plots, *caveats(found)]


def _contours(result: Result, expression: str, settings: Settings) -> Block:
    if settings["y"] is None:
        raise InputError("Contours take two numeric factors. See Effects for one.")
    return figure(surface_contours, result, expression, x=settings["x"], y=settings["y"], at=settings["at"])


def _listed(frame: Any, name: str) -> Table:
    shares = tuple(column for column in frame if str(column).endswith("pvalue") or column == "share")
    return _rounded(frame, name, f"{_SURFACE}.{name}()", shares)


def _rounded(frame: Any, name: str, code: str, shares: tuple[str, ...] = ()) -> Table:
    shown = rounded(frame, shares)
    return Table(shown, name, shares, code=code, downloads={"csv": table_csv(frame), "tex": table_latex(shown, shares)})
