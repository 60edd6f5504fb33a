import doctest

import moocore
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import expkit as ek
from expkit.attainment import eaf, empirical
from tests.support import brute_force as brute, paths

REFERENCE = paths.REFERENCE / "attainment"
CROSSING = [[(1, 4), (4, 1)], [(2, 3), (3, 2)]]
directions = st.tuples(st.booleans(), st.booleans())


def mirrored(table, maximize):
    signs = np.where(maximize, -1, 1)
    return table.assign(f1=table["f1"] * signs[0], f2=table["f2"] * signs[1]), signs


@given(brute.run_sets(), directions, st.integers(0, 99))
def test_surfaces_and_goals_equal_brute_force_in_any_direction_and_row_order(runs, maximize, seed):
    table, signs = mirrored(brute.fronts(a=runs).sample(frac=1, random_state=seed), maximize)
    result = eaf(table, maximize=maximize)
    for level in range(1, len(runs) + 1):
        assert (result.surface(100 * level / len(runs)).to_numpy() * signs).tolist() == brute.surface(runs, level)
    for goal in brute.goals():
        assert result.attaining_runs(goal * signs) == brute.attaining(runs, goal)
        assert result.probability(goal * signs) == float(brute.share(runs, goal))


@given(brute.run_sets(), brute.run_sets(), directions)
def test_differences_equal_brute_force(a, b, maximize):
    table, signs = mirrored(brute.fronts(a=a, b=b), maximize)
    difference = eaf(table, maximize=maximize).difference("a", "b")
    expected = np.array(
        [[float(brute.share(a, (x, y)) - brute.share(b, (x, y))) for x in brute.GRID] for y in brute.GRID]
    )
    grid = np.array(brute.GRID)
    assert difference.grid(grid * signs[0], grid * signs[1]).tolist() == expected.tolist()
    assert difference.largest == {"a": max(0, expected.max()), "b": max(0, -expected.min())}
    for (lead, *goal), sign in zip(difference.to_frame().to_numpy(), (1, -1), strict=True):
        assert lead == 0 or difference.at(goal) == sign * lead


