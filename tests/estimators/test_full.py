import pickle
import tracemalloc

import numpy as np
import online_cp
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import KernelRidgePredictionMachine as KernelMachine
from shiftcps import LeastSquaresPredictionMachine as LinearMachine

RNG = np.random.default_rng(0)
X, X_TEST = RNG.normal(size=(40, 3)), 1.5 * RNG.normal(size=(5, 3))
Y = 7 + np.sin(X[:, 0]) + X[:, 1] + RNG.normal(size=40)
both_machines = pytest.mark.parametrize("machine", [LinearMachine, KernelMachine])


def tilt(X):
    return np.exp(np.asarray(X)[:, 0])


@parametrize_with_checks([LinearMachine(), KernelMachine()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def refitted_atoms(gram, y, alpha, intercept):
    """Refit on all n + 1 rows with two trial labels, and see where the scores' lines cross."""
    size = len(gram)
    system = gram + alpha * np.eye(size)
    if intercept:
        system = np.block([[system, np.ones((size, 1))], [np.ones(size), 0]])
        gram = np.column_stack([gram, np.ones(size)])
    hat = gram @ np.linalg.solve(system, np.eye(len(system), size))
    at_0, at_1 = (
        (np.append(y, label) - hat @ np.append(y, label)) / np.sqrt(1 - hat.diagonal())
        for label in (0, 1)
    )
    gap_0, gap_1 = at_0[:-1] - at_0[-1], at_1[:-1] - at_1[-1]
    return gap_0 / (gap_0 - gap_1)


@pytest.mark.usefixtures("default_backend")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("width", "kernel"),
    [
        (3, None),
        (60, None),
        (70, "rbf"),
        *((3, kernel) for kernel in ("rbf", "laplacian", "poly", "cosine", Matern(), np.dot)),
    ],
)
def test_atoms_match_refits(width, kernel, intercept):
    rows = np.random.default_rng(1).normal(0.5, size=(43, width))
    options = {"fit_intercept": intercept, "ratio": tilt}
    model = (
        KernelMachine(0.3, kernel=kernel, **options) if kernel else LinearMachine(0.3, **options)
    )
    values, masses = model.fit(rows[:40], Y).predict_distribution(rows[40:]).atoms()
    for row in range(3):
        bag = rows[[*range(40), 40 + row]]
        atoms = refitted_atoms(pairwise_kernels(bag, metric=kernel or "linear"), Y, 0.3, intercept)
        np.testing.assert_allclose(values[row], np.sort(atoms), rtol=0, atol=1e-9)
        np.testing.assert_allclose(masses[row], tilt(bag)[np.argsort(atoms)] / tilt(bag).sum())


@both_machines
def test_unweighted_matches_online_cp(machine, default_backend):
    if machine is LinearMachine:
        peer = online_cp.RidgePredictionMachine(a=0.5)
    else:
        peer = online_cp.KernelRidgePredictionMachine(online_cp.GaussianKernel(1.5**0.5), a=0.5)
    peer.learn_initial_training_set(X, Y)
    dist = machine(0.5, fit_intercept=False).fit(X, Y).predict_distribution(X_TEST)
    theirs = [peer.predict_cpd(x) for x in X_TEST]
    np.testing.assert_allclose(dist.atoms()[0], [cpd.C[1:-1] for cpd in theirs], rtol=0, atol=1e-9)
    np.testing.assert_allclose(dist.cdf(3.0, 0.3), [cpd(3.0, 0.3) for cpd in theirs], atol=1e-12)


@pytest.mark.parametrize("width", [3, 60])
@pytest.mark.parametrize("intercept", [True, False])
def test_point_predictions_are_scikit_learn_s(width, intercept):
    rows = np.random.default_rng(1).normal(2, size=(40, width))
    ours, ridge = (
        kind(0.3, fit_intercept=intercept).fit(rows, Y) for kind in (LinearMachine, Ridge)
    )
    np.testing.assert_allclose(ours.coef_, ridge.coef_)
    np.testing.assert_allclose(ours.intercept_, ridge.intercept_)
    np.testing.assert_allclose(ours.predict(rows + 1), ridge.predict(rows + 1))
    np.testing.assert_allclose(
        KernelMachine(fit_intercept=False).fit(rows, Y).predict(rows + 1),
        KernelRidge(kernel="rbf").fit(rows, Y).predict(rows + 1),
    )


@both_machines
def test_p_values_are_uniform_under_shift_only_with_weights(machine):
    rng, weighted, unweighted = np.random.default_rng(0), [], []
    for _ in range(1000):
        rows = rng.normal(size=(31, 2))
        rows[30, 0] += 1
        y = 50 + rows[:, 0] ** 2 + np.exp(rows[:, 0]) * rng.normal(size=31)
        for ratio, found in ((tilt, weighted), (None, unweighted)):
            dist = machine(ratio=ratio).fit(rows[:30], y[:30]).predict_distribution(rows[30:])
            found.append(dist.p_value(y[30], random_state=rng)[0])
    assert stats.kstest(weighted, "uniform").pvalue > 0.01
    assert stats.kstest(unweighted, "uniform").pvalue < 1e-6


@both_machines
def test_a_repeated_row_ties_exactly(machine, default_backend):
    rng = np.random.default_rng(0)
    rows, y = rng.integers(2, size=(300, 2)) / 3, 0.1 + rng.integers(3, size=300) / 10
    dist = machine(0.01).fit(rows, y).predict_distribution(rows)
    twins = ((rows[:, None] == rows).all(axis=2) & (y[:, None] == y)).sum(axis=1)
    np.testing.assert_allclose(dist.cdf(y, 1) - dist.cdf(y, 0), (twins + 1) / 301)
    assert machine().fit(X, np.full(40, 0.1)).predict_interval(X_TEST).tolist() == [[0.1, 0.1]] * 5


@both_machines
def test_offsets_change_nothing(machine):
    moved = machine().fit(X + 1e6, Y + 1e6).predict_interval(X_TEST + 1e6)
    np.testing.assert_allclose(moved - 1e6, machine().fit(X, Y).predict_interval(X_TEST), atol=1e-8)


def test_a_far_outlier_keeps_its_atom():
    def atoms(distance):
        rows = X.copy()
        rows[0, 0] = distance
        return LinearMachine().fit(rows, Y).predict_distribution(X_TEST).atoms()[0]

    np.testing.assert_allclose(atoms(1e9), atoms(1e7), atol=1e-4)


def test_columns_of_unlike_scale_lose_nothing():
    scales = [1e18, 1, 1e-18]
    np.testing.assert_allclose(
        LinearMachine(0).fit(X * scales, Y).predict_interval(X_TEST * scales),
        LinearMachine(0).fit(X, Y).predict_interval(X_TEST),
    )


@both_machines
@pytest.mark.parametrize("width", [3, 70])
@pytest.mark.parametrize("form", [pd.DataFrame, sparse.coo_array, np.asfortranarray, list])
def test_any_container(machine, form, width):
    rows = np.random.default_rng(1).normal(size=(40, width))
    expected = machine().fit(rows, Y).predict_interval(rows[:5] / 2)
    for training, test in ((form, form), (form, np.array), (np.array, form)):
        found = machine().fit(training(rows), pd.Series(Y)).predict_interval(test(rows[:5] / 2))
        np.testing.assert_allclose(found, expected)


@both_machines
def test_the_three_ways_to_give_a_shift(machine):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(500, 1)), rng.normal(0.7, size=(500, 1))
    y = np.exp(source[:, 0]) * rng.normal(size=500)
    learnt = machine(random_state=0).fit(source, y, X_target=target)
    ratio = learnt.ratio_
    by_row = machine().fit(source, y, likelihood_ratios=ratio(source))
    expected = learnt.predict_interval(target, 0.8)
    np.testing.assert_allclose(
        machine(ratio=ratio).fit(source, y).predict_interval(target, 0.8), expected
    )
    np.testing.assert_allclose(
        by_row.predict_interval(target, 0.8, likelihood_ratios=ratio(target)), expected
    )
    assert (
        np.diff(expected).mean()
        > 1.5 * np.diff(machine().fit(source, y).predict_interval(target, 0.8)).mean()
    )
    assert learnt.diagnose(target).effective_sample_size < 400


