"""Runs tables, and ways to look into a result or an explorer."""

import re
from functools import cache

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from typer.testing import CliRunner

import expkit as ek
from expkit.cli import app
from expkit.views._base.blocks import Figure, Sentence


def runs_of(costs, names="abcdefghijklmnopqrstuvwxyz"):
    """From an array of instances by algorithms by runs."""
    costs = np.asarray(costs, dtype=float)
    instance, algorithm, run = np.indices(costs.shape).reshape(3, -1)
    labels = {"algorithm": np.array(list(names))[algorithm], "instance": [f"i{i + 1}" for i in instance]}
    return pd.DataFrame({**labels, "run": run + 1, "cost": costs.ravel()})


@cache
def colouring():
    return ek.read_runs(ek.sample_path("colouring"), instances=ek.sample_path("colouring_instances"))


def said(result):
    return " ".join([result.summary, *result.caveats])


def warns_of(result, words):
    return any(words in caveat for caveat in result.caveats)


def sections(explorer):
    """The blocks of each tab, as it is when opened."""
    board, found = explorer._board, {}
    for i, section in enumerate(board._tabbed):
        board.tabs.selected_index = i
        assert explorer.error is None
        found[section.title] = board.panels[section].blocks
    return found


def texts(blocks, tone=None):
    return " ".join(block.text for block in blocks if isinstance(block, Sentence) and tone in (None, block.tone))


def report(tmp_path, *arguments):
    result = CliRunner().invoke(app, ["report", *map(str, arguments), "-o", str(tmp_path / "report.html")])
    assert result.exit_code == 0, result.output
    return (tmp_path / "report.html").read_text("utf-8")


def chapters(page):
    return re.findall(r'<h3 id="chapter-\d+">(.*?)</h3>', page)


def assert_code_gives_what_is_shown(explorer, name, monkeypatch):
    """`name` is that of the result in the code, if every tab has it."""
    drawn = []
    monkeypatch.setattr(go.Figure, "show", lambda figure: drawn.append(figure))
    board = explorer._board
    for i, section in enumerate(board._tabbed):
        board.tabs.selected_index = i
        blocks, scope = board.panels[section].blocks, {}
        drawn.clear()
        exec(explorer.code, scope)
        assert name is None or scope[name].summary == explorer.result.summary
        expected = [go.Figure(block.spec).to_json() for block in blocks if isinstance(block, Figure)]
        assert [figure.to_json() for figure in drawn] == expected
