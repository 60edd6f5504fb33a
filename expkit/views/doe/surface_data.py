"""What the surface's controls and sections ask of the data, computed once."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.outcomes import judged
from expkit.doe.designs.aliases import width
from expkit.doe.designs.factors import Factor, is_geometric, log_note
from expkit.doe.designs.terms import label, terms_of
from expkit.doe.rsm.fitting import response_surface
from expkit.doe.rsm.surface import ResponseSurface
from expkit.readers.pipeline import Reading
from expkit.views._base.blocks import call
from expkit.views._base.controls import Settings
from expkit.views._base.filters import NONE, FilteredView
from expkit.views.doe.surface_controls import Holdable
from expkit.views.doe.surface_roles import Roles


class SurfaceData(FilteredView):
    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind and not Roles.of(reading.table).is_usable:
            return "A response surface takes a numeric response, and columns with the settings of the factors."
        return super().misfit(reading)

    @cached_property
    def roles(self) -> Roles:
        return Roles.of(self.table)

    def offered(self, settings: Settings) -> list[str]:
        named = [name for name in settings["ranges"] or () if name in self.table]
        return [name for name in dict.fromkeys([*self.roles.candidates, *named]) if name != settings["response"]]

    def found(self, settings: Settings) -> list[str]:
        named = [name for name in settings["ranges"] or () if name in self.offered(settings)]
        usual = [name for name in self.roles.factors if name != settings["response"]]
        return list(dict.fromkeys([*named, *usual])) or self.offered(settings)[:1]

    def is_positive(self, response: str) -> bool:
        return bool(self._valid(response).min() > 0)

    def suits_box_cox(self, response: str) -> bool:
        """It compares residuals, so the response must vary, in more runs than a plane takes."""
        factors, values = {name: self.roles.candidates[name] for name in self.roles.factors}, self._valid(response)
        plane = width(factors, terms_of(factors, "linear"))
        return self.is_positive(response) and bool(values.count() > plane and values.max() > values.min())

    def factors(self, settings: Settings) -> dict[str, Factor]:
        """With the ranges that were given, and else those of the data."""
        given = settings["ranges"] or {}
        return {name: given.get(name) or self._spanned(name) for name in settings["factors"]}

    def possible_terms(self, settings: Settings) -> list[str]:
        return [label(term) for term in terms_of(self.factors(settings), "quadratic")]

    def usual_terms(self, settings: Settings) -> list[str]:
        try:
            return self._selected(settings, settings["response"])[0].terms
        except InputError:  # The sections say why.
            return list(settings["factors"])

    def surface(self, settings: Settings, response: str | None = None) -> tuple[ResponseSurface, str]:
        """The fit and its expression. Terms that were picked by hand are those of the chosen response."""
        if response not in (None, settings["response"]):
            return self._selected(settings, str(response))
        if set(settings["terms"]) == set(self.usual_terms(settings)):
            return self._selected(settings, settings["response"])
        terms = [term for term in self.possible_terms(settings) if term in settings["terms"]]
        return self._fitted(settings, settings["response"], terms)

    def result(self, settings: Settings) -> ResponseSurface:
        return self.surface(settings)[0]

    def prelude(self, settings: Settings) -> list[str]:
        entries = "".join(f"    {name!r}: ek.doe.{factor!r},\n" for name, factor in self.factors(settings).items())
        lines = [f"factors = {{\n{entries}}}"]
        with suppress(InputError):  # The sections say why. The tree takes only the factors.
            lines.append(f"surface = {self.surface(settings)[1]}")
        return lines

    def ranked(self, settings: Settings) -> list[str]:
        """The factors, by the sums of squares of the terms that they are in."""
        factors = self.factors(settings)
        try:
            surface = self.result(settings)
        except InputError:
            return list(factors)

        def order() -> list[str]:
            shares, totals = surface.anova()["share"].fillna(0), dict.fromkeys(factors, 0.0)
            for term in terms_of(factors, surface.terms):
                totals |= {name: totals[name] + shares[label(term)] for name in term}
            return sorted(surface.factors, key=lambda name: -totals[name])

        return self.cached(("ranked", surface), order)

    def axes(self, settings: Settings) -> list[str]:
        factors = self.factors(settings)
        numeric = [name for name in self.ranked(settings) if not factors[name].levels]
        return sorted(numeric, key=self.roles.features.__contains__)

    def holdable(self, settings: Settings) -> Holdable:
        factors = self.factors(settings)
        ranked = dict.fromkeys([*self.ranked(settings), *factors])
        return Holdable({name: factors[name] for name in ranked}, (settings["x"], settings["y"]))

    def fixed(self, settings: Settings) -> dict[str, Any]:
        """The values of the factors that are not the user's to choose."""
        values = self.control("at").initial(Holdable(self.factors(settings), ())) | settings["at"]
        return {name: values[name] for name in settings["uncontrolled"]}

    def doubts(self, settings: Settings) -> list[str]:
        factors = self.factors(settings)
        if all(name in (settings["ranges"] or ()) or factor.levels for name, factor in factors.items()):
            return self.tuner_doubts
        text = "The ranges are those of the runs. If the design had others, enter them as Ranges."
        if scaled := [name for name in factors if factors[name].log and name not in (settings["ranges"] or ())]:
            text = f"{log_note(scaled)} {text}"
        return [*self.tuner_doubts, text]

    def _valid(self, response: str) -> pd.Series:
        def values() -> pd.Series:
            try:
                return pd.Series(judged(self.table, response, self.roles.factors, False).values)
            except InputError:  # The sections say why.
                return self.table[response]

        return self.cached(("valid", response), values)

    def _spanned(self, name: str) -> Factor:
        factor = self.roles.candidates[name]
        if factor.levels:
            return factor
        return self.cached(("spanned", name), lambda: replace(factor, log=is_geometric(self.table[name].unique())))

    def _selected(self, settings: Settings, response: str) -> tuple[ResponseSurface, str]:
        (surface, code), method = self._fitted(settings, response, settings["model"]), settings["selection"]
        if method == NONE:
            return surface, code
        return self.attempted((surface, method), getattr(surface, method)), f"{code}.{method}()"

    def _fitted(self, settings: Settings, response: str, model: str | list[str]) -> tuple[ResponseSurface, str]:
        options: dict[str, Any] = {"model": model}
        if settings["transformation"] != "none" and (response == settings["response"] or self.is_positive(response)):
            options["transformation"] = settings["transformation"]
        if response == settings["response"]:
            options |= self.direction(settings) | ({"shift": settings["shift"]} if settings["shift"] else {})
        options |= {"alpha": settings["alpha"]} if settings["alpha"] != self.control("alpha").default else {}
        code = call("ek.doe.response_surface", "runs", repr(response), "factors", **options)
        factors = self.factors(settings)
        return self.attempted(
            (code, repr(factors)), lambda: response_surface(self.table, response, factors, **options)
        ), code
