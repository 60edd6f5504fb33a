"""The benchmark of levels: each of its cases runs, and comparisons hold theirs where that is hardest."""

import runpy

import numpy as np
import pytest

from tests.support import paths
from tests.support.uneven import CONDITIONS

FOLDER = paths.ROOT / "tests/benchmarks/levels"
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", sorted(FOLDER.glob("[!_]*.py")), ids=lambda path: path.stem)
def test_each_case_gives_a_verdict_under_some_condition(path):
    module = runpy.run_path(str(path))
    for name, case in (module.get("TESTS", {}) | module.get("INTERVALS", {})).items():
        found = {case(np.random.default_rng(0), condition) for condition in CONDITIONS}
        assert found - {None} and found <= {True, False, None}, name


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("a pair on 100 instances of unlike scale", "unequal runs"),
        ("a pair on 10 instances, where 80% fail", "unequal runs"),
        ("four algorithms, where 80% fail", "unequal runs"),
        ("four algorithms with holes", "failures"),
        ("a pair on one instance", "unequal spread"),
        ("a winner on some instance of five", "unequal spread"),
    ],
)
def test_comparisons_hold_their_level(name, condition):
    benchmark, case = (
        runpy.run_path(str(FOLDER / "__main__.py")),
        runpy.run_path(str(FOLDER / "compare.py"))["TESTS"][name],
    )
    assert not benchmark["is_off"](benchmark["share"](name, case, condition, 400), "TESTS", 400)
