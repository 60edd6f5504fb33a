"""An answer of the timed lab, with its self-check."""

import math
from dataclasses import dataclass
from html import escape
from numbers import Real

from expkit._core.errors import InputError
from expkit._core.result import NO_MATH
from expkit._core.text import number
from expkit.course.questions import Key

RIGHT, WRONG, WRITTEN, OPEN = "right", "not right", "written", "not answered"
_COLOURS = {RIGHT: "#009E73", WRONG: "#D55E00", WRITTEN: "#0072B2", OPEN: "#808080"}


@dataclass(frozen=True)
class Answer:
    text: str = ""
    state: str = OPEN
    advice: str = ""
    # The cell that gave the answer.
    code: str = ""
    clock: str = ""

    def __repr__(self) -> str:
        return " ".join(filter(None, [f"{self.state.capitalize()}.", self.advice, self.clock]))

    def _repr_html_(self) -> str:
        look = f"margin:0;padding:4px 10px;border-left:3px solid {_COLOURS[self.state]}"
        words = f"<b>{self.state.capitalize()}.</b> {escape(self.advice)} <small>{escape(self.clock)}</small>"
        return f'<p class="{NO_MATH}" style="{look}">{words}</p>'


def marked(value: object, key: Key | None) -> Answer:
    if value is ... or value is None or (isinstance(value, str) and not value.strip(" .\n")):
        return Answer()
    if key is None or isinstance(key.right, list):
        if not isinstance(value, str):
            raise InputError(f"This answer is text, in quotes, but it got a {type(value).__name__}.")
        if key is None:
            return Answer(value.strip(), WRITTEN, "Your teacher will read it.")
        is_right = isinstance(key.right, list) and value.strip().upper() in key.right
        return Answer(value.strip(), RIGHT if is_right else WRONG, "" if is_right else key.hint)
    if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
        raise InputError(f"This answer is one number, but it got {str(value)[:40]!r}, a {type(value).__name__}.")
    given = float(value)
    if abs(given - key.right) <= key.tolerance:
        return Answer(number(given), RIGHT)
    fitting = (advice for advice, wrong in key.mistakes.items() if math.isclose(given, wrong, rel_tol=0.01))
    return Answer(number(given), WRONG, next(fitting, key.hint))
