"""What the controls and sections of runtimes ask of the data."""

from collections.abc import Callable, Sequence
from functools import cached_property
from inspect import signature
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit.plots._base import series
from expkit.plots._base.theme import GREY, PALETTE
from expkit.survival import Fits, Standings, SurvivalCurves, fit, kaplan_meier, standings
from expkit.survival.nonparametric.kaplan_meier import curves_of
from expkit.views._base.blocks import call, changed
from expkit.views._base.controls import LogSlider, Scale
from expkit.views._base.filters import FilteredView
from expkit.views._base.settings import cached
from expkit.views._base.shared import ALL, NONE
from expkit.views.survival.cutoff import cutoff_doubts, cutoff_of, uncut
from expkit.views.survival.settings import RuntimeSettings

Found = TypeVar("Found")
# A list of more instances than this is slow, and nobody goes through it.
_MOST_AS_SLICES, _MOST_LISTED = 100, 1000
_MOST_LEVELS = 12


class RuntimesView(FilteredView[RuntimeSettings]):
    notebook = 6

    @cached
    def analysis(
        self,
        function: Callable[..., Found],
        settings: RuntimeSettings,
        variable: str,
        part: str | None = None,
        **options: Any,
    ) -> tuple[Found, str]:
        """A function of `ek.survival` on the chosen runs or one slice, and the code that leaves it in `variable`."""
        rows, expression = (self.rows(settings)[0], "runs") if part is None else self._sliced(settings, part)
        # Only what the function takes is read, so that no other setting makes it run again.
        shared: dict[str, Callable[[], object]] = {
            "algorithms": lambda: self.some_algorithms(settings),
            "cutoff": lambda: cutoff_of(self, settings),
            "alpha": lambda: settings.alpha,
            "rng": lambda: settings.seed,
        }
        taken = signature(function).parameters
        options = changed(function, {name: read() for name, read in shared.items() if name in taken} | options)
        code = f"{variable} = " + call(f"ek.survival.{function.__name__}", expression, **options)
        return function(rows, **options), code

    def curves(self, settings: RuntimeSettings) -> tuple[SurvivalCurves, str]:
        return self.analysis(kaplan_meier, settings, "curves", band=settings.bands)

    def standings(self, settings: RuntimeSettings, part: str | None = None) -> tuple[Standings, str]:
        options: dict[str, Any] = {"penalty": int(settings.penalty), "control": self.control_of(settings)}
        if part is not None:
            options["slices"] = len(self.slices(settings))
        return self.analysis(standings, settings, "standings", part, **options)

    def fits(self, settings: RuntimeSettings) -> tuple[Fits, str]:
        return self.analysis(fit, settings, "fits", algorithms=self.modelled(settings))

    def modelled(self, settings: RuntimeSettings) -> list[str] | None:
        """Models are fitted to the algorithms in colour. None stands for all."""
        names = self.in_colour(settings, self.curves(settings)[0].algorithms)
        return None if len(names) == len(self.algorithms) else names

    def control_of(self, settings: RuntimeSettings) -> str | None:
        return None if settings.control == NONE else settings.control

    def result(self, settings: RuntimeSettings) -> Result:
        return self.curves(settings)[0]

    def prelude(self, settings: RuntimeSettings) -> list[str]:
        try:
            return [*self.rows(settings)[1], self.curves(settings)[1]]
        except InputError:  # The sections say why.
            return []

    def colours(self, settings: RuntimeSettings) -> dict[str, str]:
        return dict.fromkeys(settings.algorithms, GREY) | series.colours(self.algorithms, self.ranked(settings))

    def in_colour(self, settings: RuntimeSettings, present: Sequence[str]) -> list[str]:
        """By their speed over all runs, so that no slider changes a colour."""
        return [name for name in self.ranked(settings) if name in present][: len(PALETTE)]

    def doubts(self, settings: RuntimeSettings) -> list[str]:
        return [*cutoff_doubts(self, settings), *super().doubts(settings)]

    def ranked(self, settings: RuntimeSettings) -> list[str]:
        """The chosen algorithms, the fastest over all runs first."""
        places = self._places(settings)
        return sorted(settings.algorithms, key=lambda name: places.get(name, len(places)))

    @cached_property
    def is_raced(self) -> bool:
        times = uncut(self, self.settle({})) if self.kind == "runs" else None
        return times is not None and times.is_raced

    @cached_property
    def features(self) -> list[str]:
        labels = [name for name, values in self.columns.labels.items() if len(values) <= _MOST_LEVELS]
        return [name for name in dict.fromkeys([*self.columns.numbers, *labels]) if name not in ("time", "race")]

    @cached
    def restartable(self, settings: RuntimeSettings) -> list[str]:
        """The chosen instances on which the algorithm has several runs and a success."""
        try:
            rows = self.rows(settings)[0]
        except InputError:  # The sections say why.
            return []
        if not uncut(self, settings):
            return []
        own = rows[rows["algorithm"].astype(str) == settings.restarted]
        cells = own["solved"].astype(float).groupby(own["instance"].astype(str), sort=False).agg(["size", "sum"])
        return list(cells.index[(cells["size"] > 1) & (cells["sum"] > 0)][:_MOST_LISTED])

    def restart_scale(self, settings: RuntimeSettings) -> tuple[Scale, float]:
        """The slider's scale and default."""
        times, algorithm, instance = uncut(self, settings), settings.restarted, settings.restart_on
        if times is None or instance is None or algorithm not in times.members:
            return LogSlider.scale(0.1, 1), 1
        own = times.members[algorithm]
        time = times.time[own[times.instance[own] == times.instances.index(instance)]]
        time = time[time > 0] if time[-1] else np.ones(1)
        middle = min(float(f"{np.median(time):.2g}"), float(time[-1]))
        return LogSlider.scale(float(time[0]), float(time[-1])), middle

    @cached_property
    def slicers(self) -> list[str]:
        names = sorted((name for name in self.columns.labels if name != "time"), key=self.columns.numbers.__contains__)
        return [*names, "instance"] if self.has_replicates and 1 < len(self.instances) <= _MOST_AS_SLICES else names

    def slices(self, settings: RuntimeSettings) -> list[str]:
        if settings.by != "instance":
            return self.columns.labels.get(settings.by, [])
        return self.instances if settings.instance == ALL else [settings.instance]

    def _sliced(self, settings: RuntimeSettings, name: str) -> tuple[pd.DataFrame, str]:
        """The chosen runs of one slice, and their expression."""
        groups = self._rows_by_slice(settings)
        if name not in groups:
            raise InputError(f"The filters leave no run whose {settings.by} is {name}.")
        return self.rows(settings)[0].iloc[groups[name]], f"runs[runs[{settings.by!r}].astype(str) == {name!r}]"

    @cached
    def _rows_by_slice(self, settings: RuntimeSettings) -> dict[str, np.ndarray]:
        rows = self.rows(settings)[0]
        return rows.groupby(rows[settings.by].astype(str)).indices

    @cached
    def _places(self, settings: RuntimeSettings) -> dict[str, int]:
        times = uncut(self, settings)
        return {} if times is None else {name: place for place, name in enumerate(curves_of(times).algorithms)}
