"""What the controls and sections of runtimes ask of the data, computed once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from inspect import signature
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import number
from expkit.plots import series
from expkit.plots.theme import GREY, PALETTE
from expkit.readers.tabular.piles import pile_of
from expkit.survival import Fits, Standings, SurvivalCurves, fit, kaplan_meier, standings
from expkit.survival.nonparametric.kaplan_meier import curves_of
from expkit.survival.runtimes import Runtimes, runtimes_of
from expkit.views._base.blocks import call
from expkit.views._base.controls import LogSlider, Scale, Settings
from expkit.views._base.filters import ALL, NONE, FilteredView

Found = TypeVar("Found")
# A list of more instances than this is slow, and nobody goes through it.
_MOST_AS_SLICES, _MOST_LISTED = 100, 1000
_MOST_LEVELS = 12


class RuntimesView(FilteredView):
    def analysis(
        self, function: Callable[..., Found], settings: Settings, variable: str, part: str | None = None, **options: Any
    ) -> tuple[Found, str]:
        """A function of `ek.survival` on the chosen runs or one slice, and the code that leaves it in `variable`."""
        rows, source = self.rows(settings)
        rows, expression = (rows, "runs") if part is None else self._sliced(settings, part)
        defaults = {name: each.default for name, each in signature(function).parameters.items()}
        is_everyone = len(settings["algorithms"]) == len(self.algorithms)
        shared: dict[str, Callable[[], Any]] = {
            "algorithms": lambda: None if is_everyone else settings["algorithms"],
            "cutoff": lambda: self.cutoff(settings),
            "alpha": lambda: settings["alpha"],
            "rng": lambda: settings["seed"],
        }
        options = {name: read() for name, read in shared.items() if name in defaults} | options
        options = {name: value for name, value in options.items() if value != defaults[name]}
        code = f"{variable} = " + call(f"ek.survival.{function.__name__}", expression, **options)
        return self.attempted((*source, code), lambda: function(rows, **options)), code

    def curves(self, settings: Settings) -> tuple[SurvivalCurves, str]:
        return self.analysis(kaplan_meier, settings, "curves", band=settings["bands"])

    def standings(self, settings: Settings, part: str | None = None) -> tuple[Standings, str]:
        options: dict[str, Any] = {"penalty": int(settings["penalty"]), "control": self.control_of(settings)}
        if part is not None:
            options["slices"] = len(self.slices(settings))
        return self.analysis(standings, settings, "standings", part, **options)

    def fits(self, settings: Settings) -> tuple[Fits, str]:
        return self.analysis(fit, settings, "fits", algorithms=self.modelled(settings))

    def modelled(self, settings: Settings) -> list[str] | None:
        """Models are fitted to the algorithms in colour. None stands for all."""
        names = self.in_colour(settings, self.curves(settings)[0].algorithms)
        return None if len(names) == len(self.algorithms) else names

    def control_of(self, settings: Settings) -> str | None:
        return None if settings["control"] == NONE else settings["control"]

    def result(self, settings: Settings) -> Result:
        return self.curves(settings)[0]

    def prelude(self, settings: Settings) -> list[str]:
        try:
            return [*self.rows(settings)[1], self.curves(settings)[1]]
        except InputError:  # The sections say why.
            return []

    def colours(self, settings: Settings) -> dict[str, str]:
        return dict.fromkeys(settings["algorithms"], GREY) | series.colours(self.algorithms, self.ranked(settings))

    def in_colour(self, settings: Settings, present: Sequence[str]) -> list[str]:
        """By their speed over all runs, so that no slider changes a colour."""
        return [name for name in self.ranked(settings) if name in present][: len(PALETTE)]

    def whole(self, settings: Settings) -> Runtimes | None:
        """All runs, unfiltered and uncut."""
        try:
            runs, source = self.runs(settings)
            return self.attempted(("whole", source), lambda: runtimes_of(runs))
        except InputError:  # The sections say why.
            return None

    def time_scale(self, settings: Settings) -> Scale:
        times = self.whole(settings)
        if times is None or not times.time[-1]:
            return LogSlider.scale(0.1, 1)
        # Below the first percent of the runs there is nothing to see.
        positive = times.time[np.searchsorted(times.time, 0, side="right") :]
        return LogSlider.scale(
            float(positive[len(positive) // 100]), self.nominal_limit(settings) or float(positive[-1])
        )

    def nominal_limit(self, settings: Settings) -> float | None:
        """The round limit, where no column states it and the timeouts' clocks stopped a little past it."""

        def found(times: Runtimes) -> float | None:
            limit, stopped = pile_of(times.time, are_times=True) or (np.inf, times.solved)
            is_unstated = self.kind == "runs" and "cutoff" not in self.table
            return limit if is_unstated and limit < times.time[-1] and not times.solved[stopped].any() else None

        if (times := self.whole(settings)) is None:
            return None
        return self.cached(("limit", times), lambda: found(times))

    def doubts(self, settings: Settings) -> list[str]:
        if (limit := self.nominal_limit(settings)) is None or settings["cutoff"] != limit:
            return super().doubts(settings)
        text = f"No time limit is stated, and the timeouts' times scatter about {number(limit)}, which is taken for it."
        return [text, *super().doubts(settings)]

    def cutoff(self, settings: Settings) -> float | None:
        """None where the slider cuts nothing."""
        is_uncut = settings["cutoff"] == self.time_scale(settings).high and self.nominal_limit(settings) is None
        return None if is_uncut else settings["cutoff"]

    def ranked(self, settings: Settings) -> list[str]:
        """The chosen algorithms, the fastest over all runs first."""
        times = self.whole(settings)
        if times is None:
            return list(settings["algorithms"])
        places = self.cached(times, lambda: {name: place for place, name in enumerate(curves_of(times).algorithms)})
        return sorted(settings["algorithms"], key=lambda name: places.get(name, len(places)))

    @cached_property
    def is_raced(self) -> bool:
        times = self.whole({}) if self.kind == "runs" else None
        return times is not None and times.is_raced

    @cached_property
    def features(self) -> list[str]:
        labels = [name for name, values in self.columns.labels.items() if len(values) <= _MOST_LEVELS]
        return [name for name in dict.fromkeys([*self.columns.numbers, *labels]) if name not in ("time", "race")]

    def restartable(self, settings: Settings) -> list[str]:
        """The chosen instances on which the algorithm has several runs and a success."""

        def found() -> list[str]:
            own = rows[rows["algorithm"].astype(str) == settings["restarted"]]
            cells = own["solved"].astype(float).groupby(own["instance"].astype(str), sort=False).agg(["size", "sum"])
            return list(cells.index[(cells["size"] > 1) & (cells["sum"] > 0)][:_MOST_LISTED])

        try:
            rows, source = self.rows(settings)
        except InputError:  # The sections say why.
            return []
        return self.cached((*source, "restartable", settings["restarted"]), found) if self.whole(settings) else []

    def restart_scale(self, settings: Settings) -> tuple[Scale, float]:
        """The slider's scale and default."""
        times, algorithm, instance = self.whole(settings), settings["restarted"], settings["restart_on"]
        if times is None or instance is None or algorithm not in times.members:
            return LogSlider.scale(0.1, 1), 1
        own = times.members[algorithm]
        time = times.time[own[times.instance[own] == times.instances.index(instance)]]
        time = time[time > 0] if time[-1] else np.ones(1)
        middle = min(float(f"{np.median(time):.2g}"), float(time[-1]))
        return LogSlider.scale(float(time[0]), float(time[-1])), middle

    def slicers(self, settings: Settings) -> list[str]:
        names = sorted((name for name in self.columns.labels if name != "time"), key=self.columns.numbers.__contains__)
        return names + ["instance"] * (self.has_replicates and 1 < len(self.instances) <= _MOST_AS_SLICES)

    def slices(self, settings: Settings) -> list[str]:
        if settings["by"] != "instance":
            return self.columns.labels.get(settings["by"], [])
        return self.instances if settings["instance"] == ALL else [settings["instance"]]

    def _sliced(self, settings: Settings, name: str) -> tuple[pd.DataFrame, str]:
        """The chosen runs of one slice, and their expression."""
        (rows, source), by = self.rows(settings), settings["by"]
        groups = self.cached((*source, "groups", by), lambda: rows.groupby(rows[by].astype(str)).indices)
        if name not in groups:
            raise InputError(f"The filters leave no run whose {by} is {name}.")
        return rows.iloc[groups[name]], f"runs[runs[{by!r}].astype(str) == {name!r}]"
