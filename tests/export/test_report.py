"""The layout of a report, and the author's own parts."""

import base64
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import expkit as ek
from expkit.cli import app
from expkit.export.notes import read_notes
from expkit.readers.options import Options
from expkit.readers.pipeline import read
from expkit.views import account

NOTES = """# My <i>title

In short.

## 7. Discussion
So it goes.
```
## Task
```
## References
None.
## 1) research question
Is $a<b$? <script>alert(1)</script> $\\text{<img/src=x>}$ [link](javascript:alert(1))
### Why
Because.
## Setup:
Two cores.
"""


def runs():
    rng = np.random.default_rng(1)
    keys = pd.MultiIndex.from_product(
        [["fast", "slow"], list("abcdefgh"), [1, 2]], names=["algorithm", "instance", "run"]
    )
    table = keys.to_frame(index=False)
    is_slow = table["algorithm"] == "slow"
    return table.assign(cost=rng.random(32) + 5 * is_slow, size=table["instance"].map(ord), k=3 + is_slow, cpu="i7")


def report(tmp_path, *flags):
    runs()[["algorithm", "instance", "run", "cost"]].to_csv(data := tmp_path / "runs.csv", index=False)
    outcome = CliRunner().invoke(app, ["report", *map(str, (data, "-o", tmp_path / "out.html", *flags))])
    assert outcome.exit_code == 0, outcome.output
    html = (tmp_path / "out.html").read_text("utf-8")
    body = re.sub(
        r'<script type="application/x-expkit">.*?</script>', "", html[html.index("<main") : html.index("</main>")]
    )
    return body, dict(re.findall(r"<h2[^>]*>(.*?)</h2>(.*?)(?=<h2|$)", body, re.DOTALL))


def test_without_notes_the_kit_s_parts_stand_alone(tmp_path):
    body, parts = report(tmp_path)
    assert list(parts) == ["Findings", "Contents", "Set-up", "Results", "Discussion", "How this page was made"]
    verdict = ek.compare.analyze(runs(), "cost").summary
    for name in ("Findings", "Results", "Discussion"):
        assert verdict in unescape(re.sub("</?small>", "", parts[name]))
    assert "Each algorithm has 2 runs on each instance." in parts["Set-up"]
    links = re.findall('href="#(.*?)"', body)
    assert len(links) > 8 and all(body.count(f' id="{link}"') == 1 for link in links)


def test_notes_take_their_places_and_their_markup_stays_text(tmp_path):
    (path := tmp_path / "notes.md").write_bytes(NOTES.replace("\n", "\r\n").encode("utf-16"))
    body, parts = report(tmp_path, "--notes", path)
    assert list(parts)[2:-1] == ["Research question", "Set-up", "Results", "Discussion", "References"]
    assert "<h1>My &lt;i&gt;title</h1><p>In short.</p>" in body and "notes.md" in parts["How this page was made"]
    assert parts["Set-up"].startswith("<p>Two cores.</p>") and ">Why</h3>" in parts["Research question"]
    assert re.search("significantly.*So it goes.*## Task", parts["Discussion"], re.DOTALL)
    assert "<math" in body and not re.search("<script|<img|javascript:", body)


def test_parts_may_be_headings_of_the_first_level_and_images_are_embedded(write):
    write(b"pixels", "figures/a.png")
    notes = read_notes(write("# Task\n![a](figures/a.png)\n## More\n# Observations\nNone.", "notes.md"))
    assert notes.title is None and list(notes.parts) == ["Task", "Observations"]
    assert base64.b64encode(b"pixels").decode() in notes.parts["Task"] and "<h3>More</h3>" in notes.parts["Task"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Just words.", "none of the headings 'Research question'"),
        ("## Task\n![a](lost.png)", "shows 'lost.png'"),
        (bytes(range(256)), "is not text"),
        ("x" * 1_000_001, "larger than"),
    ],
    ids=["no part", "lost image", "binary", "huge"],
)
def test_bad_notes_are_refused(write, content, message):
    with pytest.raises(ek.InputError, match=message):
        read_notes(write(content, "notes.md"))


def test_the_set_up_tells_what_was_fixed_and_what_was_varied():
    sentence, measure, table = account.design(read([runs().iloc[3:]], "runs", Options()))
    assert measure.text == "The main measure is cost, which is minimised."
    assert sentence.text == "Of the 16 pairs of an algorithm and an instance, 15 were run, with 1 to 2 runs each."
    assert table.frame.to_numpy().tolist() == [
        ["size", "constant for each instance", "8 values from 97 to 104"],
        ["k", "constant for each algorithm", "3 and 4"],
        ["cpu", "fixed", "i7"],
    ]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("a.eps", {}, "must end in"), ("nowhere/a.pdf", {}, "folder that exists"), ("a.pdf", {"width": 8.5}, "pixels")],
)
def test_a_figure_that_cannot_be_saved_is_refused(tmp_path, name, options, message):
    figure = ek.plots.critical_difference(ek.compare.analyze(runs(), "cost"))
    with pytest.raises(ek.InputError, match=message):
        ek.plots.save(figure, tmp_path / name, **options)
