"""The settings of the views of runtimes."""

from dataclasses import replace

from expkit.plots.survival.curves import SHOWN
from expkit.survival.nonparametric.bands import BANDS
from expkit.survival.portfolios.allocators import GOALS
from expkit.survival.regression.likelihood import MODELS
from expkit.views._base.controls import Action, Choice, LogSlider, Option, Scale, Slider, Toggle
from expkit.views._base.shared import ALPHA, BY, CONTROL, FEATURES, NONE, SEED, TARGET, A, B
from expkit.views.survival.cutoff import PENALTY, CutoffSettings


class RuntimeSettings(CutoffSettings):
    alpha = replace(ALPHA, is_advanced=True)
    control = CONTROL
    bands = Option(
        label="Bands",
        help="Around survival curves: auto, log-log, plain, simultaneous or instances.",
        domain=BANDS,
        is_advanced=True,
    )
    seed = replace(SEED, is_advanced=True)
    penalty = PENALTY
    show = Option(label="Show", help="Of runtimes: solved, unsolved or hazard.", domain=SHOWN)
    overlay = Option(
        label="Overlay a fit",
        help="The distribution to draw over survival curves: best, exponential, weibull or lognormal.",
        domain=(NONE, "best", *MODELS),
    )
    linear_time = Toggle(label="Linear time", help="A linear axis for runtimes, in place of a logarithmic one.")
    cumulative = Toggle(label="Cumulative", help="Add up the times of a cactus plot.")
    by = BY
    part = Choice(
        label="Slice",
        help="The slice whose survival curves are shown.",
        domain=lambda view, settings: view.slices(settings),
    )
    features = replace(FEATURES, domain=lambda view, _: view.features, default=lambda view, _: view.features[:3])
    regression = Option(
        label="Model",
        help="Of runtimes on features: lognormal, weibull or exponential accelerated failure time, or cox.",
        domain=(*MODELS, "cox"),
        default="lognormal",
    )
    a = replace(A, label="First", domain=lambda view, settings: view.ranked(settings))
    b = replace(
        B, label="Second", domain=lambda view, settings: [name for name in view.ranked(settings) if name != settings.a]
    )
    share = Slider(
        label="Share of the first",
        help="In a portfolio, the first algorithm's percentage of the time that it shares with the second.",
        domain=Scale(0, 100, 1),
        default=50,
        unit="%",
        report_steps=10,
    )
    third = Choice(
        label="Third",
        help="A third algorithm for a portfolio.",
        domain=lambda view, settings: [
            NONE,
            *(n for n in view.ranked(settings) if n not in (settings.a, settings.b)),
        ],
        applies=lambda view, settings: len(settings.algorithms) > 2,
    )
    third_share = replace(
        share,
        label="Share of the third",
        help="In a portfolio, the third algorithm's percentage of all time.",
        default=33,
        applies=lambda view, settings: settings.third != NONE,
    )
    best_shares = Action(
        label="Find the best shares",
        help="Optimise the shares of the portfolio.",
        resets_with=("cutoff", "a", "b", "third", "instance", "among", "between"),
    )
    aim = Option(
        label="for the",
        help="What the best shares are best for: the mean, a contract to the cutoff, or the quantile of one half.",
        domain=GOALS,
        applies=lambda view, settings: settings.best_shares,
    )
    restarted = Choice(
        label="Algorithm", help="The algorithm to restart.", domain=lambda view, settings: view.ranked(settings)
    )
    restart_on = Choice(
        label="On",
        help="The instance on which restarts are tried.",
        domain=lambda view, settings: view.restartable(settings),
        applies=lambda view, _: len(view.instances) > 1,
    )
    restart = LogSlider(
        label="Restart after",
        help="The time after which a run is started anew.",
        domain=lambda view, settings: view.restart_scale(settings)[0],
        default=lambda view, settings: view.restart_scale(settings)[1],
        resets_with=("restarted", "restart_on"),
        report_steps=12,
    )


class TargetSettings(RuntimeSettings, first=("quality", "target")):
    quality = Slider(
        label="Target quality",
        help="Each instance's target among the final values of its runs, from the worst (0) to the best (100).",
        domain=Scale(0, 100, 1),
        default=50,
        unit="%",
        report_values=(0, 25, 50, 75, 90, 100),
        applies=lambda view, settings: settings.target is None,
    )
    target = replace(TARGET, blank="or type a value", resets_with=("target",))
