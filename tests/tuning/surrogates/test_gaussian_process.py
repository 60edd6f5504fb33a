"""The Gaussian process, against a simulated truth."""

import numpy as np
import pytest
from scipy import optimize

from expkit.tuning.surrogates.gaussian_process import GaussianProcess

CATEGORICAL = np.array([False, False, False, True])


def sample(rng, size):
    points = rng.random((size, 4))
    points[:, 3] = points[:, 3].round()
    points[points[:, 3] == 0, 2] = np.nan
    return points, np.sin(6 * points[:, 0]) + points[:, 0] * points[:, 1] + np.nan_to_num(points[:, 2], nan=1.5)


def test_it_finds_the_function_and_the_noise():
    rng = np.random.default_rng(0)
    (points, values), (new, truth) = sample(rng, 150), sample(rng, 300)
    process = GaussianProcess(CATEGORICAL).fit(points, values + rng.normal(0, 0.1, 150), np.full(150, 4))
    mean, std = process.predict(new)
    assert np.sqrt(np.mean((mean - truth) ** 2)) < 0.07
    assert np.mean(np.abs(mean - truth) < 2 * std) > 0.85
    assert process.noise == pytest.approx(0.2, rel=0.4)
    draws = process.draw(new[:5], 4000, rng)
    assert draws.mean(axis=0) == pytest.approx(mean[:5], abs=0.01)
    assert draws.std(axis=0) == pytest.approx(std[:5], rel=0.1)


def test_without_noise_it_interpolates():
    points, values = sample(np.random.default_rng(1), 40)
    assert GaussianProcess(CATEGORICAL).fit(points, values, noisy=False).fitted() == pytest.approx(values, abs=0.01)


def test_the_gradient_is_that_of_the_likelihood(monkeypatch):
    minimize, errors = optimize.minimize, []

    def checked(loss, start, **options):
        errors.append(optimize.check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], start + 0.3, epsilon=1e-6))
        return minimize(loss, start, **options)

    monkeypatch.setattr(optimize, "minimize", checked)
    GaussianProcess(CATEGORICAL).fit(*sample(np.random.default_rng(2), 40), pure_error=(0.1, 10))
    assert errors[0] < 1e-3
