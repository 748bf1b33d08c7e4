"""Fitting a node's confidence to how often such nodes are right."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rstray.analysis import metrics
from rstray.core.inventory import Calibration, Inventory
from rstray.inference.decoding import calibrate, log_odds

_PRIOR = 1.0  # pulls towards no change, which keeps a tiny dev set from giving extremes


def calibrated(inventory: Inventory, pairs: Iterable[metrics.Pair]) -> Inventory:
    """Platt scaling by Newton's method, on predictions that were made with this inventory."""
    confidences, right = np.array(metrics.confidence_outcomes(pairs), float).reshape(-1, 2).T
    inputs = np.stack([log_odds(confidences), np.ones_like(right)], 1)
    unchanged = np.array([1.0, 0.0])
    weights = np.zeros(2)
    for _ in range(30):
        chances = calibrate(confidences, *weights)
        gradient = inputs.T @ (chances - right) + _PRIOR * (weights - unchanged)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + _PRIOR * np.eye(2)
        weights -= np.linalg.solve(curvature, gradient)
    slope, intercept = weights.tolist()
    before = inventory.calibration
    both = slope * before.slope, slope * before.intercept + intercept
    return replace(inventory, calibration=Calibration._make(round(value, 4) for value in both))
