import csv
import io

import pandas as pd

from expkit._core.formatting import table_csv, table_latex
from expkit.attainment import eaf
from tests.support import brute_force as brute

NAME = r"=<b>&_50%$x$\{}"


def test_names_stay_text_in_html():
    html = eaf(brute.fronts(**{NAME: [[(1, 2)]]})).at((1, 2))._repr_html_()
    assert "<b>" not in html
    assert html.count("=&lt;b&gt;&amp;_50%$x$") == 3  # Sentence, table and caveat.
    assert "mathjax_ignore" in html


def test_names_stay_text_in_latex():
    lines = table_latex(pd.DataFrame({"a_b": [NAME, "[x]"], "p": [0.5, 1 / 3]}), ["p"]).splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[2] == r"a\_b & p \\"
    assert lines[4] == r"=\textless{}b\textgreater{}\&\_50\%\$x\$\textbackslash{}\{\} & 0.500 \\"
    assert lines[5] == r"{[}x] & 0.333 \\"


def test_csv_holds_no_formula_and_every_digit():
    frame = pd.DataFrame({"@x": [-1 / 3]}, index=pd.Index([NAME], name="algorithm"))
    assert list(csv.reader(io.StringIO(table_csv(frame)))) == [["algorithm", "'@x"], ["'" + NAME, repr(-1 / 3)]]
