"""The distributions from which iterated F-Race draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from expkit.tuning import Integer, Ordinal, Real, Space
from expkit.tuning.methods.iterated_frace import Sampler, SamplingModel
from expkit.tuning.space.encoding import Cube
from expkit.tuning.trials import Trials, TuningGoal


def around(space, parent, spread, n=4000):
    cube = Cube(Space(space).rules)
    model = replace(SamplingModel.uniform(cube), centre=cube.encode([parent])[0], spread=np.full(cube.size, spread))
    return cube.frame(cube.decode(cube.snap(model.draw(cube, n, np.random.default_rng(1)))[0]))


def trials_on(space):
    return Trials(Cube(Space(space).rules), TuningGoal(), ["one"], 1000, np.random.default_rng(1))


def test_a_real_follows_the_truncated_normal_and_does_not_pile_up_on_a_bound():
    drawn = around({"x": Real(0, 10), "y": Real(1, 1e4, log=True)}, {"x": 0.5, "y": 1e4}, 0.3)
    assert stats.kstest(drawn["x"], stats.truncnorm(-0.5 / 3, 9.5 / 3, 0.5, 3).cdf).pvalue > 0.01
    assert stats.kstest(np.log10(drawn["y"]), stats.truncnorm(-4 / 1.2, 0, 4, 1.2).cdf).pvalue > 0.01
    assert drawn["x"].min() > 0


@pytest.mark.parametrize("parameter", [Ordinal([1, 2, 3]), Integer(1, 3)])
def test_both_end_levels_are_as_likely_and_stay_within_reach(parameter):
    shares = around({"x": parameter}, {"x": 2}, 0.3)["x"].value_counts(normalize=True).sort_index()
    assert shares.to_numpy() == pytest.approx(np.diff(stats.truncnorm(-5 / 3, 5 / 3, 1.5, 0.9).cdf(range(4))), abs=0.02)
    assert set(around({"x": parameter}, {"x": 2}, 1e-9)["x"]) == {1, 2, 3}


def test_a_model_narrows_only_where_its_configuration_is_active():
    cube = Cube(Space({"kind": ["a", "b", "c"], "x": Real(0, 1, when="kind == 'a'")}).rules)
    with_x, without = cube.encode([{"kind": "a", "x": 0.2}, {"kind": "b"}])
    first = SamplingModel.uniform(cube).focused(with_x, children=16, rate=0.25, most=1)
    assert (first.centre[1], first.spread[1], *first.chances[0]) == pytest.approx((0.2, 0.125, 0.5, 0.25, 0.25))
    second = first.focused(without, children=16, rate=0.5, most=0.5)
    assert (second.centre[1], second.spread[1]) == (first.centre[1], first.spread[1])
    assert second.chances[0] == pytest.approx(np.array([0.25, 0.5, 0.125]) / 0.875)


def test_parents_are_chosen_by_rank():
    trials = trials_on({"x": (0, 1), "y": (0, 1)})
    elites = trials.add(np.array([[0.1, 0.5], [0.5, 0.5], [0.9, 0.5]]))
    children = Sampler(trials, soft_restart=False).children(elites, 1000, 0.5)
    counts = np.histogram([trials.configurations[each]["x"] for each in children], 3, (0, 1))[0]
    assert stats.chisquare(counts, 1000 * np.array([3, 2, 1]) / 6).pvalue > 0.01


@pytest.mark.parametrize("soft_restart", [True, False])
def test_a_soft_restart_keeps_the_search_from_collapsing(soft_restart):
    trials = trials_on({"x": (0, 1), "y": (0, 1)})
    elites, sampler = trials.add(np.array([[0.5, 0.5]])), Sampler(trials, soft_restart=soft_restart)
    for _ in range(12):
        sampler.children(elites, 25, 0.5)
    assert (sampler.models[elites[0]].spread[0] > 1e-4) == soft_restart
