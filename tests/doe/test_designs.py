"""Designs against published values, the reference catalogue and brute force."""

from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

import expkit as ek
from expkit import doe
from expkit.doe import Factor
from expkit.doe.designs import factorial
from tests.support import paths

CATALOGUE = pd.read_csv(paths.REFERENCE / "doe" / "min_aberration.csv")
LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
MIXED = {"ants": Factor(1, 10, integer=True), "rho": Factor(0.01, 1, log=True), "q": (-1, 3), "rule": ["x", "y", "z"]}


def lettered(size):
    return dict.fromkeys(LETTERS[:size] if size <= len(LETTERS) else (f"x{i}" for i in range(size)), (0, 1))


def pattern(design, last):
    return design.word_length_pattern.reindex(range(3, last + 1), fill_value=0).tolist()


def signs(row):
    return "".join("+" if value > 0 else "-" for value in row)


def free_interactions(design):
    chains = design.aliases()["aliased with"]
    return sum(":" in effect and partners == "nothing" for effect, partners in chains.items())


def brute_pattern(design):
    points = design.coded.to_numpy()
    subsets = (combinations(points.T, length) for length in range(1, points.shape[1] + 1))
    return [sum(np.prod(columns, axis=0).mean() ** 2 for columns in each) for each in subsets]


def test_a_full_factorial_changes_the_first_factor_fastest():
    design = doe.full_factorial({"a": (10, 20), "b": ["off", "on"]})
    assert design.coded.to_numpy().tolist() == [[-1, -1], [1, -1], [-1, 1], [1, 1]]
    assert design.to_frame().to_dict("list") == {"a": [10, 20, 10, 20], "b": ["off", "off", "on", "on"]}
    assert (design.resolution, design.generators, design.d_efficiency()) == (5, {}, pytest.approx(1))
    large = doe.full_factorial(lettered(10))
    assert (len(large), large.resolution) == (1024, 11)
    orders = Counter(name.count(":") + 1 for name in large.alias_matrix([], order=5))
    assert list(orders.values()) == [10, 45, 120, 210, 252]


def test_mixed_levels_hold_what_is_really_run():
    design = doe.full_factorial(MIXED, {"ants": 3, "rho": 3})
    table = design.to_frame()
    assert len(table.drop_duplicates()) == len(table) == 3 * 3 * 2 * 3
    assert (table["ants"].unique().tolist(), table["rho"].unique().tolist()) == ([1, 6, 10], [0.01, 0.1, 1])
    assert design.coded["ants"].unique() == pytest.approx([-1, 1 / 9, 1])


def test_seven_factors_in_eight_runs_and_their_fold_over():
    design = doe.fractional_factorial(lettered(7), generators={"D": "AB", "E": "AC", "F": "BC", "G": "ABC"})
    points = design.coded.to_numpy()
    assert (signs(points[0]), signs(points[7])) == ("---+++-", "+++++++")
    assert (points.T @ points == 8 * np.eye(7)).all()
    assert (pattern(design, 7), design.resolution) == ([7, 7, 0, 0, 1], 3)
    folded = design.fold_over()
    assert (pattern(folded, 7), folded.resolution) == ([0, 7, 0, 0, 0], 4)
    assert signs(folded.coded.iloc[15]) == "-------"
    chains = design.fold_over("A").aliases()["aliased with"]
    assert set(chains.index[chains == "nothing"]) == {"A", *(f"A:{other}" for other in "BCDEFG")}
    assert "free no effect" in folded.fold_over().caveats[0]


def test_the_two_fractions_of_nine_factors():
    small = doe.fractional_factorial(lettered(9), generators={"F": "ABCD", "G": "ABCE", "H": "ABDE", "J": "ACDE"})
    assert pattern(small, 8) == pattern(doe.fractional_factorial(lettered(9), 32), 8) == [0, 6, 8, 0, 0, 1]
    chains = small.aliases(3)["aliased with"]
    assert chains["B"] == "C:H:J + D:G:J + E:F:J"
    assert [name for name in LETTERS[:9] if chains[name] == "nothing"] == ["A"]
    assert free_interactions(small) == 8
    large = doe.fractional_factorial(lettered(9), generators={"G": "ABCD", "H": "ACEF", "J": "CDEF"})
    assert pattern(large, 6) == pattern(doe.fractional_factorial(lettered(9), 64), 6) == [0, 1, 4, 2]
    assert (large.aliases().loc["A:D", "aliased with"], free_interactions(large)) == ("H:J", 30)


