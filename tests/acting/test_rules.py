"""Each rule against its definition, and against the standard rule at equal weights."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats

from shiftcps.acting import flagging, selection, thinning

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def benjamini_hochberg(p_values, fdr):
    ranked = enumerate(sorted(p_values), 1)
    return max((k for k, p in ranked if p * len(p_values) <= fdr * k), default=0)


def select_by_definition(scores, null, w, t, v, fdr, uniform):
    below, total = [int(w[null & (scores <= each)].sum()) for each in t], int(w.sum())
    counts = {}
    for j, own in enumerate(v.tolist()):
        p = [Fraction(a + own * int(t[j] <= s), total + own) for a, s in zip(below, t, strict=True)]
        count = benjamini_hochberg([*p[:j], 0, *p[j + 1 :]], fdr)
        if p[j] <= fdr * count / len(t):
            counts[j] = uniform * count
    kept = max(r for r in range(len(t) + 1) if sum(c <= r for c in counts.values()) >= r)
    return [counts.get(j, np.inf) <= kept for j in range(len(t))]


@given(seeds, st.sampled_from(["1/10", "1/4", "1/2", "9/10"]))
def test_selection_is_its_definition(rng, fdr):
    n, m = rng.integers(1, 30), rng.integers(1, 12)
    scores, t = rng.integers(0, 8, n) * 1.0, rng.integers(-2, 6, m) * 1.0
    null, w, v = rng.random(n) < 0.5, rng.integers(0, 5, n), rng.integers(0, 7, m)
    w[0], fdr, uniform = 1, Fraction(fdr), rng.random()
    found = selection.select(scores, null, w * 0.1, t, v * 0.1, float(fdr), uniform)
    assert found.selected.tolist() == select_by_definition(scores, null, w, t, v, fdr, uniform)


@pytest.mark.parametrize("misleading", [False, True])
def test_selection_at_equal_weights_is_benjamini_hochberg(misleading):
    rng = np.random.default_rng(0)
    scores, t = rng.normal(size=20_000).round(2), rng.normal(size=3000).round(2)
    null = scores + rng.normal(size=len(scores)) > -0.5
    if misleading:  # the evenly spaced rows that locate the cut are unlike the rest
        scores[::5], null[::5] = np.linspace(-1.5, -1.4, 4000), True
    p = (np.sort(scores[null]).searchsorted(t, "right") + 1) / (len(scores) + 1)
    expected = stats.false_discovery_control(p) <= 0.3
    found = selection.select(scores, null, np.ones(len(scores)), t, np.ones(len(t)), 0.3, 0.99)
    assert expected.sum() > 50
    assert_array_equal(found.selected, expected)


@given(seeds, st.booleans())
def test_the_miss_rate_is_conformal_risk_control(rng, equal):
    n, alpha = rng.integers(1, 25), Fraction(int(rng.integers(1, 10)), 10)
    p, truth = rng.integers(0, 10, (n, 3)) / 10, rng.random((n, 3)) < 0.5
    w, v = (np.ones(k, int) if equal else rng.integers(1, 5, k) for k in (n, 3))
    rows = np.flatnonzero(truth.any(axis=1))

    def risk(t, own):
        lost = sum(
            Fraction(int(w[i] * (p[i, truth[i]] < t).sum()), int(truth[i].sum())) for i in rows
        )
        return Fraction(lost + own, int(w[rows].sum()) + own)

    expected = [
        max((t for t in set(p[truth]) if risk(t, own) <= alpha), default=-np.inf)
        for own in v.tolist()
    ]
    found = flagging.miss_rate_thresholds(p, truth, w * 1.0, v * 1.0, float(alpha))
    assert found.tolist() == expected


@given(seeds, st.sampled_from([0.05, 0.1, 0.5]), st.sampled_from([0.01, 0.1, 0.35]))
def test_equal_weights_give_the_beta_rule(rng, miss, delta):
    n = int(rng.integers(1, 300))
    scores, ranks = rng.permutation(n) + 1.0, np.arange(1, n + 1)
    enough = ranks[stats.beta.cdf(1 - miss, ranks, n + 1 - ranks) <= delta]
    one, two = (
        thinning.tolerance(scores, np.full(n, 0.3), miss, delta, t, None, rng) for t in (1, 2)
    )
    assert one == pytest.approx((-np.inf, enough[0] if len(enough) else np.inf, 0.3))
    assert min(two.high, n + 1) - max(two.low, 0) == min(one.high, n + 1)


@pytest.mark.parametrize(("rows", "expected"), [(10, np.inf), (11, 0.5)])
def test_eleven_right_flags_show_a_precision_of_four_fifths(rows, expected):
    p, ones, rng = np.linspace(0.5, 1, rows), np.ones(rows), np.random.default_rng(0)
    assert flagging.precision_thresholds(p, p > 0, ones, ones[:1], 0.8, 0.1, None, rng) == expected


def test_an_early_error_does_not_end_the_search_for_a_threshold():
    p, ones, rng = np.linspace(1, 0, 1000), np.ones(1000), np.random.default_rng(0)
    truth = (p > 0.5) & (p < 0.995)
    found = flagging.precision_thresholds(p, truth, ones, ones[:1], 0.8, 0.1, None, rng)
    assert 0.81 < truth[p >= found].mean() < 0.83


def test_the_default_bound_leaves_room_unless_rows_are_short():
    ratios = np.random.default_rng(0).lognormal(size=5000)
    assert ratios.max() < thinning.default_bound(ratios, 10) <= 2 * ratios.max()
    bound = thinning.default_bound(ratios, 400)
    assert ratios[ratios <= bound].sum() / bound == pytest.approx(400 + 3 * 20)
    assert thinning.default_bound(ratios.clip(max=3), 10) == 3
    assert thinning.default_bound(np.linspace(0.9, 1, 50), 400) == 1  # trimming would gain nothing
