"""What each section of the mixed model shows."""

import pandas as pd

from expkit._core.result import table_csv, table_latex
from expkit._core.text import count, listing
from expkit.mixed import _text
from expkit.mixed.display import rounded
from expkit.mixed.inference import METHODS, NAMES
from expkit.mixed.model import MixedModel
from expkit.plots import mixed as plots
from expkit.views._base.blocks import Block, Sentence, Table, call, caveats, figure
from expkit.views._base.controls import Settings
from expkit.views._base.filters import NONE
from expkit.views.mixed.data import ModelView


def effects(view: ModelView, settings: Settings) -> list[Block]:
    model, method = view.result(settings), settings["df"]
    blocks: list[Block] = [Sentence(_text.summary(model, method)), Sentence(model.formula, "formula")]
    if model._hypotheses:
        how = _text.method_note(model) or f"The degrees of freedom are those of {NAMES[method]}."
        text = f"Type III F tests. {how} {model.description}"
        blocks += [
            _table(model.anova(method), "f_table", call("model.anova", **_method(settings))),
            Sentence(text, "note"),
        ]
    else:
        blocks += [_table(model.coefficients, "mean", "model.coefficients"), Sentence(model.description, "note")]
    return [*blocks, *caveats(model), *(Sentence(text, "caveat") for text in view.doubts(settings))]


def means(view: ModelView, settings: Settings) -> list[Block]:
    model, factor = view.result(settings), settings["factor"]
    if factor is None:
        return []
    options = ({} if settings["within"] == NONE else {"by": settings["within"]}) | _method(settings)
    result = model.means(factor, **options)
    blocks: list[Block] = [Sentence(result.summary, code="means = " + call("model.means", repr(factor), **options))]
    text = "Each difference is a less b. Its interval and p-value hold for all pairs of a panel together."
    pairs: list[Block] = [_table(result.pairs, "tukey", "means.pairs"), Sentence(text, "note")]
    if result.to_frame()["mean"].isna().all():
        return [*blocks, *caveats(result), *pairs]
    text = "Within a panel, two levels differ significantly just if their intervals do not overlap."
    blocks += [figure(plots.paired_comparisons, result, "means"), Sentence(text, "note")]
    if result.by is not None:
        blocks.append(figure(plots.interaction, result, "means"))
    text = "Each mean with its own confidence interval. Those may overlap although the levels differ."
    listed = _table(result.to_frame(), "means", "means.to_frame()")
    return [*blocks, *caveats(result), listed, Sentence(text, "note"), *pairs]


def variances(view: ModelView, settings: Settings) -> list[Block]:
    model = view.result(settings)
    text = (
        "A variance is tested by an exact F test where the design is balanced and has one. Otherwise it is by the "
        "likelihood ratio, whose p-value is halved because zero lies on the boundary. An approximate F test allows "
        "for runs whose spread differs between the algorithms."
    )
    listed = _table(model.variance_tests(), "variances", "model.variance_tests()")
    return [figure(plots.variance_shares, model, "model"), listed, Sentence(text, "note")]


def instances(view: ModelView, settings: Settings) -> list[Block]:
    model = view.result(settings)
    text = "How far each lies from the mean of its class, shrunk towards zero by how little its runs tell."
    blocks: list[Block] = [figure(plots.random_effects, model, "model"), Sentence(text, "note")]
    if varying := plots.varying_factors(model):
        factor = settings["factor"] if settings["factor"] in varying else varying[0]
        text = f"The runs at each level of {factor}. Distances that change between panels are its interaction."
        blocks += [figure(plots.instance_panels, model, "model", factor=factor), Sentence(text, "note")]
    return blocks


def as_fixed(view: ModelView, settings: Settings) -> list[Block]:
    model = view.result(settings)
    if not model._hypotheses or not model._terms:
        return []
    table = model.instances_as_fixed(settings["df"])
    extra = table.index[(table["pvalue if fixed"] <= model.alpha) & (table["pvalue"] > model.alpha)]
    found = (
        f"{count(len(extra), 'more term')} significant: {listing(extra, most=6, quote=False)}"
        if len(extra)
        else "no more terms significant"
    )
    text = (
        "Those tests ask only whether more runs on these very instances would show the same. They ignore that other "
        "instances would favour other levels, so they do not support a claim about the class."
    )
    listed = _table(table, "instances_as_fixed", call("model.instances_as_fixed", **_method(settings)))
    return [
        Sentence(f"Taking the instances as fixed would make {found} (level {model.alpha:g})."),
        listed,
        Sentence(text, "note"),
    ]


def diagnostics(view: ModelView, settings: Settings) -> list[Block]:
    result = view.result(settings).diagnostics()
    texts = (
        "Runs about the fit on their own instance.",
        "Runs about the fixed effects alone, so that the effects of instances remain.",
    )
    blocks: list[Block] = [Sentence(result.summary, code="checks = model.diagnostics()"), *caveats(result)]
    for kind, text in zip(plots.KINDS, texts, strict=True):
        blocks += [figure(plots.mixed_residuals, result, "checks", kind=kind), Sentence(text, "note")]
    return blocks


def planning(view: ModelView, settings: Settings) -> list[Block]:
    model, factor, options = view.result(settings), settings["factor"], {}
    if factor is not None:
        half = float(f"{model.variances.sum() ** 0.5 / 2:.2g}")
        options = {"factor": factor, "difference": half if settings["difference"] is None else settings["difference"]}
    plan = model.plan(settings["next_runs"], **options)
    code = "plan = " + call("model.plan", repr(settings["next_runs"]), **options)
    return [Sentence(plan.summary, code=code), figure(plots.power_by_split, plan, "plan"), *caveats(plan)]


def _method(settings: Settings) -> dict[str, str]:
    return {} if settings["df"] == METHODS[0] else {"method": settings["df"]}


def _table(frame: pd.DataFrame, name: str, code: str) -> Table:
    """Rounded for the eye and for LaTeX, and whole in the CSV."""
    shown, shares = rounded(frame), MixedModel.probability_columns
    return Table(shown, name, shares, code=code, downloads={"csv": table_csv(frame), "tex": table_latex(shown, shares)})
