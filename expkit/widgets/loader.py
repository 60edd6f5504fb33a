"""Takes the user's files by drop, picker or path, and shows what was read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import ipywidgets
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.questions import Answer, Question
from expkit._core.samples import sample_files
from expkit._core.tables import Kind
from expkit.export.serialization import block_html
from expkit.readers.options import Options
from expkit.readers.pipeline import Reading, Source, interpret, parse
from expkit.views import account
from expkit.views._base.blocks import Code
from expkit.views.questions import answered, ask_of_table
from expkit.widgets.board import Guard
from expkit.widgets.parts import Panel, button, no_math, row, styled, text_area
from expkit.widgets.role_editor import RoleEditor
from expkit.widgets.uploads import DropZone, Upload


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
        self.summary, self.details = text_area(), Panel()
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
