"""The guarantees of difficulties, bins, quantile models and class sets, by simulation."""

import pytest

import conditional_study as study

pytestmark = pytest.mark.once


def covers(mean, error):
    """Say whether a coverage is 0.9, give or take its sampling error."""
    return abs(mean - 0.9) < 4 * error < 0.08


def fails(mean, error):
    return mean + 4 * error < 0.9


def test_every_fifth_of_a_tenfold_noise_scale_is_covered():
    results = study.repeat(study.varying_noise, 3)
    worst = {name: means[:5].min() for name, (means, _) in results.items()}
    assert worst.pop("plain") < 0.7
    # A line cannot follow this curve, and neither distance nor smooth trees measure noise.
    for name in ("least squares", "knn_distance", "ensemble, leaves of 10"):
        del worst[f"difficulty: {name}"]
    assert min(worst.values()) >= 0.85, worst


@pytest.mark.parametrize("trial", [study.shifted_regression, study.shifted_classes])
def test_weighted_methods_cover_and_unweighted_ones_do_not(trial):
    for name, (means, errors) in study.repeat(trial, 12).items():
        assert fails(means[0], errors[0]), name
        assert covers(means[1], errors[1]), name
        if name == "bins: halves of x0":
            assert all(map(covers, means[2:], errors[2:]))
        if name == "out of bag":  # the control, with no bins
            assert fails(means[3], errors[3])


def test_label_shift():
    results = study.repeat(study.shifted_labels, 25)
    overall = {name: (means[0], errors[0]) for name, (means, errors) in results.items()}
    assert fails(*overall.pop("unweighted"))
    assert all(covers(*figures) for figures in overall.values())
    means, errors = results["class-conditional"]
    assert all(map(covers, means[2:], errors[2:]))
    assert fails(*(figures[4] for figures in results["known ratios"]))
