"""The controls and sections that the views of runtimes share."""

from dataclasses import replace

from expkit.plots.survival.curves import SHOWN
from expkit.survival.heavy_tails import FEWEST
from expkit.survival.nonparametric.bands import BANDS
from expkit.survival.portfolios.allocators import GOALS
from expkit.survival.regression.likelihood import MODELS
from expkit.views._base.controls import ALPHA, SEED, Action, Choice, Choices, Control, LogSlider, Scale, Slider, Toggle
from expkit.views._base.filters import CONTROL, FILTERS, MOST_SLICERS, NONE
from expkit.views._base.view import Section
from expkit.views.survival import models, verdicts
from expkit.views.survival.data import RuntimesView

_SHARE = Slider(
    name="share",
    label="Share of the first",
    help="In a portfolio, the first algorithm's percentage of the time that it shares with the second.",
    domain=lambda view, _: Scale(0, 100, 1),
    default=50,
    unit="%",
    report_steps=10,
)
CONTROLS: tuple[Control, ...] = (
    LogSlider(
        name="cutoff",
        label="Cutoff",
        help="The time limit of the runs. A lower one than they had cuts them short.",
        domain=RuntimesView.time_scale,
        default=lambda view, settings: view.time_scale(settings).high,
        resets_with=("cutoff",),
        report_steps=8,
    ),
    *FILTERS,
    replace(ALPHA, is_advanced=True),
    CONTROL,
    Choice(
        name="bands",
        label="Bands",
        help="Around survival curves: auto, log-log, plain, simultaneous or instances.",
        domain=lambda view, _: BANDS,
        is_advanced=True,
    ),
    replace(SEED, is_advanced=True),
    Choice(
        name="penalty",
        label="Penalty",
        help="The k of PAR-k: an unsolved run counts as 1, 2 or 10 times the cutoff.",
        domain=lambda view, _: ("1", "2", "10"),
        default="2",
    ),
    Choice(name="show", label="Show", help="Of runtimes: solved, unsolved or hazard.", domain=lambda view, _: SHOWN),
    Choice(
        name="overlay",
        label="Overlay a fit",
        help="The distribution to draw over survival curves: best, exponential, weibull or lognormal.",
        domain=lambda view, _: (NONE, "best", *MODELS),
    ),
    Toggle(name="linear_time", label="Linear time", help="A linear axis for runtimes, in place of a logarithmic one."),
    Toggle(name="cumulative", label="Cumulative", help="Add up the times of a cactus plot."),
    Choice(
        name="by",
        label="Slice by",
        help="The column whose slices get a verdict each.",
        domain=RuntimesView.slicers,
        report_most=MOST_SLICERS,
    ),
    Choice(name="part", label="Slice", help="The slice whose survival curves are shown.", domain=RuntimesView.slices),
    Choices(
        name="features",
        label="Features",
        help="The columns that a regression of runtimes takes, separated by commas.",
        domain=lambda view, _: view.features,
        default=lambda view, _: view.features[:3],
        may_be_empty=True,
    ),
    Choice(
        name="regression",
        label="Model",
        help="Of runtimes on features: lognormal, weibull or exponential accelerated failure time, or cox.",
        domain=lambda view, _: (*MODELS, "cox"),
        default="lognormal",
    ),
    Choice(
        name="a",
        label="First",
        help="The first algorithm of the pair.",
        domain=RuntimesView.ranked,
    ),
    Choice(
        name="b",
        label="Second",
        help="The second algorithm of the pair.",
        domain=lambda view, settings: [name for name in view.ranked(settings) if name != settings["a"]],
    ),
    _SHARE,
    Choice(
        name="third",
        label="Third",
        help="A third algorithm for a portfolio.",
        domain=lambda view, settings: [
            NONE,
            *(n for n in view.ranked(settings) if n not in (settings["a"], settings["b"])),
        ],
        applies=lambda view, settings: len(settings["algorithms"]) > 2,
    ),
    replace(
        _SHARE,
        name="third_share",
        label="Share of the third",
        help="In a portfolio, the third algorithm's percentage of all time.",
        default=33,
        applies=lambda view, settings: settings["third"] != NONE,
    ),
    Action(
        name="best_shares",
        label="Find the best shares",
        help="Optimise the shares of the portfolio.",
        resets_with=("cutoff", "a", "b", "third", "instance", "among", "between"),
    ),
    Choice(
        name="aim",
        label="for the",
        help="What the best shares are best for: the mean, a contract to the cutoff, or the quantile of one half.",
        domain=lambda view, _: GOALS,
        applies=lambda view, settings: settings["best_shares"],
    ),
    Choice(name="restarted", label="Algorithm", help="The algorithm to restart.", domain=RuntimesView.ranked),
    Choice(
        name="restart_on",
        label="On",
        help="The instance on which restarts are tried.",
        domain=RuntimesView.restartable,
        applies=lambda view, _: len(view.instances) > 1,
    ),
    LogSlider(
        name="restart",
        label="Restart after",
        help="The time after which a run is started anew.",
        domain=lambda view, settings: view.restart_scale(settings)[0],
        default=lambda view, settings: view.restart_scale(settings)[1],
        resets_with=("restarted", "restart_on"),
        report_steps=12,
    ),
)


def sections(*offline: str) -> tuple[Section, ...]:
    """`offline` are the sliders that a report keeps for the verdict and the curves."""
    two = "Choose two or more algorithms."
    few = "This takes several runs of the algorithm on one instance, and a success."

    def has_rivals(view: RuntimesView) -> bool:
        return len(view.algorithms) > 1

    def has_replicates(view: RuntimesView) -> bool:
        return view.has_replicates

    def may_show_a_tail(view: RuntimesView) -> bool:
        return view.most_replicates > FEWEST

    return (
        Section(
            "Verdict",
            verdicts.verdict,
            ("penalty",),
            (*offline, "penalty"),
            prompt=two,
            applies=has_rivals,
            concludes=True,
        ),
        Section("Curves", verdicts.curves, ("show", "overlay", "linear_time"), offline, concludes=True),
        Section("Cactus", verdicts.cactus, ("cumulative", "linear_time")),
        Section("Tables", verdicts.tables, ("penalty",)),
        Section("Faster more often", verdicts.faster, prompt=two, applies=has_rivals, concludes=True),
        Section("Slices", verdicts.slices, ("by", "part"), ("by", "part"), applies=lambda view: bool(view.slicers({}))),
        Section("Fits", models.fits),
        Section(
            "Features",
            models.features,
            ("features", "regression"),
            prompt="Choose a feature.",
            applies=lambda view: bool(view.features),
        ),
        Section(
            "Portfolio",
            models.portfolio,
            ("a", "b", "share", "third", "third_share", "best_shares", "aim"),
            ("share",),
            prompt=two,
            applies=has_rivals,
        ),
        Section(
            "Restarts",
            models.restarts,
            ("restarted", "restart_on", "restart"),
            ("restart",),
            prompt=few,
            applies=has_replicates,
        ),
        Section("Tail", models.tail, ("restarted", "restart_on"), prompt=few, applies=may_show_a_tail),
        Section("Races", models.races, applies=lambda view: view.is_raced),
    )
