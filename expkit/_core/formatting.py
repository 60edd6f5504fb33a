"""Tables as they are shown: rounded, and as HTML, LaTeX and CSV. Users' text stays text in each."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape

import numpy as np
import pandas as pd

from expkit._core.tables import is_number_column
from expkit._core.text import number, rough, to_digits

# From a column to its cells as they are shown. A `FormattedResult` declares these in `column_formats`.
ColumnFormat = Callable[[pd.Series], Iterable[object]]
NOT_REACHED = "not reached"

_DIGITS = 4
_STATISTICS = ("statistic", "den_df", "df", "variance", "sd", "standard_error")
_ESTIMATES = ("estimate", "mean", "difference", "low", "high")

# Without these classes JupyterLab typesets a name such as "$a$" as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"
MOST_HTML_ROWS = 60
_WIDEST_UNWRAPPED = 32

# For each cell of a table, less its index: 0 for plain, BEST or TIED.
Marks = np.ndarray
BEST, TIED = 1, 2
_HTML_MARKS = ("{}", "<b>{}</b>", "<u>{}</u>")
_LATEX_MARKS = ("{}", r"\textbf{{{}}}", r"\underline{{{}}}")

# Breaks the line within a cell of LaTeX.
LINE_BREAK = "\u2028"

# pdflatex knows no Greek in text, and names such as (μ+λ)-ES are common. The other capitals look Latin.
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega mu epsilon"
)
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"$\\{name}$" for sign, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩµϵ", _GREEK.split(), strict=True)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row these two would be arguments of the \\ before them.
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "∞": r"$\infty$",
        "−": "$-$",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
    }
)


def rounded(values: Iterable[float], digits: int = _DIGITS) -> list[float]:
    """The numbers that `rough` writes, so that a table agrees with its sentence."""
    return [to_digits(value, digits) for value in values]


def worded(values: Iterable[float], infinite: str = NOT_REACHED, digits: int = _DIGITS) -> list[str]:
    return [rough(value, digits) if np.isfinite(value) else infinite for value in values]


def spans(lows: Iterable[float], highs: Iterable[float]) -> list[str]:
    """Intervals of times, each in one cell."""

    def span(low: float, high: float) -> str:
        if not np.isfinite(low):
            return "none" if np.isnan(low) else "past the cutoff"
        return f"{rough(low)} to {rough(high)}" if high < np.inf else f"{rough(low)} or more"

    return list(map(span, lows, highs))


def significant(digits: int) -> ColumnFormat:
    return partial(rounded, digits=digits)


def decimals(places: int) -> ColumnFormat:
    return lambda column: column.round(places)


def rounded_to_spread(table: pd.DataFrame, shares: Sequence[str] = ()) -> pd.DataFrame:
    """Four digits, and more in a column whose values share their first ones. `shares` have a format of their own."""
    shown = table.copy()
    for place, (name, column) in enumerate(table.items()):
        if name in shares or column.dtype.kind != "f" or not len(finite := column[np.isfinite(column)]):
            continue
        size = finite.abs().max()
        spread = finite.max() - finite.min()
        digits = max(_DIGITS, 2 + int(np.log10(size / spread))) if spread > 1e-12 * size else _DIGITS
        shown.isetitem(place, np.array(rounded(column, digits)))
    return shown


def rounded_to_error(table: pd.DataFrame) -> pd.DataFrame:
    """Statistics get four digits, and estimates the decimals that their `standard_error` warrants."""
    shown = table.copy()
    for name in table:
        if name.removesuffix(" if fixed") in _STATISTICS:
            shown[name] = rounded(table[name])
        elif name in _ESTIMATES and (error := table["standard_error"].min()) > 0:
            shown[name] = table[name].round(2 - int(np.floor(np.log10(error))))
    return shown


def table_html(frame: pd.DataFrame, shares: Sequence[str] = (), marks: Marks | None = None) -> str:
    flat = _flat(frame.head(MOST_HTML_ROWS))
    head, *rows = _marked(flat, shares, marks, escape, _HTML_MARKS)
    styles = [f' style="text-align:{"right" if right else "left"}"' for right in _right_aligned(flat, marks)]
    # Only columns of sentences may wrap.
    wraps = [any(len(cells[i]) > _WIDEST_UNWRAPPED for cells in rows) for i in range(len(head))]
    unwrapped = [
        style if wrap else f'{style[:-1]};white-space:nowrap"' for style, wrap in zip(styles, wraps, strict=True)
    ]

    def row(tag: str, cells: Iterable[str], styles: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}{style}>{cell}</{tag}>" for cell, style in zip(cells, styles, strict=True))

    body = "".join(row("td", cells, unwrapped) + "</tr>" for cells in rows)
    html = f"<table><thead>{row('th', head, styles)}</tr></thead><tbody>{body}</tbody></table>"
    if len(frame) > MOST_HTML_ROWS:
        html += f"<p>The first {MOST_HTML_ROWS} of {len(frame):,} rows are shown.</p>"
    return html


def latex_text(text: str) -> str:
    lines = r"\\".join(text.translate(_LATEX).split(LINE_BREAK))
    return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{lines}\end{{tabular}}" if LINE_BREAK in text else lines


def table_latex(frame: pd.DataFrame, shares: Sequence[str] = (), marks: Marks | None = None, footer: int = 0) -> str:
    """The last `footer` rows stand below a rule."""
    flat = _flat(frame)
    head, *rows = (" & ".join(cells) + r" \\" for cells in _marked(flat, shares, marks, latex_text, _LATEX_MARKS))
    if footer:
        rows.insert(-footer, r"\midrule")
    alignment = "".join("r" if right else "l" for right in _right_aligned(flat, marks))
    opening = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"]
    return "\n".join([*opening, *rows, r"\bottomrule", r"\end{tabular}", ""])


def table_csv(frame: pd.DataFrame) -> str:
    """CSV in which a spreadsheet finds no formula: text that starts like one gets an apostrophe."""

    def inert(cell: object) -> object:
        return "'" + cell if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    flat = _flat(frame).astype(object)
    return flat.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame


def _right_aligned(frame: pd.DataFrame, marks: Marks | None) -> list[bool]:
    first_marked = frame.shape[1] - (0 if marks is None else marks.shape[1])
    return [is_number_column(column) or i >= first_marked for i, (_, column) in enumerate(frame.items())]


def _marked(
    frame: pd.DataFrame, shares: Sequence[str], marks: Marks | None, quote: Callable[[str], str], looks: Sequence[str]
) -> list[list[str]]:
    """The header and the rows, as markup."""
    rows = [list(map(quote, cells)) for cells in (map(str, frame.columns), *_display_rows(frame, shares))]
    if marks is not None:
        for row, column in np.argwhere(marks[: len(frame)]):
            place = column - marks.shape[1]
            rows[row + 1][place] = looks[marks[row, column]].format(rows[row + 1][place])
    return rows


def _display_rows(frame: pd.DataFrame, shares: Sequence[str]) -> list[list[str]]:
    def shown(cell: object, is_share: bool) -> str:
        if pd.isna(cell):
            return "none"
        if isinstance(cell, bool | np.bool_):
            return "yes" if cell else "no"
        if not isinstance(cell, float | np.floating):
            return str(cell)
        if is_share and 0 < cell < 1e-300:
            return "< 1e-300"
        if is_share:
            return f"{cell:.2g}" if 0 < abs(float(cell)) < 0.001 else f"{cell:.3f}"
        return number(float(cell))

    flags = [name in shares for name in frame.columns]
    return [list(map(shown, cells, flags)) for cells in frame.itertuples(index=False, name=None)]
