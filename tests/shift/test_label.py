import numpy as np
import pytest
from scipy.special import softmax

from shiftcps import estimate_class_ratios

SOURCE, TARGET = np.array([0.7, 0.25, 0.05]), np.array([0.2, 0.3, 0.5])


def sample(rng, rows, shares, signal=2.0):
    classes = rng.choice(3, rows, p=shares)
    logits = signal * np.eye(3)[classes] + rng.normal(size=(rows, 3))
    return softmax(logits - [0, 0, 4], axis=1), classes  # badly calibrated


def test_ratios_are_recovered_from_an_uncalibrated_model():
    rng = np.random.default_rng(0)
    ratios = estimate_class_ratios(*sample(rng, 100_000, SOURCE), sample(rng, 50_000, TARGET)[0])
    np.testing.assert_allclose(ratios * SOURCE, TARGET, atol=0.02)


def test_a_class_without_target_rows_gets_zero_and_one_without_source_rows_nan():
    source = np.eye(3)[[0, 1] * 50]
    np.testing.assert_allclose(
        estimate_class_ratios(source, [0, 1] * 50, source[::2]), [2, 0, np.nan], atol=1e-12
    )


def test_a_weak_model_is_warned_of_and_a_blind_one_refused():
    rng = np.random.default_rng(0)
    source, classes = sample(rng, 500, SOURCE, signal=0.1)
    with pytest.warns(UserWarning, match="unreliable.*class_conditional=True"):
        estimate_class_ratios(source, classes, source[:200])
    with pytest.raises(ValueError, match="does not tell the classes apart"):
        estimate_class_ratios(np.tile(SOURCE, (500, 1)), classes, source)


@pytest.mark.parametrize(
    ("classes", "target", "message"),
    [
        ([0, 2], np.eye(2), "from 0 to 1"),
        ([0, 1], np.eye(3), "same classes"),
        ([0], [[1]], "length"),
    ],
)
def test_bad_input(classes, target, message):
    with pytest.raises(ValueError, match=message):
        estimate_class_ratios(np.eye(2), classes, target)
