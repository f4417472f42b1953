"""What all systems share: files, old pickles, single rows and scores with their inverses."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from shiftcps import (
    ClassSystem,
    ImprecisePredictiveSystem,
    InsufficientCalibrationWarning,
    JointSystem,
    PredictiveSystem,
    QuantileSystem,
)
from shiftcps.distributions import System

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
#: Systems that release 0.1.0 pickled, each with the answers that it gave.
RELEASED = Path(__file__).parents[1] / "fixtures" / "systems-v1.pickle"
BINS, RATIOS = ["a", "b", "a", "new"], [1, 0.5, 2, 1]
ROWS = {"likelihood_ratios": RATIOS, "bins": BINS}
KNOTS = [[-1, 0, 2], [0, 0, 0], [0, 1e-4, 2e-4], [0, 1, 2]]
SCORES = [[0.1, 0.9, 0.5], [0.6, 0.4, 0.5], [0.95, 0.2, 0.5], [0.5, 0.5, 0.5]]


def answers(system):
    if isinstance(system, ClassSystem):
        return [system.p_values(SCORES, **ROWS), system.sets(SCORES, 0.6, **ROWS)]
    if isinstance(system, JointSystem):
        return [system.box(KNOTS, 0.6, sigmas=2, **ROWS)]
    if isinstance(system, QuantileSystem):
        dist = system.predict(KNOTS, **ROWS)
    else:
        dist = system.predict(range(4), lower_ratios=RATIOS, upper_ratios=2, sigmas=1.5, bins=BINS)
    return [dist.interval(0.6), dist.cdf(0.3), dist.mean(), dist.std(), dist.crps(0.3)]


def built(kind):
    rng = np.random.default_rng(0)
    y, matrix, ratios = rng.normal(size=60), rng.normal(size=(60, 3)).round(), rng.random(60)
    bins = rng.choice(["a", "b"], 60)
    rows = {"likelihood_ratios": ratios, "bins": bins}
    return {
        "quantile": lambda: QuantileSystem(y, matrix, spread_ties=True, **rows),
        "class": lambda: ClassSystem(y, classes=(y > 0) * 2, **rows).robust(1.1),
        "joint": lambda: JointSystem(matrix, scales=[1, 2, 3], sigmas=ratios, **rows),
        "imprecise": lambda: ImprecisePredictiveSystem(
            y, lower_ratios=ratios, upper_ratios=1, sigmas=2, bins=bins
        ),
    }[kind]()


@pytest.mark.parametrize("kind", ["quantile", "class", "imprecise"])
def test_released_pickles_answer_as_they_did(kind, tmp_path):
    system, expected = pickle.loads(RELEASED.read_bytes())[kind]
    system.save(tmp_path / "file")
    for copy in (system, pickle.loads(pickle.dumps(system)), type(system).load(tmp_path / "file")):
        for found, then in zip(answers(copy), expected, strict=True):
            assert_allclose(found, then, rtol=1e-11)


@pytest.mark.parametrize("kind", ["quantile", "class", "imprecise", "joint"])
def test_every_system_is_saved_whole(kind, backend, tmp_path):
    system = built(kind)
    system.save(tmp_path / "file")
    loaded = type(system).load(tmp_path / "file", backend=backend)
    for copy in (loaded, System.from_part(system.to_part()), pickle.loads(pickle.dumps(system))):
        assert (len(copy), copy.bins, copy.given) == (60, ("a", "b"), system.given)
        assert copy.effective_sample_size == system.effective_sample_size
        for found, expected in zip(answers(copy), answers(system), strict=True):
            assert_allclose(found, expected, atol=1e-12)
    assert loaded.backend == backend
    with pytest.raises(ValueError, match="where 'predictive' belongs"):
        PredictiveSystem.load(tmp_path / "file")


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("quantile", {"levels": np.zeros(3)}, "distinct"),
        ("quantile", {"typical_width": 0.0}, "typical_width must be"),
        ("class", {"width": 1}, "does not match"),
        ("class", {"labels": ["a", "a"]}, "does not match"),
        ("class", {"gamma": 0.5}, "at least 1"),
        ("joint", {"scales": np.zeros(3)}, "above zero"),
        ("imprecise", {"lower_ratios": np.full(60, 2.0)}, "must not exceed"),
        ("imprecise", {"lower_ratios": np.zeros(2)}, "length 2"),
    ],
)
def test_inconsistent_parts_are_refused(kind, changes, message):
    part = built(kind).to_part()
    part.fields |= changes
    with pytest.raises(ValueError, match=message):
        System.from_part(part)


def test_one_row_of_quantiles_is_as_in_a_batch():
    system = built("quantile")
    dist = system.predict(KNOTS, **ROWS)
    for row, (knots, ratio, bin) in enumerate(zip(KNOTS, RATIOS, BINS, strict=True)):
        assert system.interval_one(knots, 0.6, ratio, bin=bin) == tuple(dist.interval(0.6)[row])
        assert system.quantile_one(0.3, knots, ratio, bin=bin) == dist.quantile(0.3)[row]
        assert system.cdf_one(0, knots, ratio, 0.2, bin=bin) == dist.cdf(0, 0.2)[row]
    with pytest.raises(ValueError, match="likelihood_ratio must be given"):
        system.interval_one(KNOTS[0], bin="a")


@pytest.mark.parametrize("classes", [None, [0, 1, 2] * 20])
@pytest.mark.parametrize("confidence", [0, 0.6, 1])
def test_one_set_is_as_in_a_batch(classes, confidence):
    scores, bins = np.linspace(0, 1, 60), ["a", "b"] * 30
    system = ClassSystem(scores, likelihood_ratios=1, bins=bins, classes=classes).robust(1.1)
    rows = zip(SCORES, RATIOS, BINS, strict=True)
    each = [system.set_one(row, confidence, ratio, bin=bin) for row, ratio, bin in rows]
    assert_array_equal(each, system.sets(SCORES, confidence, **ROWS))


def test_a_score_and_its_inverse_give_the_systems_answers():
    system = built("quantile")
    scores = system.score_system.predict(np.zeros(4), **ROWS).interval(0.6)
    ends = system.score.region(knots := system.checked(KNOTS), *scores.T)
    assert_array_equal(ends, system.predict(KNOTS, **ROWS).interval(0.6))
    assert_allclose(system.score.scores(knots, ends[:, 1])[0], scores[0, 1])
    classes = ClassSystem(np.linspace(0, 1, 30))
    lowest, outputs = classes.score_system.quantile_one(0.4, 0.0), classes.checked(SCORES)
    assert_array_equal(classes.score.region(outputs, lowest), classes.sets(SCORES, 0.6))
    assert classes.score.scores(outputs, np.array([0, 1, 2, 0])).tolist() == [
        -0.1,
        -0.4,
        -0.5,
        -0.5,
    ]


@pytest.mark.once
def test_robust_sets_cover_under_a_hidden_shift():
    rng, trials = np.random.default_rng(0), np.arange(4000)
    system = ClassSystem(rng.random(40 * len(trials)), bins=trials.repeat(40))
    # The worst fifth of scores is favoured four to one, which is a factor of two either way.
    scores = np.where(trials % 2, rng.uniform(0.8, 1, 4000), rng.uniform(0, 0.8, 4000))[:, None]
    assert system.sets(scores, 0.8, bins=trials).mean() < 0.6
    sets = system.robust(2).sets(scores, 0.8, bins=trials)
    assert sets.mean() > 0.8
    assert_array_equal(sets, system.robust(2).p_values(scores, bins=trials) > 0.2)


@pytest.mark.once
def test_spread_ties_give_uniform_p_values_and_each_kind_of_row_its_coverage():
    rng, levels = np.random.default_rng(0), np.linspace(0.02, 0.98, 25)
    centres = np.tile([-1.0, 5.0], 4000)  # every other row is mostly zeros
    knots = np.maximum(centres[:, None] + stats.norm.ppf(levels), 0)
    y, y_test = np.maximum(centres + rng.normal(size=(2, 8000)), 0)
    for spread in (True, False):
        dist = QuantileSystem(y, knots, levels=levels, spread_ties=spread).predict(knots)
        low, high = dist.interval(0.8).T
        covered = ((low <= y_test) & (y_test <= high))[1::2].mean()
        assert (abs(covered - 0.8) < 0.03) == spread
        assert stats.kstest(dist.p_value(y_test, random_state=0), "uniform").statistic < 0.03


@pytest.mark.once
def test_a_box_covers_all_outputs_only_with_weights():
    rng, trials, scales = np.random.default_rng(0), np.arange(4000), np.arange(1.0, 7)

    def sample(rows, centre):
        x = rng.normal(centre, size=rows)
        return np.exp(0.7 * x), np.exp(x / 2)[:, None] * rng.normal(size=(rows, 6)).cumsum(axis=1)

    (ratios, errors), (test_ratios, y) = sample(200 * len(trials), 0), sample(len(trials), 0.7)

    def coverage(ratios, test_ratios):
        system = JointSystem(
            errors, scales=scales, likelihood_ratios=ratios, bins=trials.repeat(200)
        )
        box = system.box(0 * y, likelihood_ratios=test_ratios, bins=trials)
        return ((box[..., 0] <= y) & (y <= box[..., 1])).all(axis=1).mean()

    assert 0.885 < coverage(ratios, test_ratios) < 0.92
    assert coverage(None, None) < 0.83


def test_a_box_holds_every_label_that_ties_with_its_score(backend):
    rng = np.random.default_rng(0)
    for y, y_hat, scales in rng.uniform(0.1, 30, (200, 3, 1, 2)).round(1):
        system = JointSystem(y - y_hat, scales=scales[0], backend=backend)
        low, high = system.box(y_hat, 0.5)[0].T
        assert ((low <= y) & (y <= high)).all()


def test_a_box_checks_its_input():
    system = JointSystem([[1, 2]] * 3)
    with pytest.warns(InsufficientCalibrationWarning):
        assert np.isinf(system.box([[0, 0]])).all()
    with pytest.raises(ValueError, match=r"y_hat must have shape \(rows, 2\)"):
        system.box([0, 0])
    with pytest.raises(ValueError, match="sigmas was not given"):
        system.box([[0, 0]], sigmas=1)