@given(brute.run_sets(), st.sampled_from(brute.GRID), st.sampled_from([0, 1]), directions)
def test_slices_equal_brute_force(runs, limit, axis, maximize):
    table, signs = mirrored(brute.fronts(a=runs), maximize)
    cut = eaf(table, maximize=maximize).slice(f"f{axis + 1}", limit * signs[axis])
    best = [min((point[1 - axis] for point in run if point[axis] <= limit), default=np.nan) for run in runs]
    np.testing.assert_equal(cut.values[cut.other].to_numpy() * signs[1 - axis], best)
    np.testing.assert_equal(
        cut.to_frame().loc["a", "median"] * signs[1 - axis] + 0.0, np.sort(best)[(len(runs) - 1) // 2]
    )


@given(brute.run_sets())
def test_an_increasing_map_of_an_axis_moves_the_surface_with_it(runs):
    table = brute.fronts(a=runs)
    expected = eaf(table).surface(50).assign(f1=lambda corners: np.exp(corners["f1"]))
    pd.testing.assert_frame_equal(eaf(table.assign(f1=np.exp(table["f1"]))).surface(50), expected)


@given(brute.run_sets())
def test_the_integral_of_the_eaf_is_the_mean_hypervolume(runs):
    result = eaf(brute.fronts(a=runs))
    volumes = [moocore.hypervolume(np.array(run, dtype=float), ref=[6, 6]) if run else 0 for run in runs]
    assert sum(map(result.probability, brute.goals())) == pytest.approx(np.mean(volumes))


@pytest.mark.parametrize(("file", "expected"), list(pd.read_csv(REFERENCE / "surfaces.csv").groupby("file")))
def test_surfaces_equal_those_of_r(shared, file, expected):
    fronts = ek.read_fronts(shared / "mo-sets" / file)
    result = eaf(fronts)
    for row in expected.itertuples():
        assert (fronts["run"].nunique(), len(fronts)) == (row.runs, row.points)
        x, y = result.surface(100 * row.level / row.runs).to_numpy().T
        assert len(x) == row.corners
        assert [x.sum(), y.sum(), x @ y] == pytest.approx([row.sum_f1, row.sum_f2, row.sum_product], rel=1e-13)


@pytest.mark.parametrize("row", list(pd.read_csv(REFERENCE / "differences.csv").itertuples()), ids=lambda row: row.a)
def test_largest_differences_equal_those_of_r(shared, row):
    difference = eaf(ek.read_fronts(shared / "mo-sets" / row.a, shared / "mo-sets" / row.b)).difference()
    assert list(difference.largest.values()) == pytest.approx([row.a_leads, row.b_leads])


def test_every_corner_of_every_level_equals_moocore(alg_files):
    data = moocore.read_datasets(alg_files[0])
    expected = moocore.eaf(data[:, :2], data[:, 2])
    result = eaf(ek.read_fronts(alg_files[0]))
    for percentile in np.unique(expected[:, 2]):
        np.testing.assert_array_equal(result.surface(percentile), expected[expected[:, 2] == percentile, :2])


def test_alternating_rows_are_grouped_by_run():
    assert eaf(brute.fronts(a=CROSSING).iloc[[0, 2, 1, 3]]).surface(100).to_numpy().tolist() == [[2, 4], [4, 2]]


def test_an_empty_run_still_counts():
    result = eaf(brute.fronts(a=[*CROSSING, []]))
    assert result.n_runs == {"a": 3}
    assert result.probability((1e9, 1e9)) == 2 / 3
    assert result.surface(100).empty
    assert "1 of 3 runs without points" in result.caveats[0]


@pytest.mark.parametrize(
    ("values", "word"), [((np.nan, 2), "NaN"), ((np.nan, np.nan), "NaN"), ((1, np.inf), "infinite")]
)
def test_a_nan_objective_is_refused_by_row(values, word):
    table = brute.fronts(a=CROSSING).astype({"f1": float, "f2": float})
    table.loc[2, ["f1", "f2"]] = values
    with pytest.raises(ek.InputError, match=rf"Row 2 \(run 2 of 'a'\).*{word}"):
        eaf(table)


@pytest.mark.parametrize("maximize", ["f2", ["f2"], [False, True], {"f2": True}, None])
def test_a_negated_and_maximised_objective_mirrors_the_surface(maximize):
    table, _ = mirrored(brute.fronts(a=CROSSING), (False, True))
    result = eaf(table.assign(maximize_f2=True) if maximize is None else table, maximize=maximize)
    assert result.surface(100).to_numpy().tolist() == [[2, -4], [4, -2]]
    assert "f1 minimised, f2 maximised" in result.summary
    assert result.probability({"f2": -3, "f1": 2}) == 0.5


@pytest.mark.parametrize(("percentile", "level"), [(0, 1), (100 * (0.1 + 0.2), 3), (30.001, 4), (70, 7), (100, 10)])
def test_rounding_noise_adds_no_run(percentile, level):
    result = eaf(brute.fronts(a=[[(i, i)] for i in range(1, 11)]))
    assert result.surface(percentile).to_numpy().tolist() == [[level, level]]


def test_failed_runs_are_counted_among_the_caveats():
    table = brute.fronts(a=CROSSING).assign(status=["ok", "ok", "timeout", "timeout"])
    assert not any("failed" in caveat for caveat in eaf(table).caveats)
    assert "1 of 2 runs of a failed" in eaf(table.replace("timeout", "crash")).caveats[0]


TWO = brute.fronts(a=CROSSING, b=CROSSING)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: eaf(TWO.assign(instance=TWO["algorithm"])), "2 instances: 'a' and 'b'. Choose one with instance="),
        (lambda: eaf(TWO, instance="x"), "no instance 'x'"),
        (lambda: eaf(TWO).surface(50), "'a' and 'b'. Choose one with algorithm="),
        (lambda: eaf(TWO).surface(101, algorithm="a"), "from 0 to 100"),
        (lambda: eaf(TWO).probability((1,), algorithm="a"), "one number for each of 'f1' and 'f2'"),
        (lambda: eaf(TWO).difference("a", "a"), "two algorithms"),
        (lambda: eaf(TWO, objectives=["f1", "x"]), "no numeric column 'x'"),
        (lambda: eaf(TWO, maximize=["x"]), "maximize= names 'x'"),
        (lambda: eaf(TWO, maximize={"f1": "min"}), "Directions are True"),
        (lambda: eaf(TWO, maximize=1), "Directions are True"),
        (lambda: eaf(TWO, maximize=[True]), "one True or False for each"),
        (lambda: eaf(TWO.drop(columns="run")), "no column 'run'.*read_fronts"),
        (lambda: eaf(TWO.assign(run=None)), "Row 0 has no run"),
        (lambda: eaf("file.csv"), "Expected a DataFrame"),
    ],
)
def test_bad_calls_say_what_to_do(call, message):
    with pytest.raises(ek.InputError, match=message):
        call()


def test_summaries_state_the_numbers_of_their_tables():
    result = eaf(brute.fronts(a=CROSSING, b=[[(2, 2)], [(5, 5)], [(2, 2)], [(2, 2)]]))
    assert "by b in 3 of 4 runs (75%) and by a in 1 of 2 runs (50%)" in result.at((2, 3)).summary
    assert result.at((2, 3)).to_frame()["attaining runs"].tolist() == ["2", "1, 3–4"]
    assert "b attains some goals more often than a, by up to 75 percentage points" in result.difference().summary
    assert "elsewhere a leads, by up to 50" in result.difference().summary
    assert "is 4 for a and not reached for b" in result.slice("f1", 1).summary
    assert "equally often" in eaf(TWO).difference().summary


def test_the_docstring_example_holds():
    outcome = doctest.testmod(empirical)
    assert outcome.attempted and not outcome.failed
