"""The live designer: a table of factors above a board, and the run sheet's files below."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets

from expkit._core.errors import InputError
from expkit.doe.designs.design import Design
from expkit.doe.designs.factors import Factors, FactorSpecs
from expkit.doe.designs.io import SUFFIX
from expkit.doe.designs.run_sheet import RunSheet
from expkit.export import kernel
from expkit.export.fragments import view_html
from expkit.export.report import describe
from expkit.views._base.settings import Given
from expkit.views.doe.designer import EXAMPLE, DesignerView
from expkit.widgets.board import Board
from expkit.widgets.factor_editor import FactorEditor
from expkit.widgets.guarded import Guarded
from expkit.widgets.parts import Downloader, button, no_math, row, script, settle_parts, styled, text_area

_DOWNLOADS = {"CSV": ".csv", "xlsx": ".xlsx", "Design": SUFFIX}
_KEEP_BOTH = "Keep the sheet and the design in one folder: ek.doe.read_sheet reads both."


class Designer(Guarded):
    """Made by `ek.widgets.designer`."""

    def __init__(self, factors: FactorSpecs, settings: Given) -> None:
        super().__init__()
        self._view = DesignerView(factors)
        self._editor = FactorEditor(self._view.factors, self._edited)
        self._board = Board(self._view, settings, self._guard_factors, lambda: None)
        self._python, self._outcome, self._downloader = text_area(), text_area(), Downloader()
        self._shows_python = ipywidgets.ToggleButton(description="Show the Python", layout={"width": "auto"})
        self._shows_python.observe(lambda _: self._show_python(), "value")
        self._path = styled(ipywidgets.Text("runs.csv", tooltip="A name that ends in .csv or .xlsx"), "ek-sheet-path")
        save = button("Save run sheet", self._save, button_style="primary", tooltip="Beside the notebook")
        downloads = [self._download_button(text, suffix) for text, suffix in _DOWNLOADS.items()]
        footer = styled(row(save, self._path, ipywidgets.Label("Download"), *downloads, self._shows_python), "ek-files")
        look = styled(ipywidgets.HTML(f"<style>{script('designer.css')}</style>"), "ek-unseen")
        self.children = [
            *(self._editor, self._message, self._progress, self._board),
            *(footer, self._outcome, self._python, look, self._downloader),
        ]
        settle_parts(styled(self, "ek-designer"))

    @property
    def design(self) -> Design:
        """The design on show."""
        return self._view.result(self._board.settings)

    @property
    def result(self) -> Design:
        """The same as `design`."""
        return self.design

    @property
    def sheet(self) -> RunSheet:
        """The run sheet on show."""
        return self._view.sheet(self._board.settings)

    @property
    def factors(self) -> Factors:
        """The last factors that were in order."""
        return dict(self._view.factors)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._board.settings)

    @property
    def code(self) -> str:
        """The Python that reproduces what is on show."""
        return "\n".join(["import expkit as ek", "", *self._board.code()])

    @property
    def error(self) -> str | None:
        """The message on show, if the last action failed or no design fits the settings."""
        try:
            self._view.plan(self._board.settings)
        except InputError as error:
            return self._error or str(error)
        return self._error

    def set(self, *, factors: FactorSpecs | None = None, **settings: Any) -> None:
        """Change the factors or the settings, as the controls do."""
        view = self._view if factors is None else DesignerView(factors)
        self._board.set(settings)
        with self._guard_factors():
            if factors is not None:
                self._editor.show(view.factors)
                self._adopt(view)

    @contextmanager
    def _guard_factors(self) -> Iterator[None]:
        """A mistake in the table of factors stays on show, whatever else is changed."""
        with self._guard():
            yield
            self._editor.factors()

    def _adopt(self, view: DesignerView) -> None:
        self._view = view
        self._board.switch(view)

    def _edited(self) -> None:
        with self._guard():
            self._adopt(DesignerView(self._editor.factors()))

    def _after_action(self) -> None:
        self._outcome.value = ""
        self._show_python()

    def _show_python(self) -> None:
        try:
            self._python.value = no_math(f"<pre>{escape(self.code)}</pre>" if self._shows_python.value else "")
        except InputError:
            self._python.value = '<p class="ek-note">There is no design yet.</p>'

    def _checked_sheet(self) -> RunSheet:
        """While the table of factors has a mistake, the sheet is of other factors than those on show."""
        self._editor.factors()
        return self.sheet

    def _save(self) -> None:
        path = Path(self._path.value.strip())
        with self._guard():
            self._checked_sheet().save(path)
        self._report(f"Saved {path} and {path.stem}{SUFFIX}. Once filled in: ek.doe.read_sheet({str(path)!r})")

    def _download_button(self, text: str, suffix: str) -> ipywidgets.Button:
        def send() -> None:
            with self._guard():
                sheet, name = self._checked_sheet(), Path(self._path.value.strip()).stem or "runs"
                data = sheet._json() if suffix == SUFFIX else sheet._bytes(suffix)
                self._downloader.deliver(name + suffix, data)
            self._report(_KEEP_BOTH)

        return button(text, send, tooltip=_KEEP_BOTH)

    def _report(self, success: str) -> None:
        """Beside the buttons, since the top of the widget may be out of sight."""
        text = self._error.replace(", or say overwrite=True", "") if self._error else success
        self._message.value = ""
        self._outcome.value = no_math(f'<p class="ek-{"error" if self._error else "note"}">{escape(text)}</p>')

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if kernel.record is None:
            return super()._repr_mimebundle_(**options) | {"text/plain": repr(self)}
        described = f"factors: {self._view.factors}; {describe(self._view, self._board.settings)}"
        kernel.record.settings.append((self._view.title, described))
        return {"text/html": view_html(self._view, self._board.settings)}

    def __repr__(self) -> str:
        return "An expkit designer. Run the cell in JupyterLab to use it."


def designer(factors: FactorSpecs | None = None, **settings: Any) -> Designer:
    """Factors and a budget of runs in; a design, its aliases, its power and a run sheet out.

    Keywords are its settings: `budget`, `goal` ("main effects", "interactions", "response surface" or
    "fill the space"), `design`, `replicates`, `centre_points`, `seed`, `effect`, `alpha`, `responses` and
    `common_seeds`.
    """
    return Designer(EXAMPLE if factors is None else factors, settings)
