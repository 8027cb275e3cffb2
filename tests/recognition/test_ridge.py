"""The probe's ridge regression, against scikit-learn's fitted anew for each group."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mutoscope.metrics.ridge import fit_ridge


@pytest.mark.parametrize("width", [5, 80])
def test_leaving_a_group_out_equals_fitting_without_it(width):
    random = np.random.default_rng(0)
    labels, groups, trains = np.arange(45) % 3, random.integers(9, size=45), np.arange(0, 45, 2)
    features = (random.normal(size=(45, width)) + labels[:, None] + 5).astype(np.float32)
    fit = fit_ridge(features, labels, groups, 0.5, trains)

    own = features[trains].astype(np.float64)
    inputs = np.column_stack([features - own.mean(0), np.full(45, own.var(0).sum() ** 0.5)])

    def predictions(rows):
        return Ridge(2, fit_intercept=False).fit(inputs[rows], np.eye(3)[labels[rows]]).predict(inputs)

    assert features @ fit.weights.T + fit.biases == pytest.approx(predictions(trains), abs=1e-4)
    for group in range(9):
        without = predictions(trains[groups[trains] != group])
        assert fit.held_out[groups == group] == pytest.approx(without[groups == group], abs=1e-4)
