"""Results -> plotly figures, in one theme."""

import functools
from collections.abc import Callable
from typing import ParamSpec

import plotly.graph_objects as go

from expkit.plots import differences, surfaces
from expkit.plots.fields import rasterised
from expkit.plots.theme import Spec

__all__ = ["attainment_difference", "attainment_slice", "attainment_surfaces"]

_Arguments = ParamSpec("_Arguments")


def _figure(build: Callable[_Arguments, Spec]) -> Callable[_Arguments, go.Figure]:
    @functools.wraps(build)
    def draw(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> go.Figure:
        return go.Figure(rasterised(build(*args, **kwargs)))

    return draw


attainment_difference = _figure(differences.attainment_difference)
attainment_slice = _figure(surfaces.attainment_slice)
attainment_surfaces = _figure(surfaces.attainment_surfaces)
