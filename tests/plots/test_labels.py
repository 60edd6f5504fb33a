"""Ticks and labels that a reader can read."""

import numpy as np
import pandas as pd
import pytest

import expkit as ek
from expkit.plots._base.axes import log_scale


@pytest.mark.parametrize(("transformation", "back"), [(None, lambda z: z), ("log", np.exp), (0.5, np.square)])
def test_a_colour_bar_has_round_values_at_their_true_places(transformation, back):
    runs = pd.DataFrame(np.random.default_rng(1).random((30, 3)), columns=["a", "b", "noise"])
    runs["cost"] = np.exp(1 + 2.3 * runs["a"] + 0.7 * runs["b"] + runs["noise"] / 10)
    surface = ek.doe.response_surface(runs, "cost", ["a", "b"], model="linear", transformation=transformation)
    bar = ek.plots.surface_contours(surface).data[0].colorbar
    labels = [float(text) for text in bar.ticktext]
    assert len(set(labels)) >= 5 and all(label == round(label) for label in labels)
    assert back(np.array(bar.tickvals)) == pytest.approx(labels)


def test_an_axis_that_spans_a_decade_only_with_its_margins_has_whole_labels():
    assert {"50", "100", "200"} <= set(log_scale(25, 200, room=0.06)["ticktext"])


def test_names_in_capitals_get_more_room_beside_a_critical_difference_diagram():
    def room(name):
        runs = pd.DataFrame({"algorithm": ["a", name] * 6, "instance": np.arange(12) // 2, "cost": [1, 2] * 6})
        return ek.plots.critical_difference(ek.compare.analyze(ek.read_runs(runs), "cost")).layout.margin.r

    assert room("MOEAD-WSM") > room("moead-wsm") + 15


def test_the_numbers_of_regions_stay_inside_the_window_and_apart():
    test = ek.attainment.permutation_test(ek.read_fronts(ek.sample_path("tsp")), rng=1)
    marks = next(trace for trace in ek.plots.attainment_difference(test).data[1:] if trace.mode == "markers+text")
    (highest, _), *neighbours = sorted(zip(marks.textposition, marks.y, strict=True), key=lambda mark: -mark[1])
    assert highest.startswith("bottom")
    assert len(neighbours) == len({side for side, _ in neighbours}) == 2


def test_an_option_in_capitals_draws_the_same_figure():
    runs = ek.read_runs(ek.sample_path("colouring"))
    for draw, result, option, value in [
        (ek.plots.pair_matrix, ek.compare.analyze(runs, "colours"), "numbers", "effect"),
        (ek.plots.survival_curves, ek.survival.kaplan_meier(ek.read_runs(ek.sample_path("sat"))), "show", "unsolved"),
        (ek.plots.mixed_residuals, ek.mixed.analyze(runs, "colours").diagnostics(), "kind", "conditional"),
    ]:
        assert draw(result, **{option: value.upper()}).to_json() == draw(result, **{option: value}).to_json()
