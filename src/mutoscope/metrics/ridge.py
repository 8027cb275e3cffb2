"""Ridge regression onto one-hot labels, whose predictions for a group that is left out have a closed form."""

import numpy as np

from mutoscope.metrics.svm import LinearFit


def fit_ridge(
    features: np.ndarray, labels: np.ndarray, groups: np.ndarray, penalty: float, trains: np.ndarray
) -> LinearFit:
    """Fit the rows `trains` of features `(N, D)`, with an output a class. The weights' squares cost 1 / `penalty`."""
    mean = features[trains].mean(0, np.float64)
    # The bias is the weight of a constant, which is as large as the features' spread, and so costs next to nothing.
    constant = np.sqrt(features[trains].var(0, dtype=np.float64).sum()) + 1e-6

    def centred(rows: np.ndarray) -> np.ndarray:
        return np.pad(rows - mean, [(0, 0), (0, 1)], constant_values=constant)

    # Along the principal axes, the normal equations are diagonal. There are no more axes than rows or features.
    learned = centred(features[trains])
    is_wide = learned.shape[1] > len(learned)
    energies, axes = np.linalg.eigh(learned @ learned.T if is_wide else learned.T @ learned)
    energies, axes = energies[kept := energies > 1e-10 * energies.max()], axes[:, kept]
    if is_wide:
        axes = learned.T @ (axes / np.sqrt(energies))
    rows = np.concatenate([centred(piece) @ axes for piece in np.array_split(features, features.size // 2**24 + 1)])
    targets, inverse = np.eye(labels.max() + 1)[labels], 1 / (energies + 1 / penalty)
    weights = inverse[:, None] * (rows[trains].T @ targets[trains])

    held_out, is_learned = rows @ weights, np.isin(np.arange(len(rows)), trains)
    order = np.argsort(groups, kind="stable")
    for members in np.split(order, np.unique(groups[order], return_index=True)[1][1:]):
        own = members[is_learned[members]]
        influence = rows[members] * inverse @ rows[own].T
        errors = np.linalg.solve(np.eye(len(own)) - influence[is_learned[members]], targets[own] - held_out[own])
        held_out[members] -= influence @ errors
    weights = (axes @ weights).T
    return LinearFit(weights[:, :-1], weights[:, -1] * constant - weights[:, :-1] @ mean, held_out)
