"""What the controls and sections of algorithm selection ask of the data, computed once."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from expkit._core.columns import runtime_columns
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit.plots.selection import scenario as plots
from expkit.plots.selection.methods import eventful
from expkit.plots.theme import GREY
from expkit.readers.formats.aslib_description import FEATURE_COST, FEATURE_STATUS, FOLD, OUTLINE
from expkit.selection import Comparison, Gamble, Scenario, compare, gamble, scenario
from expkit.selection.facts import outline_of
from expkit.views._base.blocks import call
from expkit.views._base.controls import Choice, Settings
from expkit.views.survival.data import RuntimesView

Found = TypeVar("Found")
# Beyond this many instances times algorithms, even the quick methods wait for the button.
_MOST_QUICK_CELLS = 50_000
_MOST_LISTED = 1000
# A report draws every pair beforehand, with a labelled point for each instance.
_MOST_PAIRED, _MOST_PAIRED_POINTS = 15, 150_000


class Contenders(list[str]):
    """Algorithms, best first, of which a report offers the first `reported`."""

    reported: int


class PairChoice(Choice):
    def steps(self, value: Any, domain: Any, most: int) -> Sequence[Any]:
        kept = list(dict.fromkeys([value, *domain]))[: domain.reported]
        return [name for name in domain if name in kept] or [value]


class SelectionData(RuntimesView):
    def measures(self) -> list[str]:
        """That of an ASlib scenario first, or else the runtime."""
        found = super().measures()
        stated = self.cached("stated", lambda: outline_of(self.table).measure)
        return sorted(found, key=lambda name: (name != stated, name not in self._clocks))

    def is_timed(self, settings: Settings) -> bool:
        return settings["value"] in self._clocks

    def scenario(self, settings: Settings) -> tuple[Scenario, str]:
        """With the code that leaves it in `scenario`."""
        options = self._options(settings)
        if settings["features"] != self.usual_features(settings):
            options["features"] = settings["features"]
        rows, source = self.rows(settings)
        code = "scenario = " + call("ek.selection.scenario", "runs", **options)
        return self.attempted((*source, code), lambda: scenario(rows, **options)), code

    def comparison(self, settings: Settings) -> tuple[Comparison, str] | None:
        """None while nothing is quick enough to run unasked."""
        found, options = self.scenario(settings)[0], self._chance(settings)
        if not settings["all_selectors"]:
            if len(found.instances) * len(found.algorithms) > _MOST_QUICK_CELLS:
                return None
            quick = ["clustering"] * bool(len(found.features.columns)) + ["schedule"] * self.is_timed(settings)
            options = {"methods": [*quick, "fixed"]} | options
        code = "comparison = " + call("ek.selection.compare", "scenario", **options)
        return self._derived(settings, code, lambda own: compare(own, **options)), code

    def online(self, settings: Settings) -> tuple[Gamble, str]:
        options = self._chance(settings)
        code = "online = " + call("ek.selection.gamble", "scenario", **options)
        return self._derived(settings, code, lambda own: gamble(own, **options)), code

    def result(self, settings: Settings) -> Result:
        """The selectors once they have been asked for, and until then the scenario."""
        return ((settings["all_selectors"] and self.comparison(settings)) or self.scenario(settings))[0]

    def prelude(self, settings: Settings) -> list[str]:
        return _unless_refused(lambda: [*self.rows(settings)[1], self.scenario(settings)[1]], [])

    def colours(self, settings: Settings) -> dict[str, str]:
        own: dict[str, str] = _unless_refused(lambda: self._derived(settings, "colours", plots.colours_of), {})
        return dict.fromkeys(settings["algorithms"], GREY) | own

    def ranked(self, settings: Settings) -> list[str]:
        return self._offer(settings, "ranked", lambda own: list(own.to_frame().index)) or list(settings["algorithms"])

    def contenders(self, settings: Settings, but: str | None = None) -> Contenders:
        found = Contenders(name for name in self.ranked(settings) if name != but)
        found.reported = min(max(math.isqrt(_MOST_PAIRED_POINTS // len(self.instances)), 3), _MOST_PAIRED)
        return found

    def partner(self, settings: Settings) -> str | None:
        found = self._offer(
            settings, f"partner {settings['a']}", lambda own: [*plots.pair_of(own, settings["a"], None)]
        )
        return found[1] if found else None

    def axes(self, settings: Settings) -> list[str]:
        return self._offer(settings, "axes", plots.map_axes)

    def played(self, settings: Settings) -> list[str]:
        if not (settings["play"] and self.is_timed(settings)):
            return []
        return _unless_refused(lambda: eventful(self.online(settings)[0])[:_MOST_LISTED], [])

    def usual_features(self, settings: Settings) -> list[str]:
        """Those that a scenario takes unasked."""
        value = settings["value"]

        def found() -> list[str]:
            return list(scenario(self.table, value=value).features)

        return self.cached(("usual", value), lambda: _unless_refused(found, []))

    def offered_features(self, settings: Settings) -> list[str]:
        names = dict.fromkeys([*self.usual_features(settings), *self._descriptors])
        return [name for name in names if name != settings["value"]]

    @cached_property
    def _clocks(self) -> list[str]:
        return runtime_columns(self.table)

    @cached_property
    def _descriptors(self) -> list[str]:
        names = [
            name
            for name in dict.fromkeys([*self.columns.numbers, *self.columns.labels])
            if name not in (FOLD, OUTLINE) and not name.startswith((FEATURE_COST, FEATURE_STATUS))
        ]
        groups = self.table.groupby("instance", observed=True)
        return [name for name in names if groups[name].nunique().max() == 1]

    def _options(self, settings: Settings) -> dict[str, Any]:
        options: dict[str, Any] = {"value": settings["value"]}
        if len(settings["algorithms"]) < len(self.algorithms):
            options["algorithms"] = settings["algorithms"]
        if not self.is_timed(settings):
            return options | self.direction(settings)
        if (cutoff := self.cutoff(settings)) is not None:
            options["cutoff"] = cutoff
        return options | ({} if settings["penalty"] == "10" else {"penalty": int(settings["penalty"])})

    def _chance(self, settings: Settings) -> dict[str, Any]:
        return ({} if settings["alpha"] == 0.05 else {"alpha": settings["alpha"]}) | {"rng": settings["seed"]}

    def _derived(self, settings: Settings, key: str, compute: Callable[[Scenario], Found]) -> Found:
        found = self.scenario(settings)[0]
        return self.attempted((found, key), lambda: compute(found))

    def _offer(self, settings: Settings, key: str, compute: Callable[[Scenario], list[str]]) -> list[str]:
        return _unless_refused(lambda: self._derived(settings, key, compute), [])


def _unless_refused(compute: Callable[[], Found], otherwise: Found) -> Found:
    """For controls, which must stand even if the settings allow no scenario. The sections say why."""
    try:
        return compute()
    except InputError:
        return otherwise
