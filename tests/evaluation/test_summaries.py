import json

import numpy as np
import pytest
from scipy import stats

from shiftcps import ClassSystem, PredictiveSystem, evaluate
from shiftcps.evaluation.class_metrics import evaluate_sets

SYSTEM = PredictiveSystem(np.random.default_rng(0).normal(size=2000))


def p_unchanged(rng, noise=1.0, weighted=True):
    x, x_test = rng.normal(size=500), rng.normal(0.7, size=100)
    y, y_test = (np.exp(each / 2) * rng.normal(size=each.shape) for each in (x, x_test))
    system = PredictiveSystem(y, likelihood_ratios=np.exp(0.7 * x * weighted))
    dist = system.predict(0, likelihood_ratios=np.exp(0.7 * x_test * weighted))
    return evaluate(dist, noise * y_test, random_state=rng).p_unchanged


def test_a_changed_label_is_told_from_a_covariate_shift():
    rng = np.random.default_rng(0)
    unchanged = np.array([p_unchanged(rng) for _ in range(400)])
    assert np.mean(unchanged < 0.05) < 0.085
    assert stats.kstest(unchanged, "uniform").pvalue > 0.01
    assert np.mean([p_unchanged(rng, noise=1.5) < 0.05 for _ in range(60)]) > 0.8
    assert np.mean([p_unchanged(rng, weighted=False) < 0.05 for _ in range(60)]) > 0.8


def test_without_calibration_error_the_test_is_fishers():
    result = evaluate_sets([[True], [True]], [[0.1], [0.1]], [0, 0])
    assert result.p_unchanged == pytest.approx(stats.combine_pvalues([0.1, 0.1]).pvalue)


def test_errors_respect_groups_on_both_sides():
    rng, groups = np.random.default_rng(0), np.arange(1000) // 10
    grouped, plain = [], []
    for _ in range(200):
        scores, y = rng.normal(size=(2, 100))[:, groups] + 0.1 * rng.normal(size=(2, 1000))
        dist = PredictiveSystem(scores).predict(np.zeros(1000))
        grouped.append(evaluate(dist, y, groups=groups, calibration_size=100, random_state=rng))
        plain.append(evaluate(dist, y, random_state=rng))
    spread = np.std([each.coverage for each in grouped])
    assert 0.8 < np.mean([each.coverage_error for each in grouped]) / spread < 1.25
    assert np.mean([each.p_unchanged < 0.05 for each in grouped]) < 0.09
    assert np.mean([each.p_unchanged < 0.05 for each in plain]) > 0.2


def test_a_weight_stands_for_copies_of_its_row():
    rng = np.random.default_rng(0)
    y, copies = rng.normal(size=50), rng.integers(0, 4, 50)
    weighted = evaluate(SYSTEM.predict(np.zeros(50)), y, target_weight=copies)
    repeated = evaluate(SYSTEM.predict(np.zeros(copies.sum())), y.repeat(copies))
    for name in ("coverage", "width", "crps", "interval_score", "ks"):
        assert getattr(weighted, name) == pytest.approx(getattr(repeated, name), abs=1e-3)
    assert weighted.coverage_error > repeated.coverage_error


def test_subgroups_are_scored_alone_and_the_worst_is_named():
    rng = np.random.default_rng(0)
    region = rng.choice(["north", "south", "west"], 900)
    y, west = rng.normal(size=900) * np.where(region == "west", 2, 0.5), region == "west"
    result = evaluate(SYSTEM.predict(np.zeros(900)), y, by=region, random_state=0)
    alone = evaluate(SYSTEM.predict(np.zeros(west.sum())), y[west])
    assert list(result.by) == ["north", "south", "west"]
    assert result.by["west"].coverage == alone.coverage
    assert result.by["west"].coverage_error == alone.coverage_error
    assert (
        "1 of 3 subgroups, and lowest in 'west'" in dict(result.findings)["low_subgroup_coverage"]
    )


def test_a_monitor_can_tell_the_findings_apart():
    def codes(system, y):
        result = evaluate(system.predict(np.zeros(len(y))), y, by=y > 0, random_state=0)
        record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        assert record["by"]["True"]["rows"] == (y > 0).sum()
        return {each["code"] for each in record["findings"]}

    y = np.random.default_rng(1).normal(size=500)
    assert codes(SYSTEM, y) == set()
    assert codes(SYSTEM, 2 * y) == {"low_coverage", "changed", "low_subgroup_coverage"}
    assert codes(SYSTEM, y[:10]) == {"too_few_rows"}
    assert codes(PredictiveSystem([1, 2, 3]), y) == {"too_few_rows", "unbounded"}


def test_sets_name_their_worst_class():
    system, scores = ClassSystem(range(1, 20)), [[1, 30, 1], [1, 30, 1], [1, 1, 1], [1, 1, 1]]
    y, classes = ["cat", "dog", "dog", "emu"], ["cat", "dog", "ant"]
    result = evaluate_sets(system.sets(scores), system.p_values(scores), y, classes=classes, by=y)
    assert (result.coverage, result.worst_class, result.unknown) == (0.5, "dog", 0.25)
    assert "0.500, for 'dog'" in repr(result)
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert record["class_coverage"] == [1, 0.5, None]
    assert record["by"]["emu"]["worst_class"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": np.arange(1001)}, "1,001 different values"),
        ({"groups": [1, 2]}, "groups has length 2"),
        ({"target_weight": 0}, "zero for every row"),
        ({"target_weight": -1}, "not negative"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(SYSTEM.predict(np.zeros(1001)), 0, **options)
