import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from shiftcps import ClassSystem
from shiftcps.scores import CONFORMITY, aps, hinge, margin, raps


def exact_p(scores, weights, score, test_weight, tau):
    total = int(weights.sum()) + int(test_weight)
    if not weights.any():
        return Fraction(tau)
    tied = int(weights[scores == score].sum()) + int(test_weight)
    return (int(weights[scores > score].sum()) + Fraction(tau) * tied) / total


@given(
    seed=st.integers(0, 10**6),
    weighted=st.sampled_from(["no", "row", "class", "cell"]),
    binned=st.booleans(),
    conditional=st.booleans(),
    tau=st.sampled_from([0.0, 0.25, 1.0]),
    percent=st.sampled_from([0, 50, 75, 80, 90, 100]),
)
def test_p_values_and_sets_match_exact_arithmetic(
    backend, seed, weighted, binned, conditional, tau, percent
):
    rng = np.random.default_rng(seed)
    n, shape = rng.integers(1, 40), (3, 4)
    scores, classes, bins = rng.integers(0, 6, n), rng.integers(0, 3, n), rng.choice(["a", "b"], n)
    weights = np.append(1, rng.integers(0, 4, n - 1)) if weighted != "no" else np.ones(n, int)
    tests, test_bins = rng.integers(-1, 7, shape), np.array(["a", "b", "new"])
    size = {"no": (3, 1), "row": (3, 1), "class": (1, 4), "cell": shape}[weighted]
    ratios = rng.integers(1, 4 if weighted != "no" else 2, size)
    system = ClassSystem(
        scores,
        likelihood_ratios=None if weighted == "no" else weights,
        bins=bins if binned else None,
        classes=classes if conditional else None,
        backend=backend,
    )
    given_ratios = {"no": None, "row": ratios[:, 0]}.get(weighted, ratios)
    extras = {"likelihood_ratios": given_ratios, "bins": test_bins if binned else None}

    def expected(tau):
        p = np.empty(shape, object)
        for i, k in np.ndindex(shape):
            peers = ((bins == test_bins[i]) | (not binned)) & ((classes == k) | (not conditional))
            own = np.broadcast_to(ratios, shape)[i, k]
            p[i, k] = exact_p(scores[peers], weights[peers], tests[i, k], own, tau)
        return p

    for taus in (tau, np.full(3, tau), np.full(shape, tau)):
        found = system.p_values(tests, tau=taus, **extras)
        np.testing.assert_allclose(found, expected(tau).astype(float), atol=1e-14)
    miss = Fraction(100 - percent, 100)
    assert (system.sets(tests, percent / 100, warn=False, **extras) == (expected(1) > miss)).all()
    assert (
        system.sets(tests, percent / 100, tau=tau, warn=False, **extras) == (expected(tau) > miss)
    ).all()


def test_nineteen_scores_admit_labels_up_to_eighteen(backend):
    system = ClassSystem(range(1, 20), backend=backend)
    scores = [[1, 18, np.nextafter(18, 19), 19, 20]]
    for copy in (system, pickle.loads(pickle.dumps(system))):
        assert copy.sets(scores, 0.9, warn=False).tolist() == [[True, True, False, False, False]]


def test_a_class_without_rows_is_in_every_set(backend):
    system = ClassSystem(range(100), classes=[0, 2] * 50, backend=backend)
    assert system.sets([[1e9] * 4], 0.5, warn=False).tolist() == [[False, True, False, True]]


@pytest.mark.parametrize("classes", [None, [0, 1, 1]])
def test_no_rows(backend, classes):
    system = ClassSystem([1, 2, 3], classes=classes, backend=backend)
    assert system.p_values(np.empty((0, 2))).shape == system.sets(np.empty((0, 2))).shape == (0, 2)


def test_smoothed_p_values_are_uniform_only_with_weights():
    rng = np.random.default_rng(0)
    trials, n = 4000, 15
    # A bin for each trial gives every p-value a calibration set of its own.
    x, bins = rng.normal(size=trials * n), np.repeat(np.arange(trials), n)
    x_test, tau = rng.normal(1, size=trials), rng.random(trials)
    scores, tests = x.round(), x_test.round()[:, None]
    weighted = ClassSystem(scores, likelihood_ratios=np.exp(x), bins=bins).p_values(
        tests, tau=tau, likelihood_ratios=np.exp(x_test), bins=np.arange(trials)
    )
    plain = ClassSystem(scores, bins=bins).p_values(tests, tau=tau, bins=np.arange(trials))
    assert kstest(weighted[:, 0], "uniform").pvalue > 0.01
    assert kstest(plain[:, 0], "uniform").pvalue < 1e-10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda system: system.p_values([1, 2]), "shape \\(rows, classes\\)"),
        (lambda system: system.p_values([[1, np.nan]]), "scores.*\\(0, 1\\) is nan"),
        (lambda system: system.sets([[1, 2]], 95), "Did you mean 0.95"),
        (lambda system: system.sets([[1, 2]], bins=["a"]), "bins was not given"),
        (lambda system: system.sets([[1, 2]], likelihood_ratios=1), "ratios was not given"),
        (lambda system: system.p_values([[1, 2]], tau=[[1, 1, 1]]), "tau has shape"),
        (lambda _: ClassSystem([1, 2], classes=["a", "b"]), "integers from zero"),
        (lambda _: ClassSystem([]), "scores is empty"),
        (lambda _: hinge([[2.0, -1.0]]), "between 0 and 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(ClassSystem([1, 2, 3]))


@given(st.lists(st.lists(st.integers(0, 4), min_size=4, max_size=4), min_size=1, max_size=5))
def test_scores_match_their_definitions(counts):
    p = np.array(counts) / 16
    for i, k in np.ndindex(p.shape):
        ahead = p[i][p[i] > p[i, k]]
        assert hinge(p)[i, k] == 1 - p[i, k]
        assert margin(p)[i, k] == np.delete(p[i], k).max() - p[i, k]
        assert aps(p)[i, k] == ahead.sum()
        penalised = ahead.sum() + 0.5 * max(len(ahead) - 1, 0)
        assert raps(p, penalty=0.5, free_ranks=2)[i, k] == penalised
    for score in CONFORMITY.values():
        assert (score(np.column_stack([0 * p[:, 0], p]))[:, 1:] == score(p)).all()
        assert score(p[:0]).shape == (0, 4)
