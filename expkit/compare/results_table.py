"""The table of results that a paper prints."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from expkit._core.formatting import BEST, LINE_BREAK, TIED, Marks, latex_text, table_html, table_latex
from expkit._core.result import Result
from expkit._core.text import count
from expkit._stats.arrays import ratio_or
from expkit._stats.multitest import adjust
from expkit.compare._text import CORRECTED
from expkit.compare.hypothesis import anova_tukey, rank_tests
from expkit.compare.hypothesis import pairwise as duels

if TYPE_CHECKING:
    from expkit.compare.comparison import Comparison

_MOST_DIGITS = 12
_OPENING = "\\begin{table}\n\\centering\\footnotesize\\setlength{\\tabcolsep}{3pt}\n"
# What a page of the article class holds in that size, in ems and in rows.
_PAGE_WIDTH, _PAGE_LINES = 40, 41
_LONGEST_LABEL, _LONGEST_HEAD = 24, 12
_EMS = dict.fromkeys(" .,iljftr()-", 0.35) | dict.fromkeys("mw±−%#&+=<>@", 0.85) | dict.fromkeys("MW", 1.15)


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
        """A captioned table for the booktabs package, continued in others where it would not fit on a page."""
        text = self._text.rename(
            index=partial(_folded, most=_LONGEST_LABEL), columns=partial(_folded, most=_LONGEST_HEAD)
        )
        text = text.astype(object)  # Arrow's strings are slow to take one by one.
        footer, label = len(text) - len(self._means), max(map(_width, ["instance", *text.index]))
        widths = [max(map(_width, {name, *cells})) for name, cells in text.items()]
        lines = [name.count(LINE_BREAK) + 1 for name in text.index[: len(self._means)]]
        pages = _parts(lines, _PAGE_LINES - max(name.count(LINE_BREAK) for name in text.columns))
        floats: list[str] = []
        for page, columns in product(pages, _parts(widths, _PAGE_WIDTH - label)):
            below = footer * (page == pages[-1])
            rows = slice(page.start, page.stop + below)
            tabular = table_latex(text.iloc[rows, columns], (), self._marks[rows, columns], below)
            caption = latex_text("Continued." if floats else self._caption)
            # LaTeX holds only so many floats at once.
            flush = "\\clearpage\n" * (len(floats) % 12 == 11)
            floats.append(f"{_OPENING}\\caption{{{caption}}}\\smallskip\n{tabular}\\end{{table}}\n{flush}")
        return "".join(floats)

    def _html_tables(self) -> list[str]:
        return [table_html(self._text, (), self._marks)]


def results_table(result: "Comparison") -> ResultsTable:
    costs, order = result.costs, result._order
    means, deviations = costs.means.cost[..., 0], np.sqrt(costs.cell_variances)
    places = (costs.standings if result._is_by_rank else costs.means).ranks[..., 0]
    marks = np.where(places == np.fmin.reduce(places, axis=1, keepdims=True), BEST, 0)
    failed = ratio_or(costs.failures, costs.sizes)
    caption = f"{'Mean ± standard deviation of ' if costs.sizes.max() > 1 else 'Values of '}{costs.measure}"
    caption += f" ({costs.context.removeprefix(costs.measure).strip()}). The best of each row is bold."
    caption += _mark_ties(result, marks)
    if result._is_by_rank and not result._tests.duels.is_even.all():
        caption += " Where runs failed or are unequal in number, the best is that with the best mean rank."
    if ((failed > 0) & (failed < 1)).any():
        counted = "leaves out failed runs" if np.isnan(costs.counted).any() else "counts unsolved runs at the limit"
        caption += f" A mean with † {counted}."
    if not costs.ran.all():
        caption += " A dash stands for no run."
    marks[failed == 1] = 0
    sizes = costs.counted_sizes
    text = [_row(*row) for row in zip(means * costs.sign + 0.0, deviations, sizes, failed, strict=True)]
    labels = list(costs.instances)
    if len(labels) > 1:
        ranks, first = result._tests.mean_ranks, order[0]
        is_tested = result._method.control in (None, costs.algorithms[first])
        peers = ~result._beats[first] & is_tested
        marks = np.vstack([marks, np.where((ranks == ranks[first]) & ~result._beats[first], BEST, TIED * peers)])
        text, labels = [*text, [f"{rank:.2f}" for rank in ranks]], [*labels, "mean rank"]
        if is_tested:
            test = result._tests.pairwise.name + CORRECTED.get(result._method.correction, "") * (len(order) > 2)
            level = f"{test}, level {result.alpha:g}"
            caption += f" An underlined mean rank is not significantly behind {costs.algorithms[first]} ({level})."
    names = pd.Index(costs.algorithms, name="algorithm")
    printed = pd.DataFrame(text, pd.Index(labels, name="instance"), names).iloc[:, order]
    numbers = pd.DataFrame(means * costs.sign + 0.0, printed.index[: len(means)], names).iloc[:, order]
    return ResultsTable(numbers, printed, marks[:, order], caption)


def _mark_ties(result: "Comparison", marks: Marks) -> str:
    """Marks what does not differ from the best on each instance, and gives the caption's words for that."""
    costs, method = result.costs, result._method
    replicated = np.flatnonzero(costs.sizes.max(axis=1) > 1).tolist()
    if not replicated:
        return ""
    done = []
    for i in replicated:
        runs = costs.of_instance(i)
        pairs = np.column_stack(np.triu_indices(len(runs.algorithms), 1))
        if method.family == "parametric":
            tests = anova_tukey.differences(runs.numbers, pairs).test()
        else:
            tests = rank_tests.mann_whitney(runs, pairs) if method.pair_test else duels.duels_of(runs).test(pairs)
        done.append((np.flatnonzero(costs.ran[i])[pairs], tests))
    correction = "none" if method.correction == "none" else "holm"
    adjusted = adjust(np.concatenate([tests.pvalue for _, tests in done]), correction)
    parts = np.split(adjusted, np.cumsum([len(pairs) for pairs, _ in done])[:-1])
    for i, (pairs, _), pvalues in zip(replicated, done, parts, strict=True):
        is_best, alike = marks[i] == BEST, pairs[pvalues > result.alpha]
        marks[i, alike[is_best[alike].any(axis=1)]] = TIED
        marks[i, is_best] = BEST
    factor = 1 if correction == "none" else len(adjusted)
    hopeless = sum(
        np.min(tests.smallest) * factor > result.alpha and pvalues.min() > result.alpha
        for (_, tests), pvalues in zip(done, parts, strict=True)
    )
    names = " or ".join(dict.fromkeys(name for _, tests in done for name in tests.name.split(" or ")))
    how = "uncorrected" if correction == "none" else "Holm over the whole table"
    words = f" Underlined results do not differ from it significantly ({names}, {how}, level {result.alpha:g})."
    return f"{words} On {count(hopeless, 'instance')} the runs are too few for any to differ." if hopeless else words


