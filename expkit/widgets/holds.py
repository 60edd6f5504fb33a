"""A slider for each factor that a contour plot holds still."""

from collections.abc import Mapping
from html import escape
from typing import Any

import ipywidgets
import traitlets

from expkit.views.doe.surface_settings import Holdable, shown
from expkit.widgets.parts import no_math, styled, text_area


class HoldSliders(ipywidgets.HBox):
    value = traitlets.Dict()

    def __init__(self) -> None:
        super().__init__()
        self._sliders: dict[str, ipywidgets.SelectionSlider] = {}
        self._labels: dict[str, ipywidgets.HBox] = {}
        styled(self, "ek-row", "ek-holds")

    def offer(self, domain: Holdable, value: Mapping[str, Any]) -> None:
        stops = domain.stops()
        for name in [name for name in self._sliders if name not in stops]:
            del self._sliders[name], self._labels[name]
        for name, values in stops.items():
            if name not in self._sliders:
                slider = self._sliders[name] = ipywidgets.SelectionSlider(options=[0])
                slider.observe(self._moved, "value")
                # A slider's own description would be typeset as a formula.
                self._labels[name] = ipywidgets.HBox([styled(text_area(), "ek-hold-name"), slider])
                self._labels[name].children[0].value = no_math(escape(name))
            values = values if value[name] in values else sorted([*values, value[name]])
            if (options := tuple((shown(each), each) for each in values)) != self._sliders[name].options:
                self._sliders[name].options = options
            self._sliders[name].value = value[name]
        self.children = [self._labels[name] for name in sorted(stops)]

    def _moved(self, _: object) -> None:
        self.value = {name: slider.value for name, slider in self._sliders.items()}
