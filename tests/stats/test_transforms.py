import numpy as np
import pytest
from pytest import approx
from scipy import stats

from expkit._stats.transforms import box_cox, from_power, to_power

VALUES = np.sort(np.random.default_rng(1).lognormal(3, size=20))
POWERS = [-1, -0.5, 0, 0.5, 1, 2]


@pytest.mark.parametrize("power", POWERS)
def test_a_power_keeps_the_order_and_can_be_undone(power):
    scaled = to_power(VALUES, power)
    assert (np.diff(scaled) > 0).all()
    assert from_power(scaled, power) == approx(VALUES)


def test_a_value_out_of_range_goes_back_to_its_end():
    assert from_power(np.array([-1.0]), 0.5) == 0
    assert from_power(np.array([1.0]), -1) == np.inf


@pytest.mark.parametrize("power", POWERS)
def test_box_cox_is_scipys_at_a_geometric_mean_of_one(power):
    assert box_cox(np.log(VALUES), power) == approx(stats.boxcox(VALUES / stats.gmean(VALUES), power))
