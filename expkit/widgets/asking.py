"""An open question, with a button for each answer."""

from collections.abc import Callable
from functools import partial
from html import escape

import ipywidgets

from expkit._core.questions import Answer, Question
from expkit.widgets.parts import button, no_math, row, styled, text_area


class QuestionBox(ipywidgets.VBox):
    def __init__(self, on_answer: Callable[[Answer], None]) -> None:
        self._on_answer = on_answer
        self._shown: Question | None = None
        self.text, self.buttons = text_area(), row()
        super().__init__([self.text, self.buttons], layout={"display": "none"})
        styled(self, "ek-question")

    def show(self, question: Question | None) -> None:
        if question is self._shown:
            return
        self._shown = question
        self.layout.display = None if question else "none"
        asked, mark, evidence = question.text.partition("? ") if question else ("", "", "")
        self.text.value = no_math(
            f'<p role="alert"><b>{escape(asked + mark)}</b>{escape(evidence)}</p>' if question else ""
        )
        self.buttons.children = [
            button(answer.label, partial(self._on_answer, answer), tooltip=answer.code, button_style="primary")
            for answer in (question.answers if question else ())
        ]
