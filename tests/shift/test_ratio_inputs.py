"""The learnt ratio on the kinds of table that users hold."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from shiftcps.shift.ratio import LikelihoodRatioEstimator, NoOverlapWarning


def fit(source, target, classifier=None, **options):
    return LikelihoodRatioEstimator(classifier, random_state=0, **options).fit(source, target)


def numbers(seed=0):
    source, target = np.random.default_rng(seed).normal(size=(2, 200, 3)).astype(np.float32)
    source[::4, 1] = target[::4, 1] = 0
    return source.astype(float), (target + np.float32([1, 0, 0])).astype(float)


FORMS = {
    "list": np.ndarray.tolist,
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "pandas": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1] // 2),
    "nullable": lambda X: pd.DataFrame(X, columns=list("abc")).astype("Float64"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "masked": np.ma.masked_invalid,
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
}


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("classifier", [None, LogisticRegression(solver="newton-cholesky")])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_ratios(form, classifier):
    source, target = numbers()
    clean = fit(source, target, classifier)
    expected = clean.predict(target)
    tolerance = 1e-12 if classifier is None else 1e-3
    assert expected.std() > 0.5
    for ratios in (
        clean.predict(form(target)),
        fit(form(source), form(target), classifier).predict(target),
        fit(form(source), target, classifier).predict(form(target)),
    ):
        np.testing.assert_allclose(ratios, expected, rtol=tolerance)


def test_rounding_to_float32_keeps_each_row_in_its_fold():
    source, target = np.random.default_rng(0).normal(size=(2, 300, 3))
    ratio = fit(source, target + 0.5)
    np.testing.assert_allclose(ratio.predict(source.astype("f4")), ratio.predict(source), rtol=1e-4)


def messy(n, seed, north=0.3):
    rng = np.random.default_rng(seed)
    start = dt.datetime(2020, 1, 1)
    return {
        "region": ["north" if u < north else "south" if u < 0.9 else None for u in rng.random(n)],
        "income": [None if u < 0.1 else float(np.exp(30 * u)) for u in rng.random(n)],
        "tiny": (rng.standard_cauchy(n) * 1e-30).tolist(),
        "member": [None if u < 0.1 else bool(u < 0.5) for u in rng.random(n)],
        "joined": [start + dt.timedelta(hours=int(h)) for h in rng.integers(9999, size=n)],
        "born": [dt.date(int(year), 1, 1) for year in rng.integers(1950, 2000, size=n)],
        "waited": [dt.timedelta(seconds=int(s)) for s in rng.integers(999, size=n)],
        "constant": [1] * n,
        "empty": [None] * n,
        "id": [f"customer {seed}-{row}" for row in range(n)],
        "postcode": [f"P{code}" for code in rng.integers(400, size=n)],
    }


MESSY_FORMS = {
    "polars": pl.DataFrame,
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "categorical": lambda data: pd.DataFrame(data).astype({"region": "category"}),
    "objects": lambda data: pd.DataFrame(data, dtype=object),
    "rows": lambda data: list(zip(*data.values(), strict=True)),
    "time zone": lambda data: pd.DataFrame(data).assign(
        joined=lambda frame: frame.joined.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
}


@pytest.fixture(scope="module")
def messy_ratio():
    return fit(pd.DataFrame(messy(600, 0)), pd.DataFrame(messy(600, 1, north=0.75)))


def test_a_messy_frame_is_taken_as_it_is(messy_ratio):
    fresh = pd.DataFrame(messy(500, 2))
    ratios = messy_ratio.predict(fresh)
    assert np.median(ratios[fresh.region == "north"]) == pytest.approx(2.5, rel=0.25)
    assert np.median(ratios[fresh.region == "south"]) == pytest.approx(0.25, rel=0.3)
    assert ratios.max() < 10


@pytest.mark.parametrize("form", MESSY_FORMS.values(), ids=MESSY_FORMS)
def test_every_form_of_a_messy_frame_gives_the_same_ratios(messy_ratio, form):
    target = messy(600, 1, north=0.75)
    expected = messy_ratio.predict(pd.DataFrame(target))
    np.testing.assert_allclose(messy_ratio.predict(form(target)), expected, rtol=1e-12)
    few = {name: values[:12] for name, values in target.items()}
    np.testing.assert_allclose(messy_ratio.predict(form(few)), expected[:12], rtol=1e-12)
    refitted = fit(form(messy(600, 0)), form(target))
    np.testing.assert_allclose(refitted.predict(form(target)), expected, rtol=1e-9)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_row_of_a_frame_is_read_alone_as_it_is_in_a_batch(library):
    rng = np.random.default_rng(0)
    nanoseconds = rng.normal(size=(2, 300)) * 1e6 + [[0], [1e6]]
    source, target = (
        library.DataFrame(
            {
                "at": np.datetime64("2020-01-01", "ns") + sample.astype("m8[ns]"),
                "x": rng.random(300, np.float32),
                "n": rng.integers(2**62, size=300),
            }
        )
        for sample in nanoseconds
    )
    ratio = fit(source, target)
    alone = [ratio.predict(target[row : row + 1])[0] for row in range(50)]
    assert np.std(alone) > 0.5
    np.testing.assert_allclose(alone, ratio.predict(target)[:50], rtol=1e-12)
    np.testing.assert_allclose(ratio.predict(target[:1][["n", "x", "at"]]), alone[0], rtol=1e-12)


def test_columns_are_matched_by_name(messy_ratio):
    frame = pd.DataFrame(messy(20, 3))
    np.testing.assert_array_equal(
        messy_ratio.predict(frame.iloc[:, ::-1]), messy_ratio.predict(frame)
    )
    with pytest.raises(ValueError, match=r"missing \['tiny'\], unexpected \['small'\]"):
        messy_ratio.predict(frame.rename(columns={"tiny": "small"}))
    with pytest.raises(ValueError, match=r"X_target .* unexpected \['y'\]"):
        fit(frame, frame.assign(y=1))
    with pytest.raises(ValueError, match=r"'income' holds numbers.*X_target has 'n/a' at row 0"):
        fit(frame, frame.assign(income="n/a"))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.zeros((50, 2)), "X_target has 2 features"),
        (np.zeros((50, 3), complex), "X_target must be an array of real"),
        (None, "X_target must be an array"),
        (np.zeros((0, 3)), "too few rows"),
    ],
)
def test_a_bad_target_is_refused(target, message):
    with pytest.raises(ValueError, match=message):
        fit(numbers()[0], target)


@pytest.mark.parametrize("levels", [["a", "b", "c"], [0, 1, 2]])
def test_a_lone_discrete_column_gets_the_ratio_of_its_frequencies(levels):
    source, target = (np.repeat(levels, n)[:, None] for n in ([600, 300, 100], [100, 100, 300]))
    ratios = fit(source, target).predict(np.array(levels)[:, None])
    np.testing.assert_allclose(ratios, [1 / 3, 2 / 3, 6], rtol=0.15)


def test_integer_categories_survive_a_gap_that_turns_them_into_floats():
    source, target = (
        pd.DataFrame({"shop": pd.Categorical(np.repeat([1, 2], n))}) for n in ([90, 30], [30, 90])
    )
    ratio = fit(source, target)
    with_gap = ratio.predict(pd.DataFrame({"shop": [1, 2, None]}))
    np.testing.assert_array_equal(with_gap[:2], ratio.predict([[1], [2]]))


@pytest.mark.parametrize(("usual", "new"), [("old", "new"), (0.0, 1.0), (1.0, np.nan)])
def test_a_value_seen_only_in_the_target_is_a_lack_of_overlap(usual, new):
    x = np.random.default_rng(0).normal(size=(2, 400))
    source = pd.DataFrame({"x": x[0], "kind": usual})
    target = pd.DataFrame({"x": x[1], "kind": [new] * 100 + [usual] * 300})
    with pytest.warns(NoOverlapWarning, match="25%"):
        ratio = fit(source, target)
    ratios = ratio.predict(target)
    assert ratios[:100].min() > 1000 * ratio.predict(source).sum()
    assert ratios[100:].max() < 3


def test_a_category_first_seen_at_prediction_is_unsupported(messy_ratio):
    row = pd.DataFrame(messy(1, 3))
    assert messy_ratio.predict(row.assign(region="west")) > 1e9
    assert messy_ratio.predict(row.assign(postcode="new")) < 10


def test_target_rows_past_the_end_of_the_source_get_most_of_the_mass_that_counting_gives():
    source, target = np.random.default_rng(0).random((2, 5000, 1))
    ratio = fit(source, target * 1.3)
    assert ratio.predict([[1.01]]) > 0.05 * ratio.predict(source).sum()


def test_a_shift_in_what_is_missing_is_learnt():
    source, target = np.random.default_rng(0).normal(size=(2, 800, 2))
    source[:80, 0] = target[:400, 0] = np.nan
    source[80, 1], source[81, 1] = np.inf, -1e308
    ratios = fit(source, target).predict(source)
    assert np.median(ratios[:80]) == pytest.approx(5, rel=0.2)
    assert np.isfinite(ratios).all()


def test_a_row_number_is_a_lack_of_overlap_until_it_is_ignored():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400), "id": np.arange(400)})
    with pytest.warns(NoOverlapWarning, match="identifier"):
        fit(frame[:200], frame[200:])
    assert fit(frame[:200], frame[200:], ignore=["id"]).predict(frame).max() < 2


def test_constant_rows_give_a_ratio_of_one():
    np.testing.assert_array_equal(fit(np.ones((50, 2)), np.ones((30, 2))).predict([[1, 1]]), 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_moved_column_is_found_among_very_many(form):
    rng = np.random.default_rng(0)
    source, target = (rng.random((2, 500, 1200)) < 0.02).astype(float)
    source[:, 7], target[:, 7] = rng.random(500) < 0.2, rng.random(500) < 0.6
    ratio = fit(form(source), form(target))
    ratios = ratio.predict(form(source))
    assert np.median(ratios[source[:, 7] == 1]) == pytest.approx(3, rel=0.25)
    np.testing.assert_allclose(ratio.predict(sparse.csr_array(source[:5])), ratios[:5], rtol=1e-9)
    assert ratio.diagnose(form(source), form(target)).balance[0].feature == "x7"


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_text_is_compared_by_its_words(form):
    rng = np.random.default_rng(0)
    source, target = (
        form([f"{'late' if u < p else 'fine'} order {rng.integers(9999)}" for u in rng.random(200)])
        for p in (0.2, 0.7)
    )
    for classifier in (None, make_pipeline(CountVectorizer(), LogisticRegression())):
        late, fine = fit(source, target, classifier).predict(["late order", "fine order"])
        assert late > 2 > 0.6 > fine


@pytest.mark.parametrize("vocabulary", [20, 3000])
def test_a_shift_in_text_is_seen_beside_other_columns(vocabulary):
    rng = np.random.default_rng(0)

    def frame(share):
        words = rng.integers(vocabulary, size=(500, 12)).astype(str)
        late = rng.random(500) < share
        notes = [
            " w".join(["", *row]) + " late" * int(is_late)
            for row, is_late in zip(words, late, strict=True)
        ]
        return pd.DataFrame({"x": rng.normal(size=500), "note": notes}), late

    (source, late), (target, _) = frame(0.2), frame(0.6)
    ratio = fit(source, target)
    assert np.median(ratio.predict(source)[late]) == pytest.approx(3, rel=0.3)
    moved = ratio.diagnose(source, target).balance[0]
    assert (moved.feature, moved.change) == ("note", "more often has 'late'")
    assert moved.before > 0.3 > 0.1 > moved.after


@pytest.mark.parametrize(
    ("value", "message"),
    [("id{}".format, "only identifiers"), (lambda row: {"a": row, "b": row / 7}, "holds vectors")],
)
def test_rows_that_cannot_be_compared_are_refused(value, message):
    rows = [value(row) for row in range(200)]
    with pytest.raises(ValueError, match=message):
        fit(rows[:100], rows[100:])


def test_hashed_features_take_no_memory_for_their_empty_columns():
    rng = np.random.default_rng(0)
    source, target = (
        HashingVectorizer().transform("late order" if u < p else "fine" for u in rng.random(300))
        for p in (0.2, 0.6)
    )
    ratio = fit(source, target)
    assert ratio.predict(source).max() == pytest.approx(3, rel=0.3)
    assert len(pickle.dumps(ratio)) < 25 * source.shape[1]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_pipeline_gets_frames_with_their_names_and_categories(library):
    if library is pl:  # the older ColumnTransformer cannot name the columns of a current polars
        pytest.importorskip("sklearn", minversion="1.7")

    def frame(counts, x):
        data = {"x": x, "kind": np.repeat(list(counts), list(counts.values())).tolist()}
        if library is pd:
            return pd.DataFrame(data).astype({"kind": "category"})
        return pl.DataFrame(data, schema_overrides={"kind": pl.Enum(list(counts))})

    source = frame({"a": 150, "b": 40, "c": 10}, np.arange(200))
    target = frame({"b": 150, "a": 50}, np.arange(200.0))[["kind", "x"]]
    columns = make_column_selector(dtype_include="category") if library is pd else ["kind"]
    encode = make_column_transformer((OneHotEncoder(), columns))
    ratios = fit(source, target, make_pipeline(encode, LogisticRegression())).predict(target)
    assert ratios[:150].min() > 2 > 0.6 > ratios[150:].max()


@pytest.mark.parametrize(("move", "low", "high"), [(0, 0.45, 0.55), (0.07, 0.75, 0.86)])
def test_a_shift_spread_over_a_wide_matrix_is_found_without_overfitting(move, low, high):
    source, target = np.random.default_rng(0).normal(size=(2, 500, 400))
    # No classifier can pass an AUC of 0.84 on the shifted rows, or 0.5 on the others.
    assert low < fit(source, target + move).diagnose(source, target + move).domain_auc < high


def test_many_rare_levels_that_are_all_new_are_a_lack_of_overlap():
    codes = np.random.default_rng(0).integers(300, size=(2, 500))
    source, target = (
        [[0, f"{city}{code}"] for code in sample] for city, sample in zip("AB", codes, strict=True)
    )
    with pytest.warns(NoOverlapWarning, match="100%"):
        ratio = fit(source, target)
    moved = ratio.diagnose(source, target).balance[0]
    assert (moved.feature, moved.change) == ("x1", "new levels")