@both_machines
def test_a_large_batch_is_chunked_and_keeps_its_own_rows(machine):
    rng = np.random.default_rng(0)
    model = machine().fit(rng.normal(size=(400, 3)), rng.normal(size=400))
    rows = rng.normal(size=(40_000, 3))
    expected = model.predict_interval(rows[[0, 20_000, -1]])
    tracemalloc.start()
    dist = model.predict_distribution(rows)
    rows[:] = 0
    found = dist.interval()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 400 * 8 * 0.6
    np.testing.assert_allclose(found[[0, 20_000, -1]], expected, atol=1e-12)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(dist))[-1].interval(), expected[-1:])


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (LinearMachine(-1), X, "alpha must be finite and not negative"),
        (KernelMachine(0), X, "alpha must be finite and above zero"),
        (LinearMachine(0), np.column_stack([X, np.arange(40) == 7]), "row 7 .* leverage is one"),
        (LinearMachine(0), np.column_stack([X, X.sum(axis=1)]), "linearly dependent"),
        (LinearMachine(0), np.column_stack([X, np.full(40, 0.1)]), "linearly dependent"),
        (LinearMachine(0), np.eye(40, 50), "alpha must be above zero"),
        (LinearMachine(fit_intercept="no"), X, "fit_intercept must be"),
        (LinearMachine(), sparse.eye(20_000, format="csr"), "too large"),
        (KernelMachine(), np.zeros((1_000_000, 1)), "max_rows=10,000.*8,000.0 GB"),
        (KernelMachine(kernel="precomputed"), X, "kernel must be one of"),
        (KernelMachine(kernel=lambda a, b: -a @ b), X, "not positive definite"),
        (KernelMachine(gamma=-1), X, "gamma must be"),
        (KernelMachine(ratio=lambda X: 0), X, "all zero"),
    ],
)
def test_a_problem_without_an_answer_is_refused(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, np.resize(Y, rows.shape[0]))
    assert not hasattr(model, "n_features_in_")


def test_rows_that_overflow_are_refused():
    with pytest.raises(ValueError, match="overflows"):
        LinearMachine().fit(X, Y).predict_interval(X_TEST * 1e200)


@both_machines
def test_named_columns_in_any_container_give_the_same_answer(machine):
    frame, test = (pd.DataFrame(rows, columns=list("abc")) for rows in (X, X_TEST))
    expected, backwards = machine().fit(X, Y).predict_interval(X_TEST, 0.8), test[list("cba")]
    for form in (lambda rows: rows.to_dict("list"), lambda rows: rows.to_records(index=False)):
        found = machine().fit(form(frame), Y).predict_interval(form(backwards), 0.8)
        np.testing.assert_allclose(found, expected)
    with pytest.raises(ValueError, match="list of records"):
        machine().fit(frame, Y).predict_interval(test.to_dict("records"))
