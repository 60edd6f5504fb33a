"""What the controls and sections of a tuning ask of the data, computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.vocabulary import is_measure_name
from expkit.readers.pipeline import Reading
from expkit.tuning.analysis import layouts
from expkit.tuning.analysis.history import History, history_of
from expkit.tuning.analysis.importance import Importance, importance_of
from expkit.tuning.analysis.replay import Heats
from expkit.tuning.racing.elimination_tests import Referee
from expkit.tuning.racing.result import Race
from expkit.views._base.controls import Scale, Settings, Slider
from expkit.views._base.filters import FilteredView

# A report draws each stage of each race at each of this many levels beforehand, and has room for so many in all.
_REPORT_ALPHAS, _REPORT_STAGES = 5, 240


@dataclass(frozen=True)
class Stages(Scale):
    # Those worth a place in a report.
    stops: tuple[int, ...] = ()


class StageSlider(Slider):
    def steps(self, value: Any, domain: Scale, most: int) -> Sequence[Any]:
        return sorted({value, *getattr(domain, "stops", ())})


class TuningData(FilteredView):
    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind != cls.kind:
            return f"A tuning is read from runs, not {reading.kind}."
        if not layouts.measures(layouts.keyed(reading.table)):
            return "The table has no numeric column with the results of the runs."
        return None

    @cached_property
    def _keyed(self) -> pd.DataFrame:
        return layouts.keyed(self.table)

    def measures(self) -> list[str]:
        def compute() -> list[str]:
            found, usable = layouts.measures(self._keyed), layouts.possible_parameters(self._keyed, "")
            others = [name for name in tables.measures(self.table) if name in usable]
            if layouts.is_tuners(self.table):  # In other tables, what looks like a parameter may be a measure.
                parameters = self.found({"value": found[0]})
                others = [name for name in others if name not in parameters or is_measure_name(name)]
            return list(dict.fromkeys([*found, *others, *(name for name in tables.CLOCKS if name in self.table)]))

        return self.cached("measures", compute)

    def offered(self, settings: Settings) -> list[str]:
        names = layouts.possible_parameters(self._keyed, settings["value"])
        # Where parameters make up the configurations, their names add nothing.
        return [name for name in names if name != "algorithm" or name in (self.found(settings) or [name])]

    def found(self, settings: Settings) -> list[str]:
        value = settings["value"]
        return self.cached(("found", value), lambda: layouts.found_parameters(self._keyed, value))

    def positive(self, settings: Settings) -> list[str]:
        """The parameters that could be on a logarithmic scale."""
        numeric = [name for name in settings["parameters"] if tables.is_number_column(self._keyed[name])]
        return [name for name in numeric if self._keyed[name].min() > 0]

    def logarithmic(self, settings: Settings) -> list[str]:
        try:
            return [each.name for each in self.history(settings).dimensions if each.is_log]
        except InputError:  # The sections say why.
            return []

    def options(self, settings: Settings, *, with_scales: bool = False) -> dict[str, Any]:
        """The arguments that differ from what the functions would tell from the table."""
        options = {} if settings["parameters"] == self.found(settings) else {"parameters": settings["parameters"]}
        if with_scales and set(settings["logarithmic"]) != set(self.logarithmic(settings)):
            options["log"] = settings["logarithmic"]
        return options | self.direction(settings)

    def history(self, settings: Settings, *, with_scales: bool = False) -> History:
        value, options = settings["value"], self.options(settings, with_scales=with_scales)
        return self.attempted((value, repr(options)), lambda: history_of(self.table, value, **options))

    def heats(self, settings: Settings) -> Heats:
        history = self.history(settings)
        return self.cached(("heats", history), lambda: Heats(history))

    def iterations(self, settings: Settings) -> list[str]:
        try:
            return list(map(str, self.heats(settings).iterations))
        except InputError:
            return []

    @cached_property
    def has_races(self) -> bool:
        return bool(self.settle({}).domains["iteration"])

    @cached_property
    def has_parameters(self) -> bool:
        return bool(self.offered({"value": self.measures()[0]}))

    def race(self, settings: Settings) -> Race:
        heats, iteration = self.heats(settings), settings["iteration"] and int(settings["iteration"])
        referee = Referee(settings["race_test"], settings["alpha"], settings["first_test"])
        return self.attempted((heats, iteration, referee), lambda: heats.race(iteration, referee))

    def stages(self, settings: Settings) -> Stages:
        try:
            steps = self.race(settings)._steps
        except InputError:
            return Stages(1, 2, 1)
        stops = [at for at, step in enumerate(steps, 1) if step.verdict.worse.any() or at == len(steps)]
        most = max(_REPORT_STAGES // (_REPORT_ALPHAS * len(self.iterations(settings))) - 1, 1)
        kept = np.linspace(len(stops) - 1, 0, min(len(stops), most)).round().astype(int)
        return Stages(1, max(len(steps), 2), 1, stops=tuple(stops[each] for each in kept))

    def result(self, settings: Settings) -> Importance | Race:
        """The race, of a table without parameters."""
        if not settings["parameters"]:
            return self.race(settings)
        return self.importance(settings)

    def importance(self, settings: Settings) -> Importance:
        history, seed = self.history(settings, with_scales=True), settings["seed"]
        return self.attempted((history, seed), lambda: importance_of(history, seed))

    def prelude(self, settings: Settings) -> list[str]:
        return []