def test_every_catalogued_fraction_has_the_reference_pattern():
    assert len(CATALOGUE) == 67
    for row in CATALOGUE.itertuples():
        design = doe.fractional_factorial(lettered(row.factors), runs=row.runs)
        assert (len(design), design.resolution) == (row.runs, row.resolution)
        assert pattern(design, 7) == [row.A3, row.A4, row.A5, row.A6, row.A7]
        assert not any("not proven" in caveat for caveat in design.caveats)


@pytest.mark.parametrize(("runs", "size"), [(32, 21), (32, 26), (64, 14)])
def test_without_the_catalogue_the_same_patterns_are_found(runs, size, monkeypatch):
    expected = pattern(doe.fractional_factorial(lettered(size), runs), 7)
    monkeypatch.setattr(factorial, "_catalogue", dict)
    monkeypatch.setattr("expkit.doe.designs.factorial.best_columns", factorial.best_columns.__wrapped__)
    design = doe.fractional_factorial(lettered(size), runs)
    assert pattern(design, 7) == expected
    assert "not proven" in design.caveats[0]


@pytest.mark.parametrize(
    ("resolution", "sizes"),
    [
        (3, {7: 8, 8: 16, 63: 64, 127: 128}),
        (4, {4: 8, 5: 16, 16: 32, 17: 64, 64: 128}),
        (5, {3: 8, 5: 16, 6: 32, 8: 64, 11: 128, 17: 256}),
        (12, {12: 2048}),
    ],
)
def test_the_fewest_runs_for_a_resolution(resolution, sizes):
    for size, runs in sizes.items():
        design = doe.fractional_factorial(lettered(size), resolution=resolution)
        assert design.coded.shape == (runs, size)
        assert design.resolution >= resolution


def test_negative_aliases_keep_their_sign():
    design = doe.fractional_factorial(lettered(3), generators={"C": "-A:B"})
    assert design.aliases()["aliased with"].to_dict() == {"A": "- B:C", "B": "- A:C", "C": "- A:B"}
    assert design.generators == {"C": "-A:B"}
    assert design.fold_over().generators == {}


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from([3, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15]), st.booleans(), max_size=4))
def test_structure_is_that_of_the_matrix(added):
    generators = {
        LETTERS[4 + i]: "-" * negative + ":".join(LETTERS[bit] for bit in range(4) if mask >> bit & 1)
        for i, (mask, negative) in enumerate(added.items())
    }
    design = doe.fractional_factorial(lettered(4 + len(added)), generators=generators)
    assert design.generators == generators
    assert design.word_length_pattern.tolist() == brute_pattern(design)
    column = {term: design.coded[term.split(":")].prod(axis=1) for term in design.alias_matrix([], order=2)}
    for effect, text in design.aliases()["aliased with"].items():
        expected = [
            f"{'+' if values @ column[effect] > 0 else '-'} {term}"
            for term, values in column.items()
            if term != effect and values @ column[effect]
        ]
        assert text == (" ".join(expected).removeprefix("+ ") or "nothing")


def test_centre_points_leave_the_structure_alone():
    factors = {"a": Factor(1, 4, integer=True), "b": (0, 1), "c": (0, 1), "d": ["u", "v"]}
    design = doe.fractional_factorial(factors, 8, centre_points=2)
    assert (len(design), design.centre_points, design.resolution) == (12, 4, 4)
    assert design.to_frame().tail(4).to_numpy().tolist() == [[3, 0.5, 0.5, level] for level in "uuvv"]
    assert (len(design.fold_over("a")), design.fold_over("a").resolution) == (20, 5)