def _folded(name: str, most: int) -> str:
    return LINE_BREAK.join(textwrap.wrap(name, most)) if len(name) > most else name


def _width(text: str) -> float:
    """Of a column that holds this text in bold, in ems, and rather too much."""
    lines = text.split(LINE_BREAK)
    return 0.75 + max(sum(_EMS.get(sign, 0.9 if sign.isupper() else 0.6) for sign in line) for line in lines)


def _parts(sizes: Sequence[float], room: float) -> list[slice]:
    """Consecutive items that fit the room together; at least one."""
    starts, used = [0], 0.0
    for i, size in enumerate(sizes):
        if used and used + size > room:
            starts.append(i)
            used = 0
        used += size
    return [slice(*ends) for ends in pairwise([*starts, len(sizes)])]


def _row(means: np.ndarray, deviations: np.ndarray, sizes: np.ndarray, failed: np.ndarray) -> list[str]:
    """Three digits, and as many more as tell the best means from the others."""
    known = means[~np.isnan(means)]
    largest, smallest = abs(known).max(initial=0), abs(known[known != 0]).min(initial=np.inf)
    ends = [known.min(), known.max()] if len(known) else []
    is_wide = largest > 0 and (largest >= 1e10 or smallest < 1e-4 or largest > 1e5 * smallest)
    if is_wide:
        kind, least = "e", 2
    elif (known % 1 == 0).all() and not deviations.any():
        kind, least = "f", 0
    else:
        kind, least = "f", max(0, 2 - int(np.floor(np.log10(min(smallest, 1e9)))))
    for digits in range(least, _MOST_DIGITS + 1):
        shown = [f"{mean:.{digits}{kind}}" for mean in means.tolist()]
        if all(shown.count(f"{end:.{digits}{kind}}") == (means == end).sum() for end in ends):
            break
    spreads = [
        f" ± {each:.{1 if is_wide else digits}{kind}}" if size > 1 else ""
        for each, size in zip(deviations.tolist(), sizes.tolist(), strict=True)
    ]
    cells = [(mean.replace("-", "−", mean[0] == "-") + spread) for mean, spread in zip(shown, spreads, strict=True)]
    return [_cell(text, share) for text, share in zip(cells, failed, strict=True)]


def _cell(text: str, failed_share: float) -> str:
    if np.isnan(failed_share):
        return "–"
    if failed_share == 1:
        return "failed"
    return f"{text}†" if failed_share else text
