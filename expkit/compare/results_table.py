"""The table of results that a paper prints."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import numpy as np
import pandas as pd

from expkit._core.formatting import BEST, LINE_BREAK, TIED, Marks, latex_text, table_html, table_latex
from expkit._core.result import StoredResult
from expkit._stats.arrays import ratio_or
from expkit._stats.multitest import Adjustment, adjust
from expkit.compare import _text
from expkit.compare.costs import ONE_INSTANCE, Costs
from expkit.compare.hypothesis import Pairs, PairTests, anova_tukey, rank_tests
from expkit.compare.hypothesis.dispatch import Method
from expkit.compare.hypothesis.head_to_head import HeadToHead
from expkit.compare.verdicts import Verdicts

_MOST_DIGITS = 12
_OPENING = "\\begin{table}\n\\centering\\footnotesize\\setlength{\\tabcolsep}{3pt}\n"
# What a page of the article class holds in that size, in ems and in rows.
_PAGE_WIDTH, _PAGE_LINES = 40, 41
_LONGEST_LABEL, _LONGEST_HEAD = 24, 12
_EMS = dict.fromkeys(" .,iljftr()-", 0.35) | dict.fromkeys("mw±−%#&+=<>@", 0.85) | dict.fromkeys("MW", 1.15)


@dataclass(frozen=True, repr=False, eq=False)
class ResultsTable(StoredResult):
    """Made by `Comparison.results_table`. Its table holds the means, and its summary is the caption."""

    # As printed, with a last row of mean ranks if there are several instances.
    printed: pd.DataFrame
    printed_marks: Marks

    @property
    def marks(self) -> pd.DataFrame:
        """`"best"`, `"tied"` or `""` for each cell of `to_frame`."""
        words = np.array(["", "best", "tied"])[self.printed_marks[: len(self.table)]]
        return pd.DataFrame(words, self.table.index, self.table.columns)

    def to_latex(self) -> str:
        """A captioned table for the booktabs package, continued in others where it would not fit on a page."""
        text = self.printed.rename(
            index=partial(_folded, most=_LONGEST_LABEL), columns=partial(_folded, most=_LONGEST_HEAD)
        )
        text = text.astype(object)  # Arrow's strings are slow to take one by one.
        footer = len(text) - len(self.table)
        label = max(map(_width, ["instance", *text.index]))
        widths = [max(map(_width, {name, *cells})) for name, cells in text.items()]
        lines = [name.count(LINE_BREAK) + 1 for name in text.index[: len(self.table)]]
        pages = _parts(lines, _PAGE_LINES - max(name.count(LINE_BREAK) for name in text.columns))
        floats: list[str] = []
        for page, columns in product(pages, _parts(widths, _PAGE_WIDTH - label)):
            below = footer if page == pages[-1] else 0
            rows = slice(page.start, page.stop + below)
            tabular = table_latex(text.iloc[rows, columns], (), self.printed_marks[rows, columns], below)
            caption = latex_text("Continued." if floats else self.summary)
            # LaTeX holds only so many floats at once.
            flush = "\\clearpage\n" if len(floats) % 12 == 11 else ""
            floats.append(f"{_OPENING}\\caption{{{caption}}}\\smallskip\n{tabular}\\end{{table}}\n{flush}")
        return "".join(floats)

    def _html_tables(self) -> list[str]:
        return [table_html(self.printed, (), self.printed_marks)]


def results_table(result: Verdicts) -> ResultsTable:
    costs, order = result.costs, result.order
    places = (costs.standings if result.method.is_by_rank else costs.means).ranks[..., 0]
    marks = np.where(places == np.fmin.reduce(places, axis=1, keepdims=True), BEST, 0)
    caption = _text.table_caption(result, *_mark_ties(result, marks))
    failed = ratio_or(costs.failures, costs.sizes)
    marks[failed == 1] = 0
    means = costs.means.table * costs.sign + 0.0
    text = [_row(*row) for row in zip(means, np.sqrt(costs.cell_variances), costs.counted_sizes, failed, strict=True)]
    labels = list(costs.instances)
    if costs.design != ONE_INSTANCE:
        ranks = result.tests.mean_ranks
        is_unbeaten = ~result.beats[order[0]]
        is_tested = result.method.control in (None, result.ranked[0])
        footer = np.select([is_unbeaten & (ranks == ranks[order[0]]), is_unbeaten & is_tested], [BEST, TIED])
        marks = np.vstack([marks, footer])
        text.append([f"{rank:.2f}" for rank in ranks])
        labels.append("mean rank")
    names = pd.Index(costs.algorithms, name="algorithm")
    printed = pd.DataFrame(text, pd.Index(labels, name="instance"), names).iloc[:, order]
    table = pd.DataFrame(means, printed.index[: len(means)], names).iloc[:, order]
    return ResultsTable(printed, marks[:, order], table=table, summary=caption)


def _mark_ties(result: Verdicts, marks: Marks) -> tuple[list[str], int]:
    """Marks what does not differ from the best on each instance.

    Returns the names of the tests, and the number of instances with too few runs for any pair to differ.
    """
    costs = result.costs
    replicated = np.flatnonzero(costs.sizes.max(axis=1) > 1).tolist()
    if not replicated:
        return [], 0
    done = [_test_all_pairs(costs.of_instance(i), result.method) for i in replicated]
    correction: Adjustment = "none" if result.method.correction == "none" else "holm"
    adjusted = adjust(np.concatenate([tests.pvalue for _, tests in done]), correction)
    parts = np.split(adjusted, np.cumsum([len(pairs) for pairs, _ in done])[:-1])
    factor = 1 if correction == "none" else len(adjusted)
    too_small = 0
    for i, (pairs, tests), pvalues in zip(replicated, done, parts, strict=True):
        is_best = marks[i] == BEST
        alike = np.flatnonzero(costs.ran[i])[pairs[pvalues > result.alpha]]
        marks[i, alike[is_best[alike].any(axis=1)]] = TIED
        marks[i, is_best] = BEST
        if np.min(tests.smallest) * factor > result.alpha and pvalues.min() > result.alpha:
            too_small += 1
    return [tests.name for _, tests in done], too_small


def _test_all_pairs(runs: Costs, method: Method) -> tuple[Pairs, PairTests]:
    pairs = np.column_stack(np.triu_indices(len(runs.algorithms), 1))
    if method.family == "parametric":
        return pairs, anova_tukey.differences(runs.numbers, pairs).test()
    if method.pair_test == "auto":
        return pairs, HeadToHead.of(runs).test(pairs)
    return pairs, rank_tests.mann_whitney(runs, pairs)


def _folded(name: str, most: int) -> str:
    return LINE_BREAK.join(textwrap.wrap(name, most)) if len(name) > most else name


def _width(text: str) -> float:
    """Of a column that holds this text in bold, in ems, and rather too much."""
    lines = text.split(LINE_BREAK)
    return 0.75 + max(sum(_EMS.get(sign, 0.9 if sign.isupper() else 0.6) for sign in line) for line in lines)


def _parts(sizes: Sequence[float], room: float) -> list[slice]:
    """Consecutive items that fit the room together; at least one."""
    starts = [0]
    used = 0.0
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
    return [_cell(mean + spread, share) for mean, spread, share in zip(shown, spreads, failed, strict=True)]


def _cell(text: str, failed_share: float) -> str:
    if np.isnan(failed_share):
        return "–"
    if failed_share == 1:
        return "failed"
    if text.startswith("-"):
        text = f"−{text[1:]}"
    return f"{text}†" if failed_share else text
