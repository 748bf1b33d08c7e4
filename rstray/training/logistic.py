"""Logistic regression, for the small fits that follow training."""

import numpy as np

from rstray.inference.backend import Array


def fit_logistic(inputs: Array, targets: Array, ridge: float, prior: Array | float = 0.0) -> Array:
    """By Newton's method. `ridge` pulls the weights towards `prior`."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(30):
        chances = 1 / (1 + np.exp(-np.clip(inputs @ weights, -30, 30)))
        gradient = inputs.T @ (chances - targets) + ridge * (weights - prior)
        curvature = (inputs.T * (chances * (1 - chances))) @ inputs + ridge * np.eye(len(weights))
        weights -= (step := np.linalg.solve(curvature, gradient))
        if np.abs(step).max() < 1e-7:
            break
    return weights
