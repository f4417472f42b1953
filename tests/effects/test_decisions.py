from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftcps import InsufficientCalibrationWarning, PredictiveSystem, decide


def profit(stock, demand, price=4.0):
    return price * np.minimum(stock, demand) - stock


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 3)), max_size=12),
    st.lists(st.tuples(st.integers(0, 9), st.integers(1, 3), st.integers(1, 9)), max_size=5),
    st.booleans(),
)
def test_matches_a_sum_over_the_calibration_rows(backend, points, rows, binned):
    scores, weights = np.array([(0, 1), *points]).T
    y_hat, sigmas, prices = np.reshape(rows, (-1, 3)).T
    bins = "one" if binned else None
    system = PredictiveSystem(
        scores, likelihood_ratios=weights, sigmas=1.0, bins=bins, backend=backend
    )
    dist = system.predict(y_hat, likelihood_ratios=1.0, sigmas=sigmas, bins=bins)
    best = decide(dist, range(3, 12), profit, prices)
    expected = np.reshape(
        [
            np.average(profit(stock, centre + sigma * scores, price), weights=weights)
            for centre, sigma, price in rows
            for stock in range(3, 12)
        ],
        (-1, 9),
    )
    np.testing.assert_allclose(best.utilities, expected, atol=1e-12)
    np.testing.assert_allclose(best.expected_utility, expected.max(axis=1), atol=1e-12)
    np.testing.assert_array_equal(best.action, 3 + best.utilities.argmax(axis=1))


def test_stock_is_the_critical_quantile_whatever_the_batch(backend):
    rng = np.random.default_rng(0)
    system = PredictiveSystem(
        rng.integers(-20, 20, 999), likelihood_ratios=rng.random(999), backend=backend
    )
    dist = system.predict(rng.integers(20, 40, 1000), likelihood_ratios=1.0)
    best = decide(dist, np.arange(60), profit)
    np.testing.assert_array_equal(best.action, dist.quantile(0.75, side="point"))
    np.testing.assert_array_equal(
        decide(dist[777], range(60), profit).utilities[0], best.utilities[777]
    )


def test_actions_are_any_objects_and_utilities_need_not_depend_on_the_label():
    def worth(action, y, fee):
        return {"sell": y, None: 0.0, ("lease", 2): fee, "same": 0.0, "banned": -inf}[action]

    dist = PredictiveSystem([-1, 1]).predict([5, -5, 1])
    best = decide(dist, ["banned", "sell", None, ("lease", 2), "same"], worth, [0, -1, 2])
    assert best.action.tolist() == ["sell", None, ("lease", 2)]
    assert best.index.tolist() == [1, 2, 3]
    assert best.expected_utility.tolist() == [5, 0, 2]


def test_a_label_without_weight_cannot_rule_an_action_out():
    dist = PredictiveSystem([-9, 1], likelihood_ratios=[0, 1]).predict([0], likelihood_ratios=1)
    assert decide(dist, [1, 2], lambda a, y: np.where(y < 0, -inf, a * y)).action == [2]


def test_a_row_without_atoms_gets_no_action():
    dist = PredictiveSystem([1, 2], bins="seen").predict([0, 0], bins=["seen", "new"])
    with pytest.warns(InsufficientCalibrationWarning, match="1 of 2 rows") as caught:
        best = decide(dist, [1, 2], profit)
    assert len(caught) == 1
    assert (best.action.tolist(), best.index.tolist()) == ([2, None], [1, -1])
    assert np.isnan(best.expected_utility[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], profit), "actions is empty"),
        ((3, profit), "actions must be a collection"),
        (("buy", profit), "actions must be a collection"),
        (([1], profit, [1, 2, 3]), "args has length 3"),
        (([1], lambda a, y: y.mean(axis=1)), "utility must keep its input's shape"),
        (([1, 2], lambda a, y: np.where(a * y > 15, np.nan, y)), "action 2 is nan for row 1"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        decide(PredictiveSystem([-1, 0, 1]).predict([0, 10]), *arguments)
