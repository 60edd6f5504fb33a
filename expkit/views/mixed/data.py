"""What the mixed model's controls and sections ask of the data, computed once."""

from inspect import signature
from typing import Any

import numpy as np

from expkit._core import groups, tables
from expkit._core.columns import runtime_columns
from expkit._core.errors import InputError
from expkit.mixed import MixedModel, analyze, fit
from expkit.mixed.factors import found_classes, found_factors, possible_factors
from expkit.mixed.fitting import CENTRED
from expkit.readers.formats.aslib_description import OUTLINE
from expkit.readers.pipeline import Reading
from expkit.views._base.blocks import Block, Sentence, call
from expkit.views._base.columns import has_both_directions
from expkit.views._base.controls import Settings
from expkit.views._base.filters import ALL, FilteredView

AUTO = "auto"
_DEFAULTS = {name: each.default for name, each in signature(analyze).parameters.items()}
_OWN_SETTINGS = {"factors", "classes", "formula", "order", "random_order", "df", "factor", "within", "next_runs"}
_FEW_INSTANCES, _MANY_RUNS = range(3, 6), 20


class ModelView(FilteredView):
    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind and reading.table["instance"].nunique() < 2:
            is_unnamed = reading.table["instance"].iloc[0] == tables.UNNAMED
            advice = " If a column names them, give it that role, as in columns={'instance': 'seed'}." * bool(
                is_unnamed
            )
            return f"A mixed model takes two or more instances, but the data has one.{advice}"
        return super().misfit(reading)

    def belongs_in_report(self, given: Settings) -> bool:
        """With the algorithm as its only factor, it mostly repeats the comparison, unless a setting asks for it."""
        if _OWN_SETTINGS & set(given) or given.get("transformation") in ("square root", "box-cox"):
            return True
        value = self.reported_measure(given)
        if value is None or given.get("instance", ALL) != ALL:
            return False
        # What single runs had reached at a timeout, or values of opposite directions, make no normal response.
        is_contest = not self.has_replicates and bool(runtime_columns(self.table))
        if len(self.table) == len(self.instances) and not self.found({"value": value}):  # It would be a bare mean.
            return False
        if is_contest or (has_both_directions(self.table, value) and "transformation" not in given):
            return False
        return self.found({"value": value}) != ["algorithm"] or self._is_deep

    @property
    def _is_deep(self) -> bool:
        """Many runs on too few instances for ranks to tell much: the variances then say what more instances would."""
        cells = len(self.algorithms) * len(self.instances)
        return len(self.instances) in _FEW_INSTANCES and len(self.table) >= _MANY_RUNS * cells

    def for_report(self, given: Settings) -> Settings:
        given = self.with_reported_measure(given)
        return super().for_report(
            {**given, "transformation": None} if given.get("transformation") in CENTRED else given
        )

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        text = (
            f"The transformation {given.get('transformation')} does not suit a mixed model. This is of the raw values."
        )
        return [Sentence(text, "caveat")] * (given.get("transformation") in CENTRED)

    def found(self, settings: Settings) -> list[str]:
        if OUTLINE in self.table:  # A scenario's features were measured, not chosen.
            return ["algorithm"] * (len(self.algorithms) > 1)
        return self.cached(("found", settings["value"]), lambda: found_factors(self.table, settings["value"]))

    def offered(self, settings: Settings) -> list[str]:
        possible = self.cached("possible", lambda: list(possible_factors(self.table, self.column_roles)))
        names = [*self.found(settings), *possible, *["algorithm"] * (len(self.algorithms) > 1)]
        return [name for name in dict.fromkeys(names) if name != settings["value"]]

    def classes(self, settings: Settings) -> list[str]:
        """Those across which `analyze` by itself takes the instances' names to repeat."""
        value, factors = settings["value"], settings["factors"]
        return self.cached(
            ("classes", value, *factors), lambda: found_classes(self.table, value, factors, self._partition("instance"))
        )

    def repeating(self, settings: Settings) -> list[str]:
        """The factors that could be such classes: neither the instance nor the algorithm tells their level."""

        def could_be(name: str) -> bool:
            own = self._partition(name)
            return not any(groups.is_within(self._partition(key), own) for key in ("instance", "algorithm"))

        return list(dict.fromkeys([*filter(could_be, settings["factors"]), *self.classes(settings)]))

    def factors(self, settings: Settings) -> list[str]:
        """Those of the fitted model."""
        try:
            return self.result(settings)._estimation.sample.fixed.factors
        except InputError:  # The sections say why.
            return []

    def result(self, settings: Settings) -> MixedModel:
        def compute() -> MixedModel:
            rows, options = self.chosen(settings)[0], self._options(settings)
            if settings["formula"]:
                return fit(settings["formula"], rows, **options)
            return analyze(rows, settings["value"], settings["factors"], **options)

        done = self.attempted((*self.rows(settings)[1], self._code(settings)), compute)
        return self.cached((done, settings["alpha"]), lambda: done.at_level(settings["alpha"]))

    def prelude(self, settings: Settings) -> list[str]:
        level = {} if settings["alpha"] == _DEFAULTS["alpha"] else {"alpha": settings["alpha"]}
        try:
            return [*self.rows(settings)[1], f"model = {self._code(settings, **level)}"]
        except InputError:
            return []

    def _partition(self, name: str) -> np.ndarray:
        return self.cached(("partition", name), lambda: groups.partition(self.table, [name]))

    def _options(self, settings: Settings) -> dict[str, Any]:
        chosen = {"transformation": settings["transformation"], **self.direction(settings)}
        if not settings["formula"]:
            chosen |= {name: int(settings[name]) for name in ("order", "random_order") if settings[name] != AUTO}
            chosen["classes"] = None if settings["classes"] == self.classes(settings) else settings["classes"]
        return {name: value for name, value in chosen.items() if value != _DEFAULTS[name]}

    def _code(self, settings: Settings, **more: Any) -> str:
        source, options = self.chosen_code(settings), self._options(settings) | more
        if settings["formula"]:
            return call("ek.mixed.fit", repr(settings["formula"]), source, **options)
        return call("ek.mixed.analyze", source, repr(settings["value"]), repr(settings["factors"]), **options)
