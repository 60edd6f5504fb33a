"""What the attainment controls and sections ask of the data, computed once."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import combinations, compress
from typing import Any, cast

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.cells import cells_of
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit._core.vocabulary import is_objective_name
from expkit.attainment import EAF, PairwiseTests, PermutationTest, eaf, indicators, permutation_test
from expkit.attainment.permutation import PERMUTATIONS
from expkit.attainment.points import objectives_of
from expkit.attainment.quality_indicators import quick_indicators
from expkit.compare import Comparison, analyze
from expkit.plots import theme
from expkit.readers.options import Options
from expkit.readers.pipeline import Reading, read
from expkit.readers.sources import Input
from expkit.views._base.blocks import Block, Sentence, call
from expkit.views._base.controls import Scale, Settings
from expkit.views._base.view import View

PLANE = ("instance", "x", "y")
# Up to this many points, summed over pairs, testing all pairs takes a few seconds at most.
_QUICK_POINTS, _QUICK_POINTS_BEYOND_THE_PLANE = 500_000, 10_000
_MOST_PERMUTATIONS = 200_000


def indicator_runs(view: View, name: str) -> pd.DataFrame:
    """Both the comparison and each chapter's choice of a pair rest on it."""
    if ("indicator", name) not in view.shared:
        view.shared["indicator", name] = indicators(view.table, names=[name])
    return view.shared["indicator", name]


def _rounded_down(alpha: float, tests: int) -> float:
    """A share of alpha that is short enough to print and to paste."""
    if tests == 1:
        return alpha
    digits = 2 - math.floor(math.log10(alpha / tests))
    return math.floor(round(alpha / tests * 10**digits, 6)) / 10**digits


