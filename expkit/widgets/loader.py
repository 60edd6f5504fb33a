"""Takes the user's files by drop, picker or path, shows what was read, and lets the user correct roles and options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any, get_args

import ipywidgets
import pandas as pd

from expkit._core.errors import Answer, InputError, Question
from expkit._core.samples import sample_files
from expkit._core.tables import KEYS, Kind, as_list, measures
from expkit.export.serialization import block_html
from expkit.readers.options import OPTION_HELP, Options, applies
from expkit.readers.pipeline import Reading, Source, interpret, parse
from expkit.views import account
from expkit.views._base.blocks import Code
from expkit.views.questions import answered, ask_of_table, read_option, typed_option
from expkit.widgets.board import Guard
from expkit.widgets.parts import BlockPanel, Chips, button, no_math, row, styled, text_area
from expkit.widgets.uploads import DropZone, Upload

_TYPED = ("cutoff", "pattern", "snapshots", "split_runs", "wide", "decimal", "sheet", "encoding", "instances")
_PAIRS = ("statuses", "names")
_ROLES = (*KEYS, "time", "best", "text")
_LABELS = {"text": "Keep as text", "objectives": "Objectives", "maximize": "Maximised"}
_AUTOMATIC = "automatic"
_IDLE_CHIPS = {None: ("best",), "runs": ("best", "objectives"), "fronts": ("time", "best"), "traces": ("objectives",)}


@dataclass(frozen=True)
class _Batch:
    sources: tuple[Source, ...]
    # Held so that their folders last as long as the sources may be read again.
    uploads: tuple[Upload, ...] = ()


@dataclass(frozen=True)
class _Attempt:
    batch: _Batch
    kind: Kind | None
    options: Options


class Loader(ipywidgets.VBox):
    def __init__(self, kind: Kind | None, guard: Guard, on_read: Callable[[Reading], None]) -> None:
        """`on_read` may refuse the data with an InputError; the last good data then stays."""
        self.reading: Reading | None = None
        # What the files leave open. Until it is answered, no view gets them.
        self.question: Question | None = None
        # The table that the summary is of. It may be one that is read, but cannot be judged yet.
        self.shown: Reading | None = None
        self._kind, self._guard, self._on_read = kind, guard, on_read
        self._good = self._tried = _Attempt(_Batch(()), kind, Options())
        # Whether a reader's error opened the editor. Other files then close it again.
        self._has_asked = False
        self.drop_zone = DropZone(self._uploaded, self._failed)
        self.path = ipywidgets.Text(placeholder="or the path of a file, folder or glob", continuous_update=False)
        self.path.observe(lambda _: self._typed(), "value")
        self.adds = ipywidgets.Checkbox(description="Add to the loaded files", indent=False)
        self.editor = RoleEditor(kind, self._corrected)
        self.summary, self.details = text_area(), BlockPanel()
        self.drawer = ipywidgets.Accordion(
            [self.editor, self.details], titles=["Correct roles and directions", "What was read"]
        )
        self.drawer.observe(lambda _: self._show_details(), "selected_index")
        ways = row(styled(self.path, "ek-path"), button("Load", self._typed), self.adds)
        super().__init__([styled(ipywidgets.Box([self.drop_zone, ways]), "ek-loader"), self.summary, self.drawer])

    def load(self, sources: Sequence[Source], options: Options) -> None:
        self._read(_Batch(tuple(sources)), self._kind, options)

    def answer(self, answer: Answer) -> None:
        """Read the files that raised the question again."""
        asked = self._tried if self.question else self._good
        self._read(asked.batch, asked.kind, answered(asked.options, answer.options))

    def code(self) -> str:
        if self.shown is None:
            return ""
        batch = (self._tried if self.question else self._good).batch
        sources = [self._expression(source, batch) for source in batch.sources]
        options = self.shown.options.given()
        if "instances" in options:
            options["instances"] = Code(self._expression(options["instances"], batch, "side_table"))
        code = account.reading_code(self.shown.kind, sources, options)
        if any(isinstance(source, pd.DataFrame) for source in batch.sources):
            return f"# `table` is the DataFrame that the explorer was given.\n{code}"
        return f"# Put the uploaded files beside the notebook.\n{code}" if batch.uploads else code

    def _expression(self, source: Source, batch: _Batch, frame_name: str = "table") -> str:
        if isinstance(source, pd.DataFrame):
            return frame_name
        path = Path(source)
        if path in sample_files().values():
            return f"ek.sample_path({path.stem!r})"
        return repr(path.name if any(path.parent == each.root for each in batch.uploads) else str(source))

    def _read(self, batch: _Batch, kind: Kind | None, options: Options) -> None:
        self._tried, self.question, columns, reading = _Attempt(batch, kind, options), None, [], None
        try:
            parsed = parse(batch.sources, options)
            columns = parsed.columns
            reading = interpret(parsed, kind, options)
            ask_of_table(reading)
            self._on_read(reading)
        except Question as question:
            self.question = question
        except InputError as error:
            self.editor.show(columns, None, kind, options)
            self._show_summary(self.reading)
            if "=" in str(error):  # It names an option, which the editor offers.
                self._has_asked = self._has_asked or self.drawer.selected_index != 0
                self.drawer.selected_index = 0
            raise InputError(f"{error}\nThe earlier data is still shown." if self.reading else str(error)) from None
        if reading and not self.question:
            self.reading, self._good = reading, self._tried
        self.editor.show(columns, reading, kind, options)
        self._show_summary(reading)

    def _show_summary(self, reading: Reading | None) -> None:
        self.shown, self.summary.value = reading, ""
        if reading:
            doubts = "".join(map(block_html, account.doubts(reading)))
            self.summary.value = no_math(f'<p class="ek-read">{escape(account.summary(reading))}</p>{doubts}')
        self._show_details()

    def _show_details(self) -> None:
        is_open = self.drawer.selected_index == 1
        self.details.show(account.details(self.shown) if self.shown and is_open else [])

    def _take(self, batch: _Batch) -> None:
        with self._guard():
            if self.adds.value and (self.shown or self.question):
                old = self._tried if self.question else self._good
                both = _Batch(old.batch.sources + batch.sources, old.batch.uploads + batch.uploads)
                self._read(both, self.shown.kind if self.shown else old.kind, old.options)
            else:
                self._read(batch, self._kind, Options())
            if self._has_asked and self.drawer.selected_index == 0:
                self.drawer.selected_index = None
            self._has_asked = False

    def _uploaded(self, upload: Upload) -> None:
        self._take(_Batch(tuple(upload.paths), (upload,)))

    def _typed(self) -> None:
        # Windows puts quotes round a copied path.
        if path := self.path.value.strip().strip('"'):
            self._take(_Batch((path,)))

    def _corrected(self) -> None:
        with self._guard():
            self._read(self._tried.batch, *self.editor.chosen())

    def _failed(self, message: str) -> None:
        with self._guard():
            raise InputError(message)


class RoleEditor(ipywidgets.VBox):
    def __init__(self, kind: Kind | None, on_apply: Callable[[], object]) -> None:
        """With a `kind`, the user cannot choose another."""
        self._fixed_kind = kind
        fit = {"description_width": "initial"}
        self.kind = ipywidgets.Dropdown(options=[_AUTOMATIC, *get_args(Kind)], description="Read as", style=fit)
        self.chips = {
            name: styled(Chips(label=_LABELS.get(name, name.capitalize())), f"ek-role-{name}")
            for name in (*_ROLES, "objectives", "maximize")
        }
        self.fields = {
            name: ipywidgets.Text(
                description=OPTION_HELP[name]["label"],
                placeholder=f"{name}, e.g. {OPTION_HELP[name]['example']}",
                tooltip=OPTION_HELP[name]["help"],
                style=fit,
            )
            for name in (*_TYPED, *_PAIRS)
            if kind is None or applies(name, kind)
        }
        self.apply = button("Apply", on_apply, button_style="primary")
        self._options = Options()
        self._shown: dict[str, Any] = {}
        typed = row(*([] if kind else [self.kind]), *self.fields.values(), self.apply)
        super().__init__([*self.chips.values(), typed])
        self.add_class("ek-roles")

    def show(self, columns: Sequence[str], reading: Reading | None, kind: Kind | None, options: Options) -> None:
        """Offer the file's columns, with the roles that they got; `reading` is None if that failed."""
        self._options = options
        self.kind.value = kind or _AUTOMATIC
        kind = reading.kind if reading else kind
        found = reading.files[0].roles if reading else options.columns or {}
        for name, chips in self.chips.items():
            offered, value = list(columns), list(found.get(name, []))
            if name == "objectives":
                value = measures(reading.table) if reading else as_list(options.objectives or [])
            elif name == "maximize" and reading:
                offered = account.directed_columns(reading)
                value = [each for each, up in zip(offered, account.maximised(reading), strict=True) if up]
            is_idle = name in _IDLE_CHIPS[kind]
            chips.options, chips.value = offered, [each for each in value if each in offered]
            chips.layout.display = "none" if is_idle or not offered else None
        for name, field in self.fields.items():
            held = getattr(options, name)
            held = "a DataFrame" if isinstance(held, pd.DataFrame) else held
            field.value = "" if held is None else typed_option(name, held)
        self._shown = {name: widget.value for name, widget in (self.chips | self.fields).items()}

    def chosen(self) -> tuple[Kind | None, Options]:
        """The options in force, with what the user has changed since `show`."""
        changed = {
            name: each.value for name, each in (self.chips | self.fields).items() if each.value != self._shown[name]
        }
        roles = {name: changed.pop(name) for name in _ROLES if name in changed}
        options = {
            name: read_option(name, value.strip()) if value.strip() else None
            for name, value in changed.items()
            if name in self.fields
        }
        taken = {column for columns in roles.values() for column in columns}
        if roles:
            options["columns"] = {**(self._options.columns or {}), **roles}
        objectives = changed.get("objectives", self._options.objectives) or []
        options["objectives"] = [name for name in objectives if name not in taken] or None
        if "maximize" in changed or not isinstance(self._options.maximize, Mapping | None):
            flags = self.chips["maximize"]
            kept = [name for name in options["objectives"] or flags.options if name not in taken]
            options["maximize"] = [name for name in flags.value if name in kept] or False
        kind = self._fixed_kind or (None if self.kind.value == _AUTOMATIC else self.kind.value)
        return kind, replace(self._options, **options)
