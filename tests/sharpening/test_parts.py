"""The parts of a learnt shape, each against a plain version of itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftcps import _io
from shiftcps._trees import Trees
from shiftcps.shapes import LabelRange, Shape, Tempering
from shiftcps.shapes.shape import inverted
from shiftcps.sharpening.forest import grow
from shiftcps.sharpening.labels import best_warp, label_range, point_masses
from shiftcps.sharpening.relevance import regression_targets, relevance
from shiftcps.sharpening.shape import Sample, learn_shape
from shiftcps.sharpening.tempering import fences, first_cap, temper

RNG = np.random.default_rng(0)
NOISE, ROWS = RNG.normal(size=2000), np.arange(2000)
NO_FENCE = fences(np.zeros((1, 1)), ["number"], np.arange(0))


def saved(part_holder):
    return type(part_holder).from_part(_io.decode(_io.encode(part_holder.to_part())))


@settings(max_examples=30)
@given(st.integers(0, 999))
def test_quantiles_invert_the_broken_line(seed):
    rng = np.random.default_rng(seed)
    cdf, edges = np.sort(rng.random((3, 6))), np.sort(rng.integers(0, 9, 8)).astype(float)
    levels = np.sort(rng.uniform(0.001, 0.999, 5))
    expected = [np.interp(levels, [0, *row, 1], edges) for row in cdf]
    np.testing.assert_allclose(inverted(cdf, edges, levels), expected, atol=1e-9)


@pytest.mark.parametrize("size", [1, 4])
def test_a_forest_answers_for_a_row_without_its_unit(size):
    rng, units = np.random.default_rng(1), np.arange(120) // size
    features, values = rng.random((120, 2)), rng.random((120, 2))
    forest = grow(features, values, units, rng, pairs=2, leaf=5)
    expected = [
        np.mean(
            [
                values[(reached == reached[row]) & (units != units[row])].mean(axis=0)
                for _, bag, reached in forest.trees
                if not bag[units == units[row]].any()
            ],
            axis=0,
        )
        for row in range(120)
    ]
    np.testing.assert_allclose(forest.out_of_bag(values), expected)
    means = [[values[each == leaf].mean(axis=0) for leaf in each] for *_, each in forest.trees]
    np.testing.assert_allclose(Trees.of(forest.filled(values)).sums(features), np.mean(means, 0))


@pytest.fixture(scope="module")
def learnt():
    rng = np.random.default_rng(2)
    cells = np.column_stack([rng.normal(size=(600, 2)), rng.integers(3, size=600)])
    y = np.exp(np.sin(3 * cells[:, 0]) + cells[:, 2] + NOISE[:600] / 3) * (cells[:, 1] > -0.5)
    cells[::9, 1] = np.nan
    sample = Sample(cells, y, y.mean() + cells[:, 2], np.exp(cells[:, 0]), ROWS[:600])
    kinds = "number", "number", "category"
    return sample, learn_shape(sample, kinds, np.arange(3), label_range(y), rng).shape


def test_a_shape_is_one_function_on_any_backend_and_from_a_file(learnt, default_backend):
    (cells, _, y_hat, ratios, _), shape = learnt
    cells = np.vstack([cells[:97], [[np.inf, -1e300, 7], [np.nan] * 3, [0, 0, np.nan]]])
    extras = np.column_stack([np.r_[y_hat[:97], 1e9, -1e9, 0], np.r_[ratios[:97], 0, 1e300, 1]])
    knots = shape.knots(cells, *extras.T)
    assert None not in (shape.centre, shape.labels)
    assert (np.diff(knots) >= 0).all()
    assert knots.min() == 0
    np.testing.assert_allclose(knots, shape.in_numpy(cells, extras), rtol=1e-9)
    np.testing.assert_array_equal(saved(shape).knots(cells[5:9], *extras[5:9].T), knots[5:9])


@pytest.mark.parametrize("field", ["levels", "warped", "unwarped"])
def test_a_shape_whose_arrays_are_out_of_order_is_refused(learnt, field):
    part = learnt[1].to_part()
    part.fields[field] = part.fields[field][::-1].copy()
    with pytest.raises(ValueError, match="do not fit together"):
        Shape.from_part(part)


def test_rows_past_the_limit_are_answered_by_the_shape_itself(learnt, monkeypatch):
    monkeypatch.setattr("shiftcps.sharpening.shape._MOST_ROWS", 200)
    monkeypatch.setattr("shiftcps.sharpening.shape._LEAST_UNITS", 200)
    sample, kinds = learnt[0], ["number"] * 3
    shape, knots = learn_shape(sample, kinds, np.arange(3), LabelRange(), np.random.default_rng(0))
    direct = shape.knots(sample.cells, sample.y_hat, sample.ratios)
    assert (knots == direct).all(axis=1).sum() == pytest.approx(400, abs=20)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (NOISE, LabelRange()),
        (15 + 4 * NOISE.clip(-3.5), LabelRange()),
        (100 + np.exp(NOISE), LabelRange()),
        (np.exp(NOISE), LabelRange(0, firm_low=0)),
        (RNG.poisson(3, 2000) * 1.0, LabelRange(0, firm_low=0, whole=True)),
        ((100 + 10 * NOISE).round(), LabelRange(whole=True)),
        (RNG.random(2000), LabelRange(0, 1, firm_low=0)),
        (NOISE.clip(-1, 1), LabelRange(-1, 1)),
    ],
    ids=["normal", "warm", "far", "spending", "counts", "scores", "shares", "censored"],
)
def test_an_end_is_inferred_only_where_labels_press_against_it(y, expected):
    assert label_range(y) == expected == saved(expected)


def test_given_ends_are_firm_and_inferred_ones_give_way_beyond_the_source():
    low, high = label_range(NOISE.clip(-1, 1), y_min=-5).ends(np.array([False, True]))
    assert (low.tolist(), high.tolist()) == ([-5, -5], [1, np.inf])


def test_point_masses_are_ends_or_spikes_but_not_every_count():
    hours = np.where(NOISE > 0, 40, RNG.poisson(30, 2000) * (NOISE > -1)).astype(float)
    assert point_masses(hours, label_range(hours)).tolist() == [0, 40]
    counts = RNG.poisson(20, 2000) * 1.0
    assert not len(point_masses(counts, label_range(counts)))


def test_the_scale_is_logarithmic_only_for_errors_that_grow_with_the_label():
    x = np.random.default_rng(3).normal(size=2000)
    assert best_warp(np.exp(x) + NOISE / 9, np.exp(x)).is_straight
    assert not best_warp(np.exp(x + NOISE / 9), x).is_straight
    warp = best_warp(np.sinh(2 * x + NOISE / 9), x)
    steps = np.diff(warp(np.array([-51, -50, 0, 1, 50, 51])))[::2]
    assert steps[1] > 9 * max(steps[0], steps[2])


def test_the_first_cap_holds_a_row_to_its_share():
    ratios = np.exp(2 * NOISE)
    capped = np.minimum(ratios, first_cap(ratios, ROWS))
    assert capped.max() / capped.sum() == pytest.approx(0.0025)


def test_the_cap_rises_only_if_heavy_rows_miss():
    ratios, draws = np.exp(2 * NOISE), np.random.default_rng(4).random((40, 2000))
    lowest = first_cap(ratios, ROWS)
    level = [temper(ratios, 1.0 * (each < 0.1), ROWS, NO_FENCE).cap for each in draws]
    rising = [temper(ratios, 1.0 * (each < NOISE**3 / 20), ROWS, NO_FENCE).cap for each in draws]
    assert np.mean(np.isclose(level, lowest)) > 0.7
    assert min(rising) > 5 * lowest


def test_a_population_apart_is_beyond_the_source_but_a_thin_tail_is_not():
    def is_beyond(share):
        target = np.where(share * 2000 > ROWS, 1500.0, 1.0)
        tempering = temper(np.ones(2000), np.zeros(2000), ROWS, NO_FENCE, None, target)
        assert isinstance(saved(tempering), Tempering)
        return tempering.beyond(np.zeros((1, 1)), np.array([1500.0]))[0]

    assert (is_beyond(0.1), is_beyond(0.5)) == (False, True)


def test_a_hard_edge_is_fenced_at_once_and_a_thin_tail_later():
    cells = np.column_stack([np.linspace(0, 3, 2000), NOISE.clip(max=3), NOISE])
    support = fences(cells, ["number"] * 3, np.array([0, 2]))
    top = NOISE.max()
    rows = [[3, 0, 0], [3.1, 0, 0], [0, 99, 0], [0, 0, top + 0.1], [0, 0, top + 3], [np.nan, 0, 0]]
    assert (support(np.array(rows)) > 0).tolist() == [False, True, False, False, True, True]


def test_a_fence_is_drawn_in_where_many_target_rows_pass_the_source():
    cells, row = NOISE[:, None], np.array([[NOISE.max() + 1.5 * np.ptp(np.sort(NOISE)[-11:])]])
    near, far = (fences(cells, ["number"], np.arange(1), each) for each in (cells + 3, cells))
    assert near(row) > 0 == far(row)


def screened(cells, y, target=None, units=ROWS, kinds=None):
    kinds = kinds or ["number"] * cells.shape[1]
    return relevance(cells, kinds, regression_targets(y, 0 * y), units, RNG, target)


def test_every_kind_of_bearing_is_found():
    x = np.random.default_rng(5).normal(size=(7, 2000))
    x[5] = ROWS % 200
    stores = np.random.default_rng(6).normal(size=200)[ROWS % 200]
    y = x[0] + np.cos(2 * x[1]) + np.sign(x[2] * x[3]) + np.exp(x[4] / 2) * NOISE + stores
    found = screened(x.T, y, kinds=["number"] * 5 + ["category", "number"])
    assert sorted(found.matter) == [0, 1, 2, 3, 4, 5]


def test_a_date_that_drifts_with_the_cause_is_left_out():
    date = ROWS / 600
    cause = date + np.random.default_rng(7).normal(size=2000)
    cells = np.column_stack([date, cause])
    target = cells + np.array([4, 1])
    found = screened(cells, cause + NOISE, target)
    assert (found.matter.tolist(), found.left_out.tolist()) == ([1], [0])
    assert not len(screened(cells, cause + date + NOISE, target).left_out)


def test_a_near_copy_of_the_cause_is_not_cleared():
    cause = np.random.default_rng(9).normal(size=2000)
    cells = np.column_stack([cause, cause + RNG.normal(size=2000) / 99])
    assert sorted(screened(cells, cause + NOISE, cells + np.array([5, 0])).matter) == [0, 1]


def test_a_column_that_barely_varies_is_not_cleared_unless_it_only_marks_the_sample():
    source = np.column_stack([ROWS < 9, 0 * ROWS, 0 * ROWS]).astype(float)
    target = np.column_stack([ROWS < 999, ROWS < 999, 1 + 0 * ROWS]).astype(float)
    found = screened(source, NOISE, target)
    assert (sorted(found.matter), found.left_out.tolist()) == ([0, 1], [2])


def test_noise_seldom_matters_with_groups_but_often_if_they_are_ignored():
    groups = ROWS // 10
    cells = np.random.default_rng(8).normal(size=(200, 40))[groups]
    assert len(screened(cells, NOISE[groups], units=groups).matter) <= 2
    assert len(screened(cells, NOISE[groups]).matter) > 20
