"""Maps of one algorithm: second order, variance, bias, and the Vorob'ev sets."""

from typing import Literal, get_args

import numpy as np

from expkit._core.tables import choose
from expkit.attainment import EAF, Bias, SecondOrder, Vorobev
from expkit.attainment.run_arrays import Runs
from expkit.plots._base import raster, theme
from expkit.plots._base.axes import colour_bar
from expkit.plots._base.registry import plot
from expkit.plots._base.series import assign_colours
from expkit.plots._base.theme import Spec
from expkit.plots.attainment.plane import Plane, Range

Quantity = Literal["covariance", "joint probability", "variance"]
QUANTITIES = get_args(Quantity)
# Signs, not algorithms: a pair of colours that the palette's first places do not use.
_SIGNED = [
    [0, "rgba(166,97,26,0.9)"],
    [0.5, "rgba(166,97,26,0)"],
    [0.5, "rgba(1,133,113,0)"],
    [1, "rgba(1,133,113,0.9)"],
]


@plot
def attainment_second_order(
    second_order: SecondOrder,
    *,
    quantity: Quantity = "covariance",
    log_x: bool = False,
    log_y: bool = False,
    range_x: Range = None,
    range_y: Range = None,
) -> Spec:
    """Every goal's covariance with the chosen one, the probability of attaining both, or its own variance."""
    choose("quantity", quantity, QUANTITIES)
    eaf, name, runs = second_order._eaf, second_order.algorithm, second_order._runs
    plane = Plane.of(eaf, None, (log_x, log_y), (range_x, range_y))
    if quantity == "covariance":
        groups = [(runs, second_order._covariance_weights)]
        shading = _shading(plane, groups, len(runs) ** 2, "covariance with the goal", (-0.25, 0.25), _SIGNED)
    elif quantity == "joint probability":
        shading = _shading(
            plane, [(runs, second_order._attained)], len(runs), "both attained", (0, 1), _ramp(eaf, name)
        )
    else:
        shading = _shading(plane, [(runs, np.ones(len(runs)))], len(runs), "variance", (0, 0.25), _ramp(eaf, name))
        shading["meta"]["field"]["variance"] = True
    return plane.figure([shading, *_outline(plane, eaf, name), *plane.marks(second_order.goal)])


@plot
def attainment_bias(
    bias: Bias, *, log_x: bool = False, log_y: bool = False, range_x: Range = None, range_y: Range = None
) -> Spec:
    """The share of runs that miss each goal that the known front attains."""
    eaf, runs = bias._eaf, bias._runs
    plane = Plane.of(eaf, eaf._space.flip(bias._front.points), (log_x, log_y), (range_x, range_y))
    groups = [(bias._front, np.array([len(runs)])), (runs, -np.ones(len(runs)))]
    shading = _shading(plane, groups, len(runs), "bias", (0, 1), _ramp(eaf, bias.algorithm))
    front = plane.line(plane.path(bias._front.surface(1)), "known front", theme.ACCENT, 2, name="known front")
    return plane.figure([shading, *_outline(plane, eaf, bias.algorithm), front])


@plot
def attainment_vorobev(
    vorobev: Vorobev, *, log_x: bool = False, log_y: bool = False, range_x: Range = None, range_y: Range = None
) -> Spec:
    """The Vorob'ev expectation, on the probability that a run differs from it at each goal."""
    eaf, runs = vorobev._eaf, vorobev._runs
    plane = Plane.of(eaf, None, (log_x, log_y), (range_x, range_y))
    corners = runs.surface(vorobev._level)
    groups = [
        (Runs.of(corners, np.zeros(len(corners)), ["expectation"]), np.array([len(runs)])),
        (runs, -np.ones(len(runs))),
    ]
    shading = _shading(plane, groups, len(runs), "← runs that exceed it   |   runs that miss it →", (-1, 1), _SIGNED)
    expectation = plane.line(plane.path(corners), "expectation", theme.ACCENT, 2, name="Vorob'ev expectation")
    return plane.figure([shading, *_outline(plane, eaf, vorobev.algorithm), expectation])


def _ramp(eaf: EAF, name: str) -> list[list[object]]:
    colour = assign_colours(eaf._roster, [name])[name]
    return [[0, theme.translucent(colour, 0)], [1, theme.translucent(colour, 0.8)]]


def _shading(
    plane: Plane,
    groups: list[tuple[Runs, np.ndarray]],
    scale: int,
    title: str,
    ends: tuple[float, float],
    colours: object,
) -> Spec:
    look = {"zmin": ends[0], "zmax": ends[1], "colorscale": colours, "colorbar": colour_bar(title)}
    return raster.heatmap(plane.space, groups, scale, hovertemplate=plane.hover("%{z:.3f}"), **look)


def _outline(plane: Plane, eaf: EAF, name: str) -> list[Spec]:
    runs, colour = eaf._runs[name], assign_colours(eaf._roster, [name])[name]
    return [*plane.envelope(runs, "best and worst"), plane.median(runs, name, colour, 1.4, "median")]
