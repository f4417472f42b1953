"""The definitions, in exact fractions and short enough to check by eye."""

from fractions import Fraction
from itertools import pairwise
from math import inf


def cdf(scores, weights, test_weight, score, tau):
    weights, test_weight, tau = [Fraction(w) for w in weights], Fraction(test_weight), Fraction(tau)
    below = sum(w for s, w in zip(scores, weights, strict=True) if s < score)
    tied = sum(w for s, w in zip(scores, weights, strict=True) if s == score)
    total = sum(weights) + test_weight
    return (below + tau * (tied + test_weight)) / total if sum(weights) else tau


def _steps(scores, weights):
    """Each candidate bound, with the weight at or below it."""
    pairs = list(zip(scores, map(Fraction, weights), strict=True))
    candidates = [-inf, *sorted({s for s, w in pairs if w})]
    return [(at, sum(w for s, w in pairs if s <= at)) for at in candidates]


def quantile(scores, weights, test_weight, level, side):
    steps, level = _steps(scores, weights), Fraction(level)
    test_weight = Fraction(test_weight) if steps[-1][1] else 1
    total = steps[-1][1] + test_weight
    if side == "lower":
        return next((at for at, held in steps if held + test_weight > level * total), inf)
    if side == "upper":
        return next((at for at, held in steps if held >= level * total), inf)
    return next((at for at, held in steps[1:] if held >= level * steps[-1][1]), float("nan"))


def crps(scores, weights, score):
    total = sum(map(Fraction, weights))
    area = Fraction(0)
    for low, high in pairwise(sorted({*scores, score})):
        held = sum(Fraction(w) for s, w in zip(scores, weights, strict=True) if s <= low)
        area += (held / total - (score <= low)) ** 2 * (Fraction(high) - Fraction(low))
    return area
