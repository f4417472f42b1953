"""From a score back to labels, exactly: the twin of ``src/rounding.rs``."""

import numpy as np

from ..._typing import Array, Floats
from ..sums import two_sum


def above(x: Floats) -> Array:
    """Return the next number above a finite `x`, faster than ``np.nextafter``."""
    bits = np.add(x, 0.0).view(np.int64)
    return np.asarray(bits + (1 | (bits >> 63))).view(np.float64)


def label(score: Array, y_hat: Array, sigma: Floats | None) -> Array:
    """Return the label for a score, with ordinary rounding."""
    return y_hat + (score if sigma is None else sigma * score)


def last_label(score: Array, y_hat: Array, sigma: Floats | None) -> Array:
    """Return the largest label whose score is at most `score`."""
    residual = score
    if sigma is not None:
        product = sigma * score
        residual = np.where(product / sigma <= score, product, -above(-product))
        larger = above(product)
        residual = np.where((larger / sigma <= score) & (score != 0), larger, residual)
    total, lost = two_sum(y_hat, residual)
    nearest = total + (lost + 0.5 * (above(residual) - residual))
    last = np.where(nearest - y_hat <= residual, nearest, -above(-nearest))
    plain = label(score, y_hat, sigma)
    return np.where(np.isfinite(plain) & ~np.isnan(last), last + 0.0, plain)


def first_label(score: Array, y_hat: Array, sigma: Floats | None) -> Array:
    """Return the smallest label whose score is at least `score`."""
    return 0.0 - last_label(-score, -y_hat, sigma)


def upper_label(score: Array, y_hat: Array, sigma: Floats | None) -> Array:
    """Return `label`, raised to take in every label whose score is at most `score`."""
    return np.maximum(label(score, y_hat, sigma), last_label(score, y_hat, sigma))


def lower_label(score: Array, y_hat: Array, sigma: Floats | None) -> Array:
    """Return `label`, lowered to take in every label whose score is at least `score`."""
    return 0.0 - upper_label(-score, -y_hat, sigma)
