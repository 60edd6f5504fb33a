"""A box that shows progress while it works, and errors in place."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import ipywidgets

from expkit._core.errors import InputError
from expkit.export.serialization import asset
from expkit.widgets.parts import no_math, script, styled, text_area


class Guarded(ipywidgets.VBox):
    """A subclass puts `_message` and `_progress` among its children."""

    def __init__(self) -> None:
        super().__init__()
        self._error: str | None = None
        self._message = text_area()
        look = f"<style>{asset('blocks.css')}{script('explorer.css')}</style>"
        self._progress = styled(ipywidgets.HTML(look), "ek-progress")
        styled(self, "ek", "ek-explorer")

    @property
    def error(self) -> str | None:
        """The message on show, if the last action failed."""
        return self._error

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """A widget's callback swallows exceptions, so show them here."""
        self._progress.add_class("ek-busy")
        try:
            yield
            self._error = None
        except InputError as error:
            self._error = str(error)
        except Exception as error:
            self._error = f"Something went wrong inside expkit. {type(error).__name__}: {error}"
        finally:
            self._progress.remove_class("ek-busy")
        self._message.value = no_math(
            f'<p class="ek-error" role="alert">{escape(self._error)}</p>' if self._error else ""
        )
        self._after_action()

    def _after_action(self) -> None:
        """Called when guarded work has ended, well or not."""
