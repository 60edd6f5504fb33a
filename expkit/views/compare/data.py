"""What the comparison's controls and sections ask of the data, computed once."""

from contextlib import suppress
from inspect import signature
from typing import Any, cast

from expkit._core.errors import InputError
from expkit.compare import Comparison, SlicedComparison, analyze
from expkit.compare.analysis import MOST_ALGORITHMS
from expkit.compare.hypothesis import dispatch
from expkit.plots import series
from expkit.plots.compare.rankings import colours_of
from expkit.readers.pipeline import Reading
from expkit.views._base.blocks import Block, call
from expkit.views._base.controls import Settings
from expkit.views._base.filters import ALL, NONE, FilteredView

_DEFAULTS = {name: each.default for name, each in signature(analyze).parameters.items()}
# A verdict on each of more instances than this is slow, and nobody reads it.
_MOST_AS_SLICES = 200


class ComparisonView(FilteredView):
    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind and not 2 <= (found := reading.table["algorithm"].nunique()) <= MOST_ALGORITHMS:
            return f"A comparison takes from 2 to {MOST_ALGORITHMS} algorithms, but the data has {found:,}."
        return super().misfit(reading)

    def success(self, settings: Settings) -> list[Block]:
        """What the data's own kind has to add to the performance measures."""
        return []

    def for_report(self, given: Settings) -> Settings:
        """Beside surfaces, `algorithms` only says which are in colour: there may be one, and the pair may be others."""
        if self.kind != "runs" and len(given.get("algorithms") or ()) == 1:
            given = {**given, "algorithms": None}
        return super().for_report(given)

    def has_several(self, settings: Settings) -> bool:
        return settings["instance"] == ALL and len(self.instances) > 1

    def options(self, settings: Settings) -> dict[str, Any]:
        """The arguments of `analyze` that differ from its defaults, but for alpha."""
        chosen = {name: settings[name] for name in ("family", "correction", "transformation", "missing", "failures")}
        chosen |= {"question": settings["question"], **self.direction(settings)}
        chosen["algorithms"] = None if len(settings["algorithms"]) == len(self.algorithms) else settings["algorithms"]
        chosen["control"] = None if settings["control"] == NONE else settings["control"]
        chosen["pair_test"] = None if settings["pair_test"] in (NONE, "auto") else settings["pair_test"]
        chosen["rng"] = settings["seed"] if settings["family"] in ("permutation", "ks") else None
        return {name: value for name, value in chosen.items() if value != _DEFAULTS[name]}

    def result(self, settings: Settings) -> Comparison:
        return cast(Comparison, self._analysis(settings))

    def sliced(self, settings: Settings) -> SlicedComparison:
        return cast(SlicedComparison, self._analysis(settings, by=settings["by"]))

    def analysis_code(self, settings: Settings, **more: Any) -> str:
        level = {} if settings["alpha"] == _DEFAULTS["alpha"] else {"alpha": settings["alpha"]}
        return call("ek.compare.analyze", "runs", repr(settings["value"]), **self.options(settings), **level, **more)

    def prelude(self, settings: Settings) -> list[str]:
        lines: list[str] = []
        with suppress(InputError):  # The sections say why. Performance takes only the rows.
            lines += self.rows(settings)[1]
            self.result(settings)
            lines.append(f"comparison = {self.analysis_code(settings)}")
        return lines

    def colours(self, settings: Settings) -> dict[str, str]:
        try:
            return colours_of(self.result(settings))
        except InputError:
            return series.colours(self.algorithms, settings["algorithms"])

    def ranked(self, settings: Settings) -> list[str]:
        try:
            return self.result(settings)._rivals
        except InputError:
            return list(settings["algorithms"])

    def corrections(self, settings: Settings) -> list[str]:
        own = {"parametric": "tukey", "rank": "nemenyi" if self.has_several(settings) else None}.get(settings["family"])
        return [name for name in dispatch.CORRECTIONS if name not in ("tukey", "nemenyi") or name == own]

    def slicers(self, settings: Settings) -> list[str]:
        names = list(dict.fromkeys([*self.columns.labels, *self.columns.numbers]))
        each = ["instance"] if self.has_replicates and 1 < len(self.instances) <= _MOST_AS_SLICES else []
        return each + names if self.kind == "fronts" else names + each

    def _analysis(self, settings: Settings, **more: Any) -> Comparison | SlicedComparison:
        (rows, source), value, options = self.rows(settings), settings["value"], self.options(settings) | more
        key = (*source, value, repr(options))
        done, alpha = self.attempted(key, lambda: analyze(rows, value, **options)), settings["alpha"]
        return done if alpha == _DEFAULTS["alpha"] else self.cached((key, alpha), lambda: done.at_level(alpha))
