"""The table of results that a paper prints."""

from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from expkit.compare import matrix
from expkit.compare.corrections import adjust
from expkit.results import BEST, NO_MATH, TIED, Marks, Result, latex_text, table_html, table_latex

if TYPE_CHECKING:
    from expkit.compare.comparison import Comparison

_MOST_DIGITS = 12


@dataclass(frozen=True, repr=False, eq=False)
class ResultsTable(Result):
    """Made by `Comparison.results_table`."""

    _means: pd.DataFrame
    # As printed, with a last row of mean ranks if there are several instances.
    _text: pd.DataFrame
    _marks: Marks
    _caption: str

    @property
    def summary(self) -> str:
        return self._caption

    @property
    def caveats(self) -> tuple[str, ...]:
        return ()

    @property
    def marks(self) -> pd.DataFrame:
        """`"best"`, `"tied"` or `""` for each cell of `to_frame`."""
        words = np.array(["", "best", "tied"])[self._marks[: len(self._means)]]
        return pd.DataFrame(words, self._means.index, self._means.columns)

    def to_frame(self) -> pd.DataFrame:
        """The means."""
        return self._means.copy()

    def to_latex(self) -> str:
        """A captioned table for the booktabs package; past 45 instances, several."""
        footer, rows = len(self._text) - len(self._means), 45
        starts = range(0, len(self._means), rows)
        floats = []
        for start in starts:
            part = slice(start, None if start == starts[-1] else start + rows)
            tabular = table_latex(self._text[part], (), self._marks[part], footer * (start == starts[-1]))
            caption = latex_text("Continued." if start else self._caption)
            floats.append(
                f"\\begin{{table}}\n\\centering\\footnotesize\n\\caption{{{caption}}}\n{tabular}\\end{{table}}\n"
            )
        return "".join(floats)

    def _repr_html_(self) -> str:
        return f'<div class="{NO_MATH}"><p>{escape(self._caption)}</p>{table_html(self._text, (), self._marks)}</div>'


def results_table(result: "Comparison") -> ResultsTable:
    costs, order = result._costs, result._tests.order
    means, deviations = costs.means.cost[..., 0], np.sqrt(costs.cell_variances)
    marks = np.where(means == means.min(axis=1, keepdims=True), BEST, 0)
    failed = costs.cell_means(costs.failed * 1.0)
    caption = f"{'Mean ± standard deviation of ' if costs.sizes.max() > 1 else 'Values of '}{costs.measure}"
    caption += f" ({costs.context.removeprefix(costs.measure).strip()}). The best of each row is bold."
    family = "parametric" if result._method.family == "parametric" else "rank"
    method = replace(result._method, family=family, correction="holm", pair_test=None, control=None)
    test = ""
    for i in np.flatnonzero(costs.sizes.sum(axis=1) > len(order)).tolist():
        tests = matrix.run_tests(costs.of_instance(i), method)
        alike = tests.pairs[adjust(tests.pairwise.pvalue) > result.alpha]
        tied = np.unique(alike[(marks[i] == BEST)[alike].any(axis=1)])
        marks[i, tied], test = np.where(marks[i, tied] == BEST, BEST, TIED), tests.pairwise.name
    if test:
        caption += f" Underlined results do not differ from it significantly ({test}, Holm, level {result.alpha:g})."
    if failed.any():
        caption += " A mean with † includes failed runs."
    marks[failed == 1] = 0
    text = [_row(*row) for row in zip(means * costs.sign + 0.0, deviations, costs.sizes, failed, strict=True)]
    labels = list(costs.instances)
    if len(labels) > 1:
        ranks, first = result._tests.mean_ranks, order[0]
        peers = ~result._beats[first] & (result._method.control in (None, costs.algorithms[first]))
        marks = np.vstack([marks, np.where(ranks == ranks.min(), BEST, TIED * peers)])
        text, labels = [*text, [f"{rank:.2f}" for rank in ranks]], [*labels, "mean rank"]
        caption += f" Underlined mean ranks are not significantly behind the first ({result._tests.pairwise.name})."
    names = pd.Index(costs.algorithms, name="algorithm")
    printed = pd.DataFrame(text, pd.Index(labels, name="instance"), names).iloc[:, order]
    numbers = pd.DataFrame(means * costs.sign + 0.0, printed.index[: len(means)], names).iloc[:, order]
    return ResultsTable(numbers, printed, marks[:, order], caption)


def _row(means: np.ndarray, deviations: np.ndarray, sizes: np.ndarray, failed: np.ndarray) -> list[str]:
    """Three digits, and as many more as tell the best means from the others."""
    largest, smallest = abs(means).max(), abs(means[means != 0]).min(initial=np.inf)
    ends = [means.min(), means.max()]
    is_wide = largest > 0 and (largest >= 1e10 or smallest < 1e-4 or largest > 1e5 * smallest)
    if is_wide:
        kind, least = "e", 2
    elif (means % 1 == 0).all() and not deviations.any():
        kind, least = "f", 0
    else:
        kind, least = "f", max(0, 2 - int(np.floor(np.log10(min(smallest, 1e9)))))
    for digits in range(least, _MOST_DIGITS + 1):
        shown = [f"{mean:.{digits}{kind}}" for mean in means]
        if all(shown.count(f"{end:.{digits}{kind}}") == (means == end).sum() for end in ends):
            break
    spreads = [
        f" ± {each:.{1 if is_wide else digits}{kind}}" if size > 1 else ""
        for each, size in zip(deviations, sizes, strict=True)
    ]
    return [
        "failed" if share == 1 else (mean.replace("-", "−", mean[0] == "-") + spread + "†" * bool(share))
        for mean, spread, share in zip(shown, spreads, failed, strict=True)
    ]
