"""The designer, without a browser."""

import pytest

import expkit as ek
from expkit.doe import Factor
from expkit.export import kernel
from expkit.views._base.blocks import Figure
from expkit.views.doe.designer import FAMILIES
from expkit.widgets.designer import designer


def ranges(size):
    return {f"x{i}": (0, 1) for i in range(size)}


def opened(widget, tab):
    board = widget._board
    board.tabs.selected_index = board.tabs.titles.index(tab)
    return board.panels[board._visible()[0]].blocks


def press(widget, text):
    (footer,) = (child for child in widget.children if "ek-files" in child._dom_classes)
    next(child for child in footer.children if child.description == text).click()


@pytest.mark.parametrize(
    ("factors", "goal", "budget", "name", "points", "runs"),
    [
        (ranges(7), "main effects", 8, "fractional factorial", 8, 8),
        (ranges(7), "main effects", 12, "Plackett-Burman design", 12, 12),
        (ranges(7), "main effects", 40, "fractional factorial", 32, 32),
        (ranges(3), "interactions", 40, "full factorial", 8, 40),
        (ranges(5), "interactions", 50, "fractional factorial", 16, 48),
        (ranges(7), "interactions", 34, "D-optimal design", 34, 34),
        (ranges(3), "response surface", 40, "face-centred central composite", 17, 34),
        (ranges(3), "response surface", 16, "Box-Behnken design", 15, 15),
        (ranges(3), "response surface", 12, "D-optimal design", 12, 12),
        (ranges(2) | {"c": ["x", "y", "z"]}, "main effects", 24, "full factorial", 12, 24),
        (ranges(2), "fill the space", 10, "maximin Latin hypercube", 10, 10),
    ],
)
def test_the_recommendation_fits_the_goal_and_the_budget(factors, goal, budget, name, points, runs):
    widget = designer(factors, goal=goal, budget=budget)
    assert (widget.design.name, len(widget.result), len(widget.sheet.to_frame())) == (name, points, runs)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_tab_draws_and_its_python_gives_the_same(family, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("plotly.graph_objects.Figure.show", lambda figure: None)
    factors = {"<b>$a$": Factor(1, 9, integer=True), "b": Factor(0.1, 9, log=True), "c": (0, 1), "it's": ["u", "v"]}
    widget = designer(factors, design=family, budget=70, responses=["error", "time"], common_seeds=True)
    for tab in ("Design", "Aliases", "Power", "Run sheet"):
        blocks = opened(widget, tab)
        assert widget.error is None
        assert sum(isinstance(block, Figure) for block in blocks) == (tab != "Run sheet")
        assert not any("<b>" in str(block.spec) for block in blocks if isinstance(block, Figure))
        if family == "recommended" or tab == "Run sheet":
            exec(widget.code, scope := {})
            assert scope["sheet"].to_frame().equals(widget.sheet.to_frame())


def test_editing_the_factors():
    widget = designer(ranges(2))
    widget._editor.add.click()
    first, second, third = widget._editor.rows
    third.kind.value = "category"
    assert "Enter its levels" in widget.error
    third.levels.value = "2, 4, 8"
    first.kind.value = "log"
    widget._board.inputs["budget"].widget.value = "30"
    assert "'x0': A logarithmic range lies above 0" in widget.error
    assert widget.design.factors["x0"] == Factor(0, 1)
    first.low.value = "1e-3"
    second.remove.click()
    assert widget.error is None
    assert widget.design.factors == {"x0": Factor(0.001, 1, log=True), "x3": Factor(levels=[2, 4, 8])}
    widget.set(factors=ranges(4), budget=8)
    assert (len(widget._editor.rows), widget.design.resolution) == (4, 4)


def test_a_budget_that_is_too_small_says_what_it_takes():
    widget = designer(ranges(4), goal="response surface", budget=10)
    assert "15 coefficients" in widget.error
    assert opened(widget, "Design")[0].text == widget.error
    with pytest.raises(ek.InputError, match="15 coefficients"):
        _ = widget.design
    widget.set(budget=60, replicates=2)
    assert (widget.error, widget.sheet.replicates) == (None, 2)


def test_saving_keeps_a_filled_sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    widget = designer()
    press(widget, "Save run sheet")
    assert ek.doe.read_design("runs.csv").factors == widget.factors
    widget.sheet.to_frame().assign(response=1.5).to_csv("runs.csv", index=False)
    press(widget, "Save run sheet")
    assert "exists with other content" in widget.error
    assert set(ek.doe.read_sheet("runs.csv")["response"]) == {1.5}


def test_an_exported_notebook_shows_all_sections(monkeypatch):
    monkeypatch.setattr(kernel, "record", kernel.Record())
    html = designer()._repr_mimebundle_()["text/html"]
    assert all(f"<h3>{title}</h3>" in html for title in ("Design", "Aliases", "Power", "Run sheet"))
    assert "'rho': Factor(0.01, 0.5, log=True)" in kernel.record.settings[0][1]
