"""Logistic regression with a penalty for each term, and ways to choose terms and penalties.

A search makes many small warm-started fits, where a general solver's set-up would cost more than
the arithmetic. Designs are (terms, rows), and term 0 is the intercept.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._typing import Array, Indices, Mask

_MAX_NEWTON_STEPS = 30
_MAX_SELECTED = 30
_RIDGE_PENALTIES = np.geomspace(1, 3000, 16)


class Logistic(NamedTuple):
    """The problem of telling weighted target rows from source rows."""

    is_target: Mask
    weights: Array

    def residuals(self, logits: Array) -> tuple[Array, Array]:
        """Return each row's weighted residual and variance: the loss's slope and curvature."""
        p = expit(logits)
        return self.weights * (self.is_target - p), self.weights * p * (1 - p)

    def fit(
        self, design: Array, penalty: Array, start: Array, offset: Array | float = 0.0
    ) -> Array:
        """Minimise the summed log-loss plus `penalty @ coef**2 / 2` by damped Newton steps."""

        def objective(coef: Array) -> tuple[float, Array]:
            logits = coef @ design + offset
            losses = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0)
            return self.weights @ (losses - self.is_target * logits) + penalty @ coef**2 / 2, logits

        coef = start
        loss, logits = objective(coef)
        for _ in range(_MAX_NEWTON_STEPS):
            residuals, variances = self.residuals(logits)
            gradient = design @ residuals - penalty * coef
            step = np.linalg.solve(hessian(design, variances, penalty), gradient)
            if gradient @ step < 0.1:
                return np.asarray(coef + step)
            while (trial := objective(coef + step))[0] > loss:
                step /= 2
            coef, (loss, logits) = coef + step, trial
        return coef

    def select(self, design: Array, penalty: Array, cost: Array) -> tuple[Indices, Array]:
        """Add terms while one's score statistic exceeds its `cost`; return them and their fit."""
        odds = self.weights @ self.is_target / (self.weights @ ~self.is_target)
        chosen, coef, squares = np.array([0]), np.log([odds]), design**2
        while len(chosen) <= _MAX_SELECTED:
            active = design[chosen].astype(float)
            residuals, variances = self.residuals(coef @ active)
            products = np.vstack([residuals, active * variances]).astype(design.dtype) @ design.T
            scores, cross = products[0], products[1:]
            explained = cross * np.linalg.solve(hessian(active, variances, penalty[chosen]), cross)
            variance = squares @ variances.astype(design.dtype) - explained.sum(axis=0)
            gain = scores**2 / (np.maximum(variance, 0) + penalty) / cost
            gain[chosen] = 0
            if gain.max() <= 1:
                break
            chosen = np.append(chosen, gain.argmax())
            coef = self.fit(design[chosen].astype(float), penalty[chosen], np.append(coef, 0))
        return chosen, coef

    def ridge(
        self, active: Array, logits: Array, terms: Array, effects: Array
    ) -> tuple[float, float]:
        """Return the likeliest ridge penalty for more `terms`, and the log evidence for them.

        It is the marginal likelihood of a normal prior, with the loss taken as quadratic. Each
        term's information is divided by its design effect.
        """
        residuals, variances = self.residuals(logits)
        k, terms = len(active), terms / np.sqrt(effects)[:, None]
        both = hessian(np.vstack([active, terms]), variances, np.full(k + len(terms), 1e-6))
        free = both[k:, k:] - both[k:, :k] @ np.linalg.solve(both[:k, :k], both[:k, k:])
        sizes, axes = np.linalg.eigh(free)
        spread = np.maximum(sizes, 0) + _RIDGE_PENALTIES[:, None]
        fit = ((terms @ residuals / np.sqrt(effects)) @ axes) ** 2 / spread
        evidence = (fit - np.log(spread / _RIDGE_PENALTIES[:, None])).sum(axis=1) / 2
        return float(_RIDGE_PENALTIES[evidence.argmax()]), float(evidence.max())


def hessian(design: Array, variances: Array, penalty: Array) -> Array:
    """Return the curvature of the penalised loss."""
    weighted = design * np.sqrt(variances)
    return np.asarray(weighted @ weighted.T + np.diag(penalty))


def z_score(products: Array, clusters: Indices) -> float:
    """Return how many standard errors a sum over rows is above zero."""
    sums = np.bincount(clusters, products)
    return float(sums.sum() / np.sqrt(sums @ sums + 1e-300))


def chance_limit(n_tests: int) -> float:
    """Return a squared z-score that the largest of so many seldom reaches by chance."""
    return float(2 * np.log(max(n_tests, 1)) + 6)
