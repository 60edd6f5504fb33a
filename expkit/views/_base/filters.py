"""What the views of runs share: the choice of a measure, and of the algorithms and instances."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.cells import not_compared
from expkit._core.column_names import Plainness, plainness
from expkit._core.columns import ColumnRoles, Role, runtime_columns
from expkit._core.directions import maximised_rows
from expkit._core.errors import InputError
from expkit._core.questions import Question
from expkit._core.text import listing, number
from expkit.readers.pipeline import Reading
from expkit.views._base.blocks import Block, Code, Sentence
from expkit.views._base.columns import Columns, is_beside_runtimes
from expkit.views._base.controls import ALGORITHMS_HELP, Choice, Choices, Control, Scale, Settings, Span
from expkit.views._base.view import Cached, Section, View
from expkit.views.account import is_tuned

ALL, NONE = "(all)", "(none)"
SMALLER, LARGER, AS_STATED, OPEN = "smaller", "larger", "as each instance says", "not known"
TUNED = "A tuner chose these runs by their results, so they are no fair experiment. Run the best configurations afresh."
# A report lists so many columns to slice by. Of more numeric features than the other, it picks none unasked.
MOST_SLICERS, _MANY_FEATURES = 8, 12


class FilteredView(View):
    """A view of another kind of table overrides `measures` and `runs`."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.algorithms, self.instances = (tables.names(self.table, key) for key in ("algorithm", "instance"))
        self.tuner_doubts = [TUNED] * is_tuned(reading)

    @classmethod
    def misfit(cls, reading: Reading) -> str | None:
        if reading.kind == cls.kind == "runs" and not ColumnRoles(reading.table).numbers:
            return "The table has no numeric column to compare."
        return super().misfit(reading)

    @classmethod
    def suits(cls, reading: Reading) -> bool:
        return super().suits(reading) and not is_tuned(reading)

    @cached_property
    def column_roles(self) -> ColumnRoles:
        return ColumnRoles(self.table)

    def measures(self) -> list[str]:
        """What can be compared: the main measure first, and last the numbers that seem to be none."""
        roles = self.column_roles

        def may_be_meant(name: str) -> bool:
            is_described = roles[name] in (Role.FEATURE, Role.FIXED) and not roles.is_guess(name)
            return not is_described or plainness(name) == Plainness.QUALITY

        others = [name for name in roles.numbers if name not in roles.measures]
        return self.cached("measures", lambda: [*roles.measures, *filter(may_be_meant, others)])

    def reported_measure(self, given: Settings) -> str | None:
        """The measure of a report's chapter. None for censored runtimes, which have a chapter of their own."""
        censored = self.cached("runtimes", lambda: runtime_columns(self.table) if self.kind == "runs" else [])
        if "value" in given or not censored:
            return None if given.get("value") in censored else given.get("value") or self.measures()[0]
        others = [name for name in self.column_roles.measures if name not in censored]
        return next((name for name in others if is_beside_runtimes(self.table, name)), None)

    def with_reported_measure(self, given: Settings) -> Settings:
        return {**given, "value": self.reported_measure(given) or given.get("value")}

    def unreported(self, given: Settings) -> tuple[str, ...]:
        """The first few of a hundred features are no better a choice than any others."""
        picking = [each for each in self.sections if {"by", "regression"} & set(each.controls)]
        titles = tuple(each.title for each in picking if not set(each.controls) & set(given))
        return titles if titles and len(self.columns.numbers) > _MANY_FEATURES else ()

    def preface(self, given: Settings, settings: Settings) -> list[Block]:
        advice = {"Slices": "For slices by one, add --by.", "Features": "For a regression on some, add --features."}
        if not (titles := self.unreported(given)):
            return []
        text = f"{len(self.columns.numbers):,} numeric features vary between the instances."
        return [Sentence(" ".join([text, *(advice[title] for title in titles if title in advice)]), "note")]

    def draw(self, section: Section, settings: Settings) -> list[Block]:
        """A verdict names the filters that it was reached under, wherever it is quoted."""
        blocks = super().draw(section, settings)
        for place, block in enumerate(blocks):
            if isinstance(block, Sentence) and block.tone == "verdict":
                unsaid = [words for words in self._filters(settings) if words not in block.text]
                blocks[place] = replace(block, text=" ".join([block.text, *unsaid]))
                break
        return blocks

    def _filters(self, settings: Settings) -> Iterator[str]:
        if (where := settings.get("where", NONE)) != NONE and len(settings["among"]) < len(self.columns.labels[where]):
            yield f"Filter on {where}: only {listing(settings['among'], most=6, quote=False)}."
        if (feature := settings.get("range_of", NONE)) != NONE:
            (low, high), values = settings["between"], self.columns.numbers[feature]
            if low > values[0] or high < values[-1]:
                yield f"Filter on {feature}: only {number(low)} to {number(high)}."
        if others := [name for name in self.algorithms if name not in (settings.get("algorithms") or self.algorithms)]:
            yield not_compared(others)

    def runs(self, settings: Settings) -> tuple[pd.DataFrame, str]:
        """A runs table with the chosen measure, and the code that leaves it in `runs`."""
        return self.table, ""

    def doubts(self, settings: Settings) -> list[str]:
        """What the runs table does not tell of how it came about."""
        if len(self.rows(settings)[0]) == len(self.runs(settings)[0]):
            return self.tuner_doubts
        text = "This is a slice of the instances. If it was chosen after looking at the results, it is exploratory."
        return [*self.tuner_doubts, text]

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.table, [] if self.kind == "runs" else tables.measures(self.table))

    def rows(self, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
        """The runs on the chosen instances, and the code that leaves them in `runs`."""
        runs, source = self.runs(settings)
        instance, where, among = settings["instance"], settings["where"], settings["among"]
        feature, between = settings["range_of"], settings["between"]

        def select() -> tuple[pd.DataFrame, list[str]]:
            tests = {}
            if instance != ALL:
                tests[f"runs['instance'] == {instance!r}"] = runs["instance"] == instance
            if where != NONE and len(among) < len(self.columns.labels[where]):
                tests[f"runs[{where!r}].astype(str).isin({among!r})"] = runs[where].astype(str).isin(among)
            if feature != NONE:
                tests[f"runs[{feature!r}].astype(float).between{between!r}"] = (
                    runs[feature].astype(float).between(*between)
                )
            tests = {code: kept for code, kept in tests.items() if not kept.all()}
            rows = runs[pd.concat(tests, axis=1).all(axis=1)] if tests else runs
            if rows.empty:
                raise InputError("No instance is left. Widen the filters.")
            return rows, [*filter(None, [source]), *(f"runs = runs[{code}]" for code in tests)]

        return self.cached(("rows", source, instance, where, tuple(among or ()), feature, between), select)

    def chosen(self, settings: Settings) -> tuple[pd.DataFrame, Code]:
        """Those `rows` that are of the chosen algorithms, and their expression."""
        rows, code = self.rows(settings)[0], self.chosen_code(settings)
        return rows if code == "runs" else rows[rows["algorithm"].isin(settings["algorithms"])], code

    def chosen_code(self, settings: Settings) -> Code:
        names = settings["algorithms"]
        return Code("runs" if len(names) == len(self.algorithms) else f"runs[runs['algorithm'].isin({names!r})]")

    def direction(self, settings: Settings) -> dict[str, Any]:
        is_stated = settings["better"] == self.directions(settings)[0]
        return {} if is_stated else {"maximize": settings["better"] == LARGER}

    def directions(self, settings: Settings) -> list[str]:
        """That of the table first."""
        try:
            upwards = self._maximised(self._measure(settings))
        except Question:
            return [OPEN, SMALLER, LARGER]
        except InputError:  # The table contradicts itself, as the sections say.
            return [AS_STATED, SMALLER, LARGER]
        if upwards.any() and not upwards.all():
            return [AS_STATED, SMALLER, LARGER]
        return [LARGER, SMALLER] if upwards.any() else [SMALLER, LARGER]

    def ask(self, given: Settings) -> None:
        is_directed = self.kind == "runs" and any(control.name == "better" for control in self.controls)
        if is_directed and given.get("better") in (None, OPEN) and self.directions(given)[0] == OPEN:
            self._maximised(self._measure(given))

    def _measure(self, given: Settings) -> str:
        return str(given.get("response") or given.get("value") or self.measures()[0])

    def _maximised(self, name: str) -> np.ndarray:
        """For each row. A measure that the view derives, as the time to a target, is no column."""
        if name not in self.table or not pd.api.types.is_numeric_dtype(self.table[name]):
            return np.zeros(1, dtype=bool)
        return self.attempted(("maximised", name), lambda: maximised_rows(self.table, name, None))

    def attempted(self, key: Hashable, compute: Callable[[], Cached]) -> Cached:
        """As `cached`, but a refusal is kept too, since every control asks again."""

        def outcome() -> Cached | InputError:
            try:
                return compute()
            except InputError as error:
                return error

        done = self.cached(key, outcome)
        if isinstance(done, InputError):
            raise done
        return done

    def span(self, settings: Settings) -> Scale:
        values = self.columns.numbers.get(settings["range_of"], [0, 1])
        return Scale.covering(values[0], values[-1])


VALUE = Choice(
    name="value", label="Measure", help="What to compare.", domain=lambda view, _: view.measures(), report_most=5
)
BETTER = Choice(
    name="better",
    label="Better is",
    help="Whether smaller or larger values are better.",
    domain=lambda view, settings: view.directions(settings),
    resets_with=("value",),
    applies=lambda view, _: view.kind == "runs",
)
CONTROL = Choice(
    name="control",
    label="Control",
    help="Test the others against this algorithm, in place of all pairs.",
    domain=lambda view, settings: [NONE, *settings["algorithms"]],
    is_advanced=True,
)
FILTERS: tuple[Control, ...] = (
    Choices(
        name="algorithms",
        label="Algorithms",
        help=ALGORITHMS_HELP,
        domain=lambda view, _: view.algorithms,
        default=lambda view, _: view.algorithms,
    ),
    Choice(
        name="instance",
        label="Instance",
        help="The instance to show.",
        domain=lambda view, _: [ALL, *view.instances],
        applies=lambda view, _: len(view.instances) > 1,
    ),
    Choice(
        name="where",
        label="Filter by",
        help="A column, such as a class, of which only some values are kept.",
        domain=lambda view, _: [NONE, *view.columns.labels],
        applies=lambda view, _: bool(view.columns.labels),
    ),
    Choice(
        name="range_of",
        label="Range of",
        help="A numeric column, such as a size, of which only a range is kept.",
        domain=lambda view, _: [NONE, *view.columns.numbers],
        applies=lambda view, _: bool(view.columns.numbers),
    ),
    Span(
        name="between",
        label="Between",
        help="The range to keep, such as 100,500.",
        domain=FilteredView.span,
        default=lambda view, settings: (view.span(settings).low, view.span(settings).high),
        resets_with=("range_of",),
        applies=lambda view, settings: settings["range_of"] != NONE,
    ),
    Choices(
        name="among",
        label="Values",
        help="The values to keep, separated by commas.",
        domain=lambda view, settings: view.columns.labels.get(settings["where"], [ALL]),
        default=lambda view, settings: view.columns.labels.get(settings["where"], [ALL]),
        resets_with=("where",),
        applies=lambda view, settings: settings["where"] != NONE,
    ),
)