class FrontsView(View):
    chapters = "instance"

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.instances = tables.names(self.table, "instance")
        # f1 and f2 go on the axes sooner than a stray numeric column.
        self.objectives = list(objectives_of(self.table))
        if sum(map(is_objective_name, self.objectives)) > 1:
            self.objectives.sort(key=lambda name: not is_objective_name(name))

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        objectives = tables.measures(reading.table)
        if reading.kind == cls.kind == "fronts" and len(objectives) < 2:
            return f"Attainment surfaces take two objectives, but the data has only {listing(objectives)}."
        return super().misfit(reading)

    def result(self, settings: Settings) -> EAF:
        """The EAF of the plane on show."""
        shown, z = self.of_axes(settings), settings["z"]
        if z is None:
            return shown
        return self.cached(("within", shown, settings["z_at"]), lambda: shown.within({z: settings["z_at"]}))

    def prelude(self, settings: Settings) -> list[str]:
        line = "eaf = " + self.eaf_code(settings, self.axes(settings))
        lines = [line + (f".within({ {settings['z']: settings['z_at']}!r})" if settings["z"] else "")]
        if settings["reference"]:
            lines.append(f"reference = ek.read_fronts({settings['reference']!r})")
            lines.append(f"reference = reference[{self._reference_columns(settings)!r}].to_numpy()")
        return lines

    def inputs(self, settings: Settings) -> tuple[Input, ...]:
        return self._reference(settings).inputs if settings["reference"] else ()

    def for_report(self, given: Settings) -> Settings:
        """The pair to test is the top two by a quality indicator."""
        settings = self.settle(given).settings
        if (ranking := self._ranking(given, settings)) is None:
            return settings
        in_colour = given.get("algorithms") or [
            name for name in self.algorithms(settings) if name in ranking._ranked[: len(theme.PALETTE)]
        ]
        return self.settle(
            {**given, "algorithms": in_colour, "a": ranking._ranked[0], "b": ranking._ranked[1]}
        ).settings

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        if (ranking := self._ranking(given, settings)) is None:
            return []
        order = listing(ranking._ranked, quote=False)
        text = (
            f"By {ranking._costs.measure} the order is {order}, so the difference below is that of the top two. "
            "They were chosen on these same runs."
        )
        return [Sentence(ranking.summary), Sentence(text, "note")]

    def _ranking(self, given: Settings, settings: Settings) -> Comparison | None:
        """None where there is no pair to choose."""
        chosen = settings["algorithms"] if given.get("algorithms") else self.algorithms(settings)
        if self.kind != "fronts" or given.get("a") or given.get("b") or len(chosen) < 3:
            return None

        def rank() -> Comparison | None:
            name = quick_indicators(self.table)[0]
            try:
                runs = tables.one_instance(indicator_runs(self, name), settings["instance"])[1]
                return cast(Comparison, analyze(runs, name, algorithms=chosen, alpha=self.level(settings)))
            except InputError:  # No run has a point, or the algorithms are too many.
                return None

        return self.cached(("ranking", settings["instance"], settings["alpha"], *chosen), rank)

    def colours(self, settings: Settings) -> dict[str, str]:
        return theme.colours(self.whole(settings)._roster, settings["algorithms"])

    def axes(self, settings: Settings) -> list[str]:
        return [settings[axis] for axis in "xyz" if settings[axis] is not None]

    def of_axes(self, settings: Settings) -> EAF:
        return self._eaf(settings, self.axes(settings))

    def whole(self, settings: Settings) -> EAF:
        return self._eaf(settings, self.objectives)

    def eaf_code(self, settings: Settings, objectives: list[str]) -> str:
        instance = {} if self.instances == [tables.UNNAMED] else {"instance": settings["instance"]}
        return call("ek.attainment.eaf", "fronts", **instance, objectives=objectives)

    @cached_property
    def contested(self) -> list[str]:
        """The instances on which there is something to test, or failing those the first."""
        cells = cells_of(self.table[["algorithm", "instance"]])
        names = set(compress(cells.instances, cells.contested))
        return [name for name in self.instances if name in names] or self.instances[:1]

    def level(self, settings: Settings, pairs: int = 1) -> float:
        """Alpha, shared among the instances and so many pairs on each. Bonferroni's rule needs no other test."""
        return _rounded_down(settings["alpha"], len(self.contested) * pairs)

    def permutations(self, settings: Settings) -> int:
        """More than the default where a p-value could hardly fall below its share of alpha otherwise."""
        needed = 100 * len(self.contested) * math.comb(len(self.algorithms(settings)), 2)
        return min(max(needed, PERMUTATIONS), _MOST_PERMUTATIONS)

    def test(self, settings: Settings) -> PermutationTest:
        """The first-order test of the pair in the plane, at its share of alpha."""
        a, b, pairs = settings["a"], settings["b"], list(combinations(self.comparable(settings), 2))
        done, level = self._test(settings, a, b), self.level(settings, len(pairs))
        if level < done.pvalue <= self.level(settings) and settings["all_pairs"]:
            # Only here can Holm's procedure, which the table of all pairs follows, give another verdict.
            family = PairwiseTests(tuple(self._test(settings, *pair) for pair in pairs), self.level(settings))
            level = max(level, float(family._levels()[[*map(set, pairs)].index({a, b})]))
        return self.cached(("read", done, a, level), lambda: replace(done, a=a, b=b, alpha=level))

    def _test(self, settings: Settings, a: str, b: str) -> PermutationTest:
        """Neither alpha nor the pair's order relabels again."""
        result, seed, amount = self.result(settings), settings["seed"], self.permutations(settings)
        key = ("test", result, frozenset((a, b)), seed)
        return self.cached(key, lambda: permutation_test(result, a, b, rng=seed, permutations=amount))

    def plane_options(self, settings: Settings) -> dict[str, Any]:
        """The options that the figures of the plane share."""
        reference = None
        if settings["reference"]:
            points = self._reference(settings).table[self._reference_columns(settings)]
            reference = points.set_axis([settings["x"], settings["y"]], axis=1)
        return {"reference": reference} | {name: settings[name] for name in ("goal", "log_x", "log_y")}

    def objectives_but(self, *taken: str) -> list[str]:
        return [name for name in self.objectives if name not in taken]

    def algorithms(self, settings: Settings) -> list[str]:
        return list(self.whole(settings).algorithms)

    def comparable(self, settings: Settings) -> list[str]:
        return settings["algorithms"] if len(settings["algorithms"]) > 1 else self.algorithms(settings)

    def are_pairs_quick(self, settings: Settings) -> bool:
        """Whether all pairs say more than the one on show, and need no button."""
        chosen = self.comparable(settings)
        points = sum(len(self.whole(settings)._runs[name].points) for name in chosen) * (len(chosen) - 1)
        if len(self.objectives) > 2:
            return 1 < len(chosen) <= 4 and points <= _QUICK_POINTS_BEYOND_THE_PLANE
        return 2 < len(chosen) <= len(theme.PALETTE) and points <= _QUICK_POINTS

    def scale(self, settings: Settings, objective: str | None) -> Scale:
        low, _, high = self._quantiles(settings, objective)
        return Scale.covering(low, high)

    def middle(self, settings: Settings, objective: str | None) -> float:
        """Near the median point, where most runs have something to show."""
        low, median, _ = self._quantiles(settings, objective)
        stop = self.scale(settings, objective).nearest(median)
        # Of evaluations that span decades, the nearest stop may be 0, before any run has begun.
        middle = median if stop <= low < median or stop < low else stop
        common = self.whole(settings)._common_budget(self.algorithms(settings))
        return min(middle, common) if objective == "time" else middle

    def _quantiles(self, settings: Settings, objective: str | None) -> list[float]:
        whole = self.whole(settings)

        def compute() -> list[float]:
            axis = self.objectives.index(objective) if objective else 0
            values = np.concatenate([runs.points[:, axis] for runs in whole._runs.values()]) * whole._space.signs[axis]
            return np.quantile(values, [0, 0.5, 1], method="lower").tolist() if len(values) else [0.0, 0.0, 1.0]

        return self.cached(("quantiles", whole, objective), compute) if objective else [0.0, 0.0, 1.0]

    def _eaf(self, settings: Settings, objectives: list[str]) -> EAF:
        instance = settings["instance"]
        return self.cached(
            ("eaf", instance, *objectives), lambda: eaf(self.table, instance=instance, objectives=objectives)
        )

    def _reference(self, settings: Settings) -> Reading:
        path = settings["reference"]
        return self.cached(("reference", path), lambda: read([path], "fronts", Options()))

    def _reference_columns(self, settings: Settings) -> list[str]:
        """The reference file's columns for the two axes: by name, or else by position."""
        axes = [settings["x"], settings["y"]]
        own, theirs = list(objectives_of(self.table)), tables.measures(self._reference(settings).table)
        if set(axes) <= set(theirs):
            return axes
        if len(own) != len(theirs):
            raise InputError(
                f"The reference set has the columns {listing(theirs)}, but the objectives are {listing(own)}."
            )
        return [theirs[own.index(name)] for name in axes]
