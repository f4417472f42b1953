"""Logistic regression with a penalty for each term, and forward selection on top of it.

A search makes a hundred small warm-started fits, where a general solver's set-up would cost more
than the arithmetic.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logsumexp

from ._table import Floats, Indices, Mask

_MAX_NEWTON_STEPS = 30
_MAX_SELECTED = 30


def log_losses(logits: Floats, is_target: Mask) -> Floats:
    """Return each row's log-loss."""
    return np.asarray(
        np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - is_target * logits
    )


def prior_logit(is_target: Mask) -> float:
    """Return the log odds of the target that come from the sample sizes alone."""
    return float(np.log(is_target.sum() / (~is_target).sum()))


def clearly_better(losses: Floats, rival: Floats, standard_errors: float = 1.0) -> bool:
    """Tell whether held-out losses beat a rival's by more than their sampling error."""
    gain = rival - losses
    total = gain.sum()
    return bool(total > 1 and total > standard_errors * gain.std() * np.sqrt(len(gain)))


def fit_logistic(design: Floats, is_target: Mask, penalty: Floats, start: Floats) -> Floats:
    """Minimise the summed log-loss plus `penalty @ coef**2 / 2` by damped Newton steps."""

    def objective(coef: Floats) -> tuple[float, Floats]:
        logits = design @ coef
        return log_losses(logits, is_target).sum() + penalty @ coef**2 / 2, logits

    coef = start
    loss, logits = objective(coef)
    for _ in range(_MAX_NEWTON_STEPS):
        p = expit(logits)
        gradient = (p - is_target) @ design + penalty * coef
        step = np.linalg.solve(_hessian(design, p, penalty), gradient)
        if gradient @ step < 0.1:
            return np.asarray(coef - step)
        while (trial := objective(coef - step))[0] > loss:
            step /= 2
        coef, (loss, logits) = coef - step, trial
    return coef


def select_forward(
    design: Floats, is_target: Mask, penalty: Floats, cost: Floats
) -> tuple[Indices, Floats]:
    """Add columns while one's score statistic exceeds its `cost`; column 0 is the intercept.

    Return the chosen columns and their coefficients.
    """
    squares = design**2
    chosen, coef = np.array([0]), np.array([prior_logit(is_target)])
    while len(chosen) <= _MAX_SELECTED:
        active = design[:, chosen]
        p = expit(active @ coef)
        weight = p * (1 - p)
        cross = (active.T * weight) @ design
        explained = cross * np.linalg.solve(_hessian(active, p, penalty[chosen]), cross)
        variance = weight @ squares - explained.sum(axis=0) + penalty
        gain = ((is_target - p) @ design) ** 2 / np.maximum(variance, 1e-9) - cost
        gain[chosen] = -np.inf
        if gain.max() <= 0:
            break
        chosen = np.append(chosen, gain.argmax())
        coef = fit_logistic(design[:, chosen], is_target, penalty[chosen], np.append(coef, 0))
    return chosen, coef


def unshrink(design: Floats, is_target: Mask, fitted: Floats, raw: Floats) -> Floats:
    """Undo half of the shrinkage, on a log scale, that recalibration gave the last column.

    Log-loss shrinks a noisy model's signal along with its noise. In a weight, though, noise only
    costs effective sample size, while lost signal costs coverage. The coefficients move from
    `fitted` towards `raw`, and the intercept keeps the source's mean ratio.
    """
    slope = fitted[-1]
    if slope >= 1:
        return fitted
    coef = fitted + (raw - fitted) * (np.sqrt(slope) - slope) / (1 - slope)
    source = design[~is_target]
    coef[0] += logsumexp(source @ fitted) - logsumexp(source @ coef)
    return np.asarray(coef)


def _hessian(design: Floats, p: Floats, penalty: Floats) -> Floats:
    weighted = design * np.sqrt(p * (1 - p))[:, None]
    return np.asarray(weighted.T @ weighted + np.diag(penalty))
