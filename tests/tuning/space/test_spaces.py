"""Spaces, and their map to the unit cube."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import expkit as ek
from expkit._core.errors import InputWarning
from expkit.experiment.digests import digest
from expkit.tuning import Categorical, Integer, Ordinal, Real, Space
from expkit.tuning.space.encoding import Cube
from tests.support.tuning_problems import P10

MIXED = Space(
    {
        "tenure": Integer(1, "min(size / 2, 40)", when="method == 'tabu' & effort > 1"),
        "method": ["tabu", "anneal", "greedy"],
        "effort": Ordinal([1, 2, 4]),
        "size": Integer(2, 500, log=True),
        "cool": Real(1e-4, 1, log=True, when="method != 'greedy'"),
        "extra": Real("tenure", 50),
        "restart": [True, False],
        "mode": Categorical(["fast"], when="restart"),
    },
    forbidden=["effort == 1 & size > 100", "restart & cool > 0.1"],
)


def is_valid(each):
    """MIXED, written out in Python."""
    has_tenure = each["method"] == "tabu" and each["effort"] > 1
    active = {"tenure": has_tenure, "extra": has_tenure, "cool": each["method"] != "greedy", "mode": each["restart"]}
    return (
        all((name in each) == wanted for name, wanted in active.items())
        and (not has_tenure or 1 <= each["tenure"] <= min(each["size"] // 2, 40))
        and (not has_tenure or each["tenure"] <= each["extra"] <= 50)
        and 2 <= each["size"] <= 500
        and 1e-4 <= each.get("cool", 1) <= 1
        and not (each["effort"] == 1 and each["size"] > 100)
        and not (each["restart"] and each.get("cool", 0) > 0.1)
    )


@st.composite
def ranges(draw):
    log = draw(st.booleans())
    if draw(st.booleans()):
        low = draw(st.integers(1 if log else -(10**12), 10**12))
        return Integer(low, low + draw(st.integers(1, 10 ** draw(st.integers(0, 12)))), log=log)
    scale = 10.0 ** draw(st.integers(-40, 40))
    low = draw(st.floats(1e-3 if log else -10, 10)) * scale
    return Real(low, low + draw(st.floats(1, 10)) * scale * 10.0 ** draw(st.integers(-6, 6)), log=log)


@pytest.mark.parametrize("design", ["uniform", "sobol", "latin"])
def test_drawn_configurations_are_valid(design):
    cube = Cube(MIXED.rules)
    points = getattr(cube, design)(500, np.random.default_rng(1))
    configurations = cube.decode(points)
    assert len(configurations) == 500
    assert all(map(is_valid, configurations))
    assert np.isnan(points).tolist() == [[name not in each for name in cube.names] for each in configurations]
    np.testing.assert_array_equal(cube.encode(configurations), points)
    assert [MIXED.rules.checked(each, "") for each in configurations[:40]] == configurations[:40]


def test_snapping_allows_exactly_the_valid_points():
    cube = Cube(MIXED.rules)
    snapped, allowed = cube.snap(np.random.default_rng(2).uniform(-0.2, 1.2, (2000, cube.size)))
    assert allowed.tolist() == list(map(is_valid, cube.decode(snapped)))
    assert 0.5 < allowed.mean() < 0.9


@given(ranges(), st.lists(st.floats(0, 1), min_size=1, max_size=5))
def test_a_value_survives_the_way_to_the_cube_and_back(parameter, coordinates):
    cube = Cube(Space({"x": parameter}).rules)
    snapped, allowed = cube.snap(np.array([0, 1, *coordinates])[:, None])
    found = cube.decode(snapped)
    assert allowed.all()
    assert [each["x"] for each in found[:2]] == [parameter.low, parameter.high]
    assert all(parameter.low <= each["x"] <= parameter.high for each in found)
    assert {type(each["x"]) for each in found} == {int if isinstance(parameter, Integer) else float}
    assert cube.decode(cube.encode(found)) == found
    assert cube.decode(cube.snap(snapped)[0]) == found


@given(st.integers(1, 15), st.floats(-50, 50), st.floats(1, 100), st.floats(0, 1))
@pytest.mark.filterwarnings("ignore::expkit.InputWarning")
def test_reals_keep_to_their_digits_and_their_range(digits, low, width, coordinate):
    cube = Cube(Space({"x": Real(low, low + width)}, digits=digits).rules)
    snapped, allowed = cube.snap(np.array([[coordinate]]))
    value = cube.decode(snapped)[0]["x"]
    assert allowed[0]
    assert low <= value <= low + width
    assert cube.decode(cube.encode([{"x": value}])) == [{"x": value}]
    assert value == round(value, digits)
    assert value == pytest.approx(low + coordinate * width, abs=10.0**-digits + 1e-9)


def test_each_kind_is_drawn_evenly_on_its_scale():
    space = {"r": (2, 5), "l": Real(1e-4, 1, log=True), "i": Integer(-1, 2), "j": Integer(1, 4, log=True)}
    drawn = Space(space | {"o": Ordinal(["low", "mid", "high"])}).sample(5000, rng=3)
    assert stats.kstest(drawn["r"], stats.uniform(2, 3).cdf).pvalue > 0.01
    assert stats.kstest(drawn["l"], stats.loguniform(1e-4, 1).cdf).pvalue > 0.01
    for name, shares in {"i": [1 / 4] * 4, "o": [1 / 3] * 3, "j": np.diff(np.log(range(1, 6))) / math.log(5)}.items():
        assert stats.chisquare(drawn[name].value_counts().sort_index(), np.multiply(shares, 5000)).pvalue > 0.01


@pytest.mark.parametrize(
    ("condition", "is_active"),
    [("b == 1", False), ("b != 1", False), ("!(b == 1)", False), ("b == 1 | a == 'off'", True), ("!b %in% 1", True)],
)
def test_an_inactive_parameter_is_neither_equal_nor_unequal(condition, is_active):
    space = Space({"a": ["on", "off"], "b": Integer(1, 2, when="a == 'on'"), "c": Real(0, 1, when=condition)})
    assert set(space.sample(30, rng=1).query("a == 'off'")["c"].notna()) == {is_active}


def test_an_empty_dependent_range_is_drawn_again():
    drawn = Space({"a": Integer(1, 10), "b": Integer(8, "a")}).sample(200, rng=1)
    assert set(drawn.itertuples(index=False, name=None)) == {(a, b) for a in (8, 9, 10) for b in range(8, a + 1)}


def test_little_may_be_allowed_but_not_nothing():
    assert (Space({"x": (0, 1)}, forbidden="x > 0.002").sample(50, rng=1)["x"] <= 0.002).all()
    with pytest.raises(ek.InputError, match="nearly all are forbidden"):
        Space({"x": (0, 1)}, forbidden="x >= 0").sample(5)


def test_a_narrowed_cube_keeps_its_coordinates():
    cube = Cube(MIXED.rules)
    narrow = cube.narrowed({"method": ["tabu", "greedy"], "size": (10, 12), "cool": (0.01, 0.02), "tenure": (2, 3)})
    points = narrow.uniform(300, np.random.default_rng(1))
    drawn = cube.frame(cube.decode(points))
    assert narrow.decode(points) == cube.decode(points)
    assert [set(drawn[name].dropna()) for name in ("method", "size", "tenure")] == [
        {"tabu", "greedy"},
        {10, 11, 12},
        {2, 3},
    ]
    assert drawn["cool"].dropna().between(0.01, 0.02).all()
    with pytest.raises(ek.InputError, match="leaves its range, 2 to 500"):
        cube.narrowed({"size": (1, 12)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 501}, "outside its range of 2 to 500"),
        ({"size": 2.5}, "must be a whole number"),
        ({"size": None}, "size has no value"),
        ({"method": "Tabu"}, "its levels are 'tabu'"),
        ({"cool": 0.5}, "exists only when method != 'greedy'"),
        ({"size": 101}, "forbidden by effort == 1"),
        ({"sise": 3}, "no parameter 'sise'"),
    ],
)
def test_a_configuration_outside_the_space_is_explained(change, message):
    with pytest.raises(ek.InputError, match=f"Here: .*{message}"):
        MIXED.rules.checked({"method": "greedy", "effort": 1, "size": 5, "restart": False} | change, "Here")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Real(1, 1), "low must be below high"),
        (lambda: Real(0, 1, log=True), "lies above 0"),
        (lambda: Real(0, math.nan), "finite"),
        (lambda: Integer(0, 2.5), "whole ends"),
        (lambda: Integer(0, 10**400), "lie between"),
        (lambda: Categorical("abc"), "are a list"),
        (lambda: Categorical([1, "1"]), "all distinct"),
        (lambda: Categorical([None, 1]), "A level is text"),
        (lambda: Space({}), "maps names to parameters"),
        (lambda: Space({"x": [0, 1]}), "may be a range or two levels"),
        (lambda: Space({"x": Real(0, "y"), "y": Real(0, 1, when="x > 0")}), "cycle"),
        (lambda: Space({"x": Real(0, "y"), "y": ["a", "b"]}), "The bound of 'x'.*takes no text"),
        (lambda: Space({"x": Real(1e-6, 1e-5)}, digits=4), "Raise digits"),
    ],
)
def test_a_faulty_space_is_refused(build, message):
    with pytest.raises(ek.InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("k == 'typo'", "no level 'typo'"),
        ("k %in% c(5, 0.0001)", "no level '1e-04'.*in quotes"),
        ("k > 6", r"as.numeric\(k\)"),
        ("o >= 'mid'", "alphabetical order"),
        ("x == 'on'", "is a number"),
    ],
)
def test_a_condition_that_cannot_mean_what_it_says_gets_a_warning(condition, message):
    with pytest.warns(InputWarning, match=message):
        Space({"k": ["0.0001", "5", "10"], "o": Ordinal(["low", "mid", "high"]), "x": (0, 1)}, forbidden=condition)


def test_a_space_is_shown_copied_and_sampled_faithfully():
    assert eval(repr(MIXED), vars(ek.tuning).copy()) == MIXED == pickle.loads(pickle.dumps(MIXED))
    assert MIXED.to_frame().loc[["size", "mode"], "type"].tolist() == ["integer, log", "fixed"]
    assert "<b>" not in Space({"<b>": ["<b>", "c"]}, forbidden="`<b>` == '<b>'")._repr_html_()
    pd.testing.assert_frame_equal(MIXED.sample(20, rng=1), MIXED.sample(20, rng=1))
    assert MIXED.sample(20, rng=1)["tenure"].dtype == "Int64"


def test_switches_are_in_order_and_have_no_exponent():
    space = Space(
        {
            "a": Real(1e-9, 1e20, log=True, label="-a="),
            "b": Integer(1, 9, when="a > 1"),
            "c": Ordinal(["", "-v"], label=""),
        }
    )
    assert space.switches({"c": "-v", "a": 1.5e-7}) == "-a=0.00000015 -v"
    assert space.switches({"c": "", "b": 2, "a": 1e18}) == "-a=1000000000000000000 --b 2"


def test_a_space_has_the_hash_that_earlier_logs_hold():
    """A log hashes what its target holds, which may be the space."""
    assert digest(Space(P10.parameters, forbidden="a > 4 & n < 30")) == "3efe82f1727f72d0"
