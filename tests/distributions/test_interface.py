"""What every distribution offers, and the defaults that a new kind inherits."""

import pickle

import numpy as np
import pytest
from scipy import stats

from shiftcps import PredictiveDistribution, PredictiveSystem

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")


@pytest.fixture
def dist(backend):
    rng = np.random.default_rng(0)
    system = PredictiveSystem(
        rng.integers(-9, 9, 60),
        likelihood_ratios=rng.integers(0, 4, 60),
        sigmas=1,
        bins=rng.integers(0, 2, 60),
        backend=backend,
    )
    return system.predict(
        [0.1, 10, -3, 7],
        likelihood_ratios=[1, 2, 0, 9],
        sigmas=[1, 2, 0.3, 1],
        bins=[0, 1, 1, 0],
    )


class Minimal(PredictiveDistribution):
    """Supplies only what it must."""

    def __init__(self, inner):
        self.inner = inner

    def __len__(self):
        return len(self.inner)

    def _take(self, rows):
        return Minimal(self.inner[rows])

    def _cdf(self, y, tau):
        return self.inner.cdf(y, tau)

    @property
    def _atom_count(self):
        return self.inner._atom_count

    def _atoms(self):
        return tuple(part[:, ::-1] for part in self.inner._atoms())


@pytest.mark.parametrize(
    "ask",
    [
        lambda d: d.quantile(np.linspace(0.05, 0.95, 19).round(2)),
        lambda d: d.interval(0.8),
        lambda d: d.interval(0.8, tau=[0, 0.3, 0.5, 1]),
        lambda d: d.crps([0, 3, -np.inf, 40]),
        lambda d: d.sample(9, random_state=0),
        lambda d: [d.mean(), d.std(), d.test_mass],
        lambda d: d.atoms()[0],
    ],
)
def test_the_defaults_agree_with_the_engine(dist, ask):
    np.testing.assert_allclose(ask(Minimal(dist)), ask(dist), rtol=1e-12, atol=1e-14)


def test_atoms_rebuild_the_cdf(dist):
    values, masses = dist.atoms()
    np.testing.assert_allclose(masses.sum(axis=1) + dist.test_mass, 1)
    np.testing.assert_allclose((masses * (values < 0.77)).sum(axis=1), dist.cdf(0.77, 0))
    assert (np.diff(values) >= 0).all()


def test_too_many_atoms_are_refused():
    with pytest.raises(ValueError, match="Slice first"):
        PredictiveSystem(np.zeros(10**5)).predict(np.zeros(10**5)).atoms()


def test_samples_follow_the_weights(backend):
    system = PredictiveSystem([0, 1, 2, 3], likelihood_ratios=[1, 0, 2, 5], backend=backend)
    draws = system.predict([0], likelihood_ratios=9).sample(8000, random_state=0)
    counts = np.bincount(draws[0].astype(int))
    assert counts[1] == 0
    assert stats.chisquare(counts[[0, 2, 3]], [1000, 2000, 5000]).pvalue > 1e-3


@pytest.mark.parametrize(
    "rows", [2, -1, slice(1, None, 2), [3, 0, 0], [True, False, True, False], []]
)
def test_indexing_is_numpys(dist, rows):
    np.testing.assert_equal(dist[rows].interval(0.5), dist.interval(0.5)[rows].reshape(-1, 2))


@pytest.mark.parametrize("rows", [4, -5, [True, False], 0.5, (0, 1), "a"])
def test_bad_indices(dist, rows):
    with pytest.raises(IndexError):
        dist[rows]


def test_pickling_iteration_and_repr(dist):
    np.testing.assert_equal(pickle.loads(pickle.dumps(dist)).interval(0.5), dist.interval(0.5))
    assert [row.mean()[0] for row in dist] == dist.mean().tolist()
    assert "4 rows" in repr(dist)


def test_p_values_leave_the_global_generator_alone(dist):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert (dist.p_value(0) != dist.p_value(0)).any()
    np.testing.assert_equal(np.random.get_state()[1], before)  # noqa: NPY002
