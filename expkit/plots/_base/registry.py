"""The decorator that makes a function from a result to a spec into a figure of `ek.plots`."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, Protocol, cast, get_args, get_type_hints

import plotly.graph_objects as go

from expkit._core.errors import InputError
from expkit.plots._base.raster import rasterised
from expkit.plots._base.theme import Spec

Arguments = ParamSpec("Arguments")
NAMES: list[str] = []


class Plot(Protocol[Arguments]):
    """A call gives a plotly figure. `spec` gives its dict form, which takes a tenth of the time."""

    __name__: str
    spec: Callable[Arguments, Spec]

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> go.Figure: ...


def plot(build: Callable[Arguments, Spec]) -> Plot[Arguments]:
    """Register a figure. The annotation of its first parameter says which results it draws."""
    expected = next(iter(get_type_hints(build).values()))

    @functools.wraps(build)
    def draw(*args: Arguments.args, **kwargs: Arguments.kwargs) -> go.Figure:
        if not args:
            raise TypeError(f"{build.__name__} takes the result to draw first, by position.")
        if not isinstance(args[0], expected):
            kinds = " or ".join(kind.__name__ for kind in get_args(expected) or [expected])
            raise InputError(f"{build.__name__} draws a result of type {kinds}, not {type(args[0]).__name__}.")
        return go.Figure(rasterised(build(*args, **kwargs)))

    draw.__annotations__ = {**build.__annotations__, "return": go.Figure}
    vars(draw).update(spec=build, __signature__=inspect.signature(build).replace(return_annotation=go.Figure))
    NAMES.append(build.__name__)
    return cast(Plot[Arguments], draw)