def test_plackett_burman_is_orthogonal_and_partly_aliased():
    for size in (1, 4, 19, 27, 51, 111):
        points = doe.plackett_burman(lettered(size)).coded.to_numpy()
        assert len(points) == 4 * (size // 4 + 1)
        assert (points.T @ points == len(points) * np.eye(size)).all() and not points.sum(axis=0).any()
    design = doe.plackett_burman(lettered(11))
    assert (design.resolution, design.generators) == (3, {})
    assert design.word_length_pattern.tolist() == pytest.approx(brute_pattern(design))
    for effect, row in design.alias_matrix().iloc[1:].iterrows():
        assert row.abs().tolist() == pytest.approx([0 if effect in term else 1 / 3 for term in row.index])
    assert design.aliases().loc["A", "aliased with"].count("0.33 ") == comb(10, 2)


def test_power_and_replicates_of_a_cube():
    design = doe.full_factorial(lettered(3))
    powers = [design.power(1, replicates=replicates, model="linear").power for replicates in range(1, 7)]
    assert powers == pytest.approx([0.1952, 0.4522, 0.6446, 0.7794, 0.8680, 0.9233], abs=5e-5)
    needed = design.power(1, replicates=None, model="linear")
    assert (needed.replicates, needed.replicates_needed, needed.runs) == (5, 5, 40)
    assert needed.curve()["main effects"].tolist() == pytest.approx(powers)
    assert "87%" in needed.summary
    assert design.power(1e6).power == pytest.approx(1)
    assert design.power(1e-6).replicates_needed is None


def test_the_power_for_a_category_is_that_of_one_way_anova():
    rng = np.random.default_rng(1)
    groups = rng.normal([[[-0.75]], [[0]], [[0.75]]], size=(3, 6, 20_000))
    simulated = (stats.f_oneway(*groups).pvalue < 0.1).mean()
    power = doe.full_factorial({"rule": ["x", "y", "z"]}).power(1.5, replicates=6, alpha=0.1)
    assert power.power == pytest.approx(simulated, abs=0.01)


def test_the_sizes_of_central_composites():
    cubes = ("full", 256, 128, "minimum")
    assert [len(doe.central_composite(lettered(9), cube=cube, centre_points=1)) for cube in cubes] == [
        531,
        275,
        147,
        65,
    ]
    with_category = doe.central_composite(MIXED, centre_points=2)
    assert with_category.to_frame()["rule"].value_counts().tolist() == [8 + 6 + 2] * 3


def test_the_kinds_of_central_composite():
    def levels(*kind, **options):
        return np.unique(doe.central_composite(lettered(3), *kind, centre_points=1, **options).coded.abs())

    assert levels().tolist() == [0, 1]
    assert levels("circumscribed") == pytest.approx([0, 1, 1.6818], abs=1e-4)
    assert levels("inscribed") == pytest.approx([0, 1 / 1.6818, 1], abs=1e-4)
    assert levels("circumscribed", axial="orthogonal")[-1] == pytest.approx(1.2154, abs=1e-4)
    design = doe.central_composite(lettered(3), "circumscribed", axial="orthogonal")
    assert (design.coded**2).corr().to_numpy() == pytest.approx(np.eye(3))
    assert "leaves the ranges, with A from -0.17" in design.caveats[0]


def test_box_behnken_has_no_corners():
    designs = [doe.box_behnken(lettered(size)) for size in range(3, 8)]
    assert [len(design) - design.centre_points for design in designs] == [12, 24, 40, 48, 56]
    assert len(designs[1]) == 27
    assert all((design.coded == 0).any(axis=1).all() for design in designs)


def test_minimum_runs_at_resolution_v():
    designs = {size: doe.minimum_resolution_v(lettered(size)) for size in (2, 3, 4, 5, 6, 7, 9, 12)}
    assert all((len(each), each.resolution) == (1 + size + comb(size, 2), 5) for size, each in designs.items())
    efficiencies = [designs[size].d_efficiency() for size in (5, 6, 7, 9, 12)]
    assert efficiencies == pytest.approx([1, 0.926, 0.793, 0.551, 0.328], abs=5e-4)


def test_d_optimal_reaches_known_designs():
    for size, runs, known in ((7, 29, 0.840), (9, 46, 0.761), (12, 79, 0.721)):
        assert doe.d_optimal(lettered(size), runs, model="interactions", starts=5, rng=1).d_efficiency() > known - 0.03
    assert (10 * doe.d_optimal(lettered(3), 10, rng=1).d_efficiency()) ** 10 == pytest.approx(1327104)
    assert doe.d_optimal(lettered(5), 8, model="linear", rng=1).d_efficiency() == pytest.approx(1)


def test_d_optimal_takes_categories_and_any_terms():
    model = ["ants", "ants^2", "rule", "rule:q", "rho"]
    design = doe.d_optimal(MIXED, 12, model=model, rng=1)
    assert design.to_frame()["rule"].value_counts().tolist() == [4, 4, 4]
    assert sorted(design.to_frame()["ants"].unique()) == [1, 6, 10]
    assert design.power(2).to_frame()["df"].tolist() == [1, 1, 2, 2, 1]
    assert design.coded.equals(doe.d_optimal(MIXED, 12, model=model, rng=1).coded)


def test_a_hypercube_is_latin_and_spread():
    tables = [doe.latin_hypercube(lettered(4), 20, rng=seed).to_frame() for seed in range(3)]
    assert all((np.sort((table * 20).astype(int), axis=0) == np.arange(20)[:, None]).all() for table in tables)
    # The best library in the comparison reaches 0.412.
    assert min(pdist(table).min() for table in tables) > 0.47
    mixed = doe.latin_hypercube(MIXED, 30, rng=1).to_frame()
    assert mixed["ants"].value_counts().to_dict() == dict.fromkeys(range(1, 11), 3)
    assert mixed["rule"].value_counts().tolist() == [10] * 3
    assert (mixed["rho"] < 0.1).sum() == 15


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: doe.fractional_factorial(lettered(4), 8).require_estimable("interactions"), "B:C is aliased with A:D"),
        (lambda: doe.full_factorial(lettered(2)).power(1, model="quadratic"), r"A\^2 is aliased with \(intercept\)"),
        (lambda: doe.central_composite(lettered(6), cube=16), "cannot estimate"),
        (lambda: doe.fractional_factorial(lettered(7), 8).power(1), "2 or more replicates"),
        (lambda: doe.fractional_factorial(lettered(7), 12), "power of two from 8 to 128"),
        (lambda: doe.fractional_factorial(lettered(7), 16, resolution=5), "resolution IV, not 5"),
        (lambda: doe.fractional_factorial(lettered(4), generators={"C": "AB", "D": "-BA"}), "aliased with 'C'"),
        (lambda: doe.fractional_factorial(lettered(60), resolution=5), "up to 1,024 runs"),
        (lambda: doe.fractional_factorial(MIXED), "'rule' has more"),
        (lambda: doe.full_factorial(lettered(40)), "limit"),
        (lambda: doe.full_factorial({"a": Factor(1, 3, integer=True)}, 4), "same integer"),
        (lambda: doe.full_factorial({"a": ["x", "y"]}, centre_points=1), "no centre"),
        (lambda: doe.plackett_burman(lettered(112)), "limit"),
        (lambda: doe.box_behnken(lettered(3), centre_points=0), "1 or more"),
        (lambda: doe.box_behnken(lettered(3)).fold_over(), "two levels"),
        (lambda: doe.d_optimal(lettered(3), 9), "at least 10 runs"),
        (lambda: doe.d_optimal(lettered(30)), "takes 2 to 200"),
        (lambda: doe.latin_hypercube(lettered(2), 10**9), "limit"),
    ],
)
def test_what_cannot_be_done_is_refused(make, message):
    with pytest.raises(ek.InputError, match=message):
        make()
