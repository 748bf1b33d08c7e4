"""Fitting a node's confidence to how often such nodes are right."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rstray.analysis import metrics
from rstray.core.inventory import Calibration, Inventory
from rstray.inference.decoding import log_odds
from rstray.training.logistic import fit_logistic

_PRIOR = 1.0  # pulls towards no change, which keeps a tiny dev set from giving extremes


def calibrated(inventory: Inventory, pairs: Iterable[metrics.Pair]) -> Inventory:
    """Platt scaling, on predictions that were made with this inventory."""
    confidences, right = np.array(metrics.confidence_outcomes(pairs), float).reshape(-1, 2).T
    inputs = np.stack([log_odds(confidences), np.ones_like(right)], 1)
    slope, intercept = fit_logistic(inputs, right, _PRIOR, np.array(Calibration())).tolist()
    before = inventory.calibration
    both = slope * before.slope, slope * before.intercept + intercept
    return replace(inventory, calibration=Calibration._make(round(value, 4) for value in both))
