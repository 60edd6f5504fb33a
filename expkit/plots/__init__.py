"""Results -> plotly figures, in one theme."""

import functools
from collections.abc import Callable
from typing import ParamSpec, get_args, get_type_hints

import plotly.graph_objects as go

from expkit.errors import InputError
from expkit.plots import differences, inference, many_objectives, moments, surfaces
from expkit.plots.fields import rasterised
from expkit.plots.theme import Spec

__all__ = [
    "attainment_bias",
    "attainment_difference",
    "attainment_null",
    "attainment_second_order",
    "attainment_slice",
    "attainment_surface_3d",
    "attainment_surfaces",
    "attainment_vorobev",
    "convergence",
    "parallel_coordinates",
]

_Arguments = ParamSpec("_Arguments")


def _figure(build: Callable[_Arguments, Spec]) -> Callable[_Arguments, go.Figure]:
    expected = next(iter(get_type_hints(build).values()))

    @functools.wraps(build)
    def draw(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> go.Figure:
        if args and not isinstance(args[0], expected):
            kinds = " or ".join(kind.__name__ for kind in get_args(expected) or [expected])
            raise InputError(f"{build.__name__} draws a result of type {kinds}, not {type(args[0]).__name__}.")
        return go.Figure(rasterised(build(*args, **kwargs)))

    return draw


attainment_bias = _figure(moments.attainment_bias)
attainment_difference = _figure(differences.attainment_difference)
attainment_null = _figure(inference.attainment_null)
attainment_second_order = _figure(moments.attainment_second_order)
attainment_slice = _figure(surfaces.attainment_slice)
attainment_surface_3d = _figure(many_objectives.attainment_surface_3d)
attainment_surfaces = _figure(surfaces.attainment_surfaces)
attainment_vorobev = _figure(moments.attainment_vorobev)
convergence = _figure(surfaces.convergence)
parallel_coordinates = _figure(many_objectives.parallel_coordinates)
