"""Which design suits a goal and a budget of runs, and the call that makes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

from expkit._core.errors import InputError
from expkit._core.text import count
from expkit.doe.designs.aliases import width
from expkit.doe.designs.composite import box_behnken, central_composite, minimum_resolution_v
from expkit.doe.designs.d_optimal import d_optimal
from expkit.doe.designs.design import Design, model_name
from expkit.doe.designs.factorial import fractional_factorial, full_factorial, may_hold, plackett_burman
from expkit.doe.designs.factors import Factors
from expkit.doe.designs.latin_hypercube import MOST_POINTS, latin_hypercube
from expkit.doe.designs.minimum_aberration import MOST_SEARCHED_RUNS
from expkit.doe.designs.terms import terms_of

SPACE = "fill the space"
GOALS = {"main effects": "linear", "interactions": "interactions", "response surface": "quadratic", SPACE: "linear"}
RECOMMENDED = "recommended"
COMPOSITES = {f"{kind} composite": kind for kind in ("face-centred", "circumscribed", "inscribed")}
TWO_LEVEL = ("full factorial", "fractional factorial", "Plackett-Burman")
WITH_CENTRE = (*TWO_LEVEL, *COMPOSITES, "Box-Behnken")
FAMILIES = (RECOMMENDED, *WITH_CENTRE, "minimum-run resolution V", "D-optimal", "Latin hypercube")
# Beyond this, a larger budget goes into replicates.
_RUNS_PER_COEFFICIENT = 3


@dataclass(frozen=True)
class Plan:
    """A design, and the options with which `maker` gives it."""

    design: Design
    maker: Callable[..., Design]
    options: dict[str, Any]
    reason: str = ""


@dataclass(frozen=True)
class Request:
    factors: Factors
    goal: str
    # The most points that the design may have.
    room: int
    centre_points: int | None
    seed: int

    def plan(self, family: str) -> Plan:
        plan = self._recommended() if family == RECOMMENDED else self._made(family)
        if len(plan.design) > self.room:
            raise InputError(
                f"This {plan.design.name} has {len(plan.design):,} points, but the budget has room for {self.room:,}. "
                "Raise the budget, or take fewer replicates or another design."
            )
        return plan

    def _recommended(self) -> Plan:
        """The first of the candidates that fits and leaves runs to estimate the error, or else the first that fits."""
        model = GOALS[self.goal]
        size = width(self.factors, terms_of(self.factors, model))
        if size > self.room and self.goal != SPACE:
            raise InputError(
                f"For these factors {model_name(model)} has {size:,} coefficients, but the budget has room for "
                f"{count(self.room, 'point')}. Raise the budget, take fewer factors, or aim lower."
            )
        saturated, refusal = [], None
        for family, reason in self._candidates():
            try:
                made = self.plan(family)
                if self.goal != SPACE:
                    made.design.require_estimable(model)
            except InputError as error:
                refusal = error
                continue
            plan = Plan(made.design, made.maker, made.options, reason)
            if self.goal == SPACE or len(plan.design) > size or self.room >= 2 * size:
                return plan
            saturated.append(plan)
        if saturated:
            return saturated[0]
        raise refusal or InputError("No design fits. Raise the budget.")

    def _candidates(self) -> Iterator[tuple[str, str]]:
        if self.goal == SPACE:
            yield "Latin hypercube", "it assumes no model, and suits Kriging, trees and first looks"
            return
        if self.goal == "response surface" and any(not factor.levels for factor in self.factors.values()):
            yield "face-centred composite", "it fits a quadratic and stays within the ranges"
            yield "Box-Behnken", "it fits a quadratic in fewer runs than a central composite"
        elif all(len(factor.levels) <= 2 for factor in self.factors.values()):
            yield "fractional factorial", "it separates main effects and interactions as far as the budget allows"
            if self.goal == "main effects":
                yield "Plackett-Burman", "it keeps the main effects orthogonal in a multiple of four runs"
        else:
            yield "full factorial", "a category has more than two levels, and every combination fits the budget"
        yield "D-optimal", "no classical design that fits the budget estimates both the model and the error"

    def _made(self, family: str) -> Plan:
        maker, options = self._call(family)
        if family in WITH_CENTRE and self.centre_points is not None:
            options["centre_points"] = self.centre_points
        return Plan(maker(self.factors, **options), maker, options)

    def _call(self, family: str) -> tuple[Callable[..., Design], dict[str, Any]]:
        model, size = GOALS[self.goal], len(self.factors)
        room = self.room - (self.centre_points or 0) * prod(len(each.levels) or 1 for each in self.factors.values())
        if family in COMPOSITES:
            return central_composite, {"kind": COMPOSITES[family]}
        if family == "fractional factorial":
            return fractional_factorial, {"runs": self._fraction_runs(room)}
        if family == "Plackett-Burman":
            spare = 4 * ((size + 1) // 4 + 1)
            return plackett_burman, {"runs": spare} if spare <= min(room, 112) else {}
        if family == "D-optimal":
            coefficients = width(self.factors, terms_of(self.factors, model))
            most = _RUNS_PER_COEFFICIENT * coefficients
            runs = self.room // -(-self.room // most)
            return d_optimal, {"runs": runs, "model": model, "rng": self.seed}
        if family == "Latin hypercube":
            return latin_hypercube, {"runs": min(self.room, MOST_POINTS), "rng": self.seed}
        if family == "full factorial":
            return full_factorial, {"levels": 3} if model == "quadratic" else {}
        return box_behnken if family == "Box-Behnken" else minimum_resolution_v, {}

    def _fraction_runs(self, room: int) -> int:
        """The most that fit, but no more than resolution V takes."""
        size = len(self.factors)
        runs = 1 << size.bit_length()
        while 2 * runs <= min(room, MOST_SEARCHED_RUNS, 2**size) and not may_hold(size, runs, 5):
            runs *= 2
        return runs
