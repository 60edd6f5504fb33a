"""What the controls and sections of comparisons ask of the data."""

from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, cast

from expkit._core.errors import InputError
from expkit.compare import Comparison, SlicedComparison, analyze
from expkit.compare.analysis import MOST_ALGORITHMS
from expkit.plots._base import series
from expkit.plots.compare.rankings import colours_of
from expkit.readers.pipeline import Reading
from expkit.views._base.blocks import Block, call, changed
from expkit.views._base.filters import FilteredView
from expkit.views._base.settings import cached
from expkit.views._base.shared import ALL, ALPHA, NONE
from expkit.views.compare.settings import CompareSettings

OwnSettings = TypeVar("OwnSettings", bound=CompareSettings)
# A verdict on each of more instances than this is slow, and nobody reads it.
_MOST_AS_SLICES = 200


class ComparisonView(FilteredView[OwnSettings]):
    notebook = 4

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind and not 2 <= (found := reading.table["algorithm"].nunique()) <= MOST_ALGORITHMS:
            return f"A comparison takes from 2 to {MOST_ALGORITHMS} algorithms, but the data has {found:,}."
        return super().misfit(reading)

    def success(self, settings: OwnSettings) -> list[Block]:
        """What the data's own kind has to add to the performance measures."""
        return []

    def has_several(self, settings: CompareSettings) -> bool:
        return settings.instance == ALL and len(self.instances) > 1

    def options(self, settings: OwnSettings) -> dict[str, Any]:
        """The arguments of `analyze` that differ from its defaults, but for alpha."""
        names = ("family", "correction", "transformation", "missing", "failures", "question")
        chosen = {name: settings[name] for name in names} | self.direction(settings)
        chosen["algorithms"] = self.some_algorithms(settings)
        chosen["control"] = None if settings.control == NONE else settings.control
        chosen["pair_test"] = None if settings.pair_test in (NONE, "auto") else settings.pair_test
        chosen["rng"] = settings.seed if settings.family in ("permutation", "ks") else None
        return changed(analyze, chosen)

    def result(self, settings: OwnSettings) -> Comparison:
        return cast(Comparison, self._at_level(settings, None))

    def sliced(self, settings: OwnSettings, by: str) -> SlicedComparison:
        return cast(SlicedComparison, self._at_level(settings, by))

    def analysis_code(self, settings: OwnSettings, by: str | None = None) -> str:
        options = self.options(settings) | changed(analyze, {"alpha": settings.alpha, "by": by})
        return call("ek.compare.analyze", "runs", repr(settings.value), **options)

    def prelude(self, settings: OwnSettings) -> list[str]:
        lines: list[str] = []
        with suppress(InputError):  # The sections say why. Performance takes only the rows.
            lines += self.rows(settings)[1]
            self.result(settings)
            lines.append(f"comparison = {self.analysis_code(settings)}")
        return lines

    def colours(self, settings: OwnSettings) -> dict[str, str]:
        try:
            return colours_of(self.result(settings))
        except InputError:
            return series.colours(self.algorithms, settings.algorithms)

    def ranked(self, settings: OwnSettings) -> list[str]:
        try:
            return self.result(settings)._rivals
        except InputError:
            return list(settings.algorithms)

    @cached_property
    def slicers(self) -> list[str]:
        names = list(dict.fromkeys([*self.columns.labels, *self.columns.numbers]))
        each = ["instance"] if self.has_replicates and 1 < len(self.instances) <= _MOST_AS_SLICES else []
        return each + names if self.kind == "fronts" else names + each

    @cached_property
    def sizes(self) -> list[str]:
        """The columns against which growth can be fitted."""
        return [name for name, values in self.columns.numbers.items() if len(values) >= 3 and values[0] > 0]

    @cached
    def _analysis(self, settings: OwnSettings, by: str | None) -> Comparison | SlicedComparison:
        return analyze(self.rows(settings)[0], settings.value, by=by, **self.options(settings))

    @cached
    def _at_level(self, settings: OwnSettings, by: str | None) -> Comparison | SlicedComparison:
        """Another alpha runs no test again."""
        done = self._analysis(settings, by)
        return done if settings.alpha == ALPHA.default else done.at_level(settings.alpha)
