"""The shift report's figures, verdicts and rendering."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from shiftcps._inputs.tables import category_code
from shiftcps.shift.ratio import LikelihoodRatioEstimator
from shiftcps.shift.report import Reference
from shiftcps.shift.report import diagnose as report_on
from shiftcps.shift.train.learnt import auc

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.shift.ratio.NoOverlapWarning")

SOURCE, NOISE = np.random.default_rng(0).normal(size=(2, 600, 3))


def diagnose(source, target, **options):
    ratio = LikelihoodRatioEstimator(random_state=0, **options).fit(source, target)
    return ratio.diagnose(source, target)


@pytest.mark.parametrize(
    ("move", "verdict"), [(0, "ok"), (0.7, "ok"), (2, "weak"), (6, "no overlap")]
)
def test_the_verdict_follows_the_size_of_the_shift(move, verdict):
    report = diagnose(SOURCE, NOISE + np.array([0, move, 0]))
    assert report.verdict == verdict
    assert str(report).startswith(f"Shift report: {verdict}")


def test_figures_match_their_definitions():
    target = NOISE + np.array([0, 2, 0])
    report = diagnose(SOURCE, target)
    w, v = report.calibration_ratios, report.target_ratios
    assert report.effective_sample_size == pytest.approx(w.sum() ** 2 / (w**2).sum())
    assert report.domain_auc == pytest.approx(roc_auc_score(np.arange(1200) >= 600, np.r_[w, v]))
    tied, weights = NOISE[:, 0].round(), np.exp(NOISE[:, 1])
    expected = roc_auc_score(np.arange(600) >= 200, tied, sample_weight=weights)
    assert auc(*np.split(tied, [200]), *np.split(weights, [200])) == pytest.approx(expected)
    for confidence in (0, 0.8, 0.99, 1):
        expected = np.mean(v / (v + w.sum()) > (1 - confidence) / 2)
        assert report.unbounded_share(confidence) == expected
    moved = report.balance[0]
    assert moved.feature == "x1"
    assert moved.before == pytest.approx(ks_2samp(SOURCE[:, 1], target[:, 1]).statistic)
    gaps = [
        np.average(SOURCE[:, 1] <= t, weights=w) - np.mean(target[:, 1] <= t)
        for t in np.r_[SOURCE[:, 1], target[:, 1]]
    ]
    assert moved.after == pytest.approx(np.abs(gaps).max())
    with pytest.raises(ValueError, match="confidence"):
        report.unbounded_share(95)


@pytest.mark.parametrize(("n", "share"), [(18, 1), (19, 0)])
def test_a_small_calibration_set_is_weak_but_does_not_lack_overlap(n, share):
    rows = np.ones((50, 1))
    report = LikelihoodRatioEstimator(random_state=0).fit(rows, rows).diagnose(rows[:n], rows)
    assert (report.verdict, report.unbounded_share(0.9)) == ("weak", share)


def test_each_feature_is_said_to_move_the_way_it_did():
    x = np.random.default_rng(1).normal(size=(2, 6, 500))
    source = pd.DataFrame(dict(zip("abcde", x[0], strict=False)))
    source["f"] = np.where(x[0, 5] > 0, "left", "right")
    a, b, c, d, e, f = x[1]
    target = pd.DataFrame(
        {"a": a + 1, "b": b - 1, "c": c * 2, "d": d / 2, "e": np.where(a > 0, np.nan, e)}
    ).assign(f=np.where(f > -1, "left", "right"))
    balance = {item.feature: item for item in diagnose(source, target).balance}
    assert {name: item.change for name, item in balance.items()} == {
        "a": "higher",
        "b": "lower",
        "c": "more spread out",
        "d": "less spread out",
        "e": "more often missing",
        "f": "more often 'left'",
    }
    assert balance["f"].before == pytest.approx(np.mean(f > -1) - np.mean(x[0, 5] > 0))


def test_clipping_does_not_hide_a_lack_of_overlap():
    free, clipped = diagnose(SOURCE, NOISE + 4), diagnose(SOURCE, NOISE + 4, clip=(0.5, 2))
    assert clipped.verdict == "no overlap"
    assert clipped.unbounded_share() == free.unbounded_share() > 0.9
    assert clipped.effective_sample_size == free.effective_sample_size
    assert "clip" in clipped.findings[-1]


def test_another_target_is_judged_afresh():
    ratio = LikelihoodRatioEstimator(random_state=0).fit(SOURCE, NOISE + np.array([0.7, 0, 0]))
    fresh = np.random.default_rng(2).normal(size=(600, 3)) + np.array([0.7, 0, 0])
    assert ratio.diagnose(SOURCE, fresh).verdict == "ok"
    assert ratio.diagnose(SOURCE, fresh + np.array([0, 0, 9])).verdict == "no overlap"
    drifted = ratio.diagnose(SOURCE, fresh + np.array([0, 0.8, 0]))
    assert drifted.verdict == "weak"
    assert "still differ from this target in 'x1'" in drifted.findings[0]
    fresh[:, 2] = 0.8 * fresh[:, 1] + 0.6 * fresh[:, 2]
    assert ratio.diagnose(SOURCE, fresh).verdict == "weak"
    assert str(ratio.diagnose(SOURCE, fresh)) == str(ratio.diagnose(SOURCE, fresh))


def test_a_ratio_from_very_few_target_rows_is_weak():
    report = diagnose(SOURCE, NOISE[:15])
    assert report.verdict == "weak"
    assert "only 15 target rows" in report.findings[0]


def test_columns_that_were_not_compared_are_named():
    source, target = (
        pd.DataFrame({"x": X[:, 0], "order": [f"#{x}" for x in X[:, 1]]}) for X in (SOURCE, NOISE)
    )
    report = diagnose(source, target)
    assert report.verdict == "ok"
    assert "compare in 'order'" in report.findings[-1]
    assert len(diagnose(source, target, ignore=["order"]).findings) == 1


def test_html_keeps_names_as_text():
    columns = ["<b>bold</b>", "a & b", "c"]
    frames = (pd.DataFrame(X, columns=columns) for X in (SOURCE, NOISE + np.array([9, 0, 0])))
    report = pickle.loads(pickle.dumps(diagnose(*frames)))
    assert "&lt;b&gt;bold" in report._repr_html_()
    assert "<b>" not in report._repr_html_()
    assert "Look first at '<b>bold</b>'" in report.findings[0]


def summarised(source, target, ratio=None, **options):
    ours, theirs = (None, None) if ratio is None else (ratio(source), ratio(target))
    reference = pickle.loads(pickle.dumps(Reference.of(source, ours).without_rows()))
    return report_on(reference, target, calibration_ratios=ours, target_ratios=theirs, **options)


def tilt(X):
    return 1e200 * np.exp(0.7 * X[:, 0])


@pytest.mark.parametrize(
    ("move", "ratio", "codes"),
    [
        ([0, 0, 0], None, ("ok",)),
        ([0.7, 0, 0], None, ("recalibrate",)),
        ([0.7, 0, 0], tilt, ("ok",)),
        ([0, 0, 0], tilt, ("recalibrate",)),
        ([0.7, 0.7, 0], tilt, ("recalibrate",)),
        ([0, 0, 5], None, ("no_overlap",)),
        ([0.7, 0, 30], tilt, ("no_overlap",)),
    ],
)
def test_summaries_alone_give_the_verdict(move, ratio, codes):
    target = NOISE + move
    report = summarised(SOURCE, target, ratio)
    assert report.codes == codes
    exact = max(ks_2samp(*pair).statistic for pair in zip(SOURCE.T, target.T, strict=True))
    assert report.balance[0].before == pytest.approx(exact, abs=0.025)


@pytest.mark.parametrize("rare", [0, 1])
def test_a_summary_sees_a_rare_value_become_common(rare):
    source, target = (np.where(np.arange(600) < n, rare, 1 - rare)[:, None] for n in (3, 300))
    assert summarised(source, target).balance[0].before == pytest.approx(0.495)


def test_a_summary_lists_no_level_of_a_single_group():
    groups = np.arange(600) // 12
    rows = pd.DataFrame({"patient": [f"p{group}" for group in groups]})
    saved = pickle.dumps(Reference.of(rows, None, groups).without_rows())
    assert np.float64(category_code("p7")).tobytes() not in saved


@pytest.mark.parametrize(("tails", "share"), [(2, 0.5), (1, 0.25)])
def test_the_systems_own_masses_decide_the_unbounded_share(tails, share):
    masses = np.resize([0.01, 0.05, 0.07, 0.2], 600)
    report = summarised(SOURCE, NOISE, lambda X: np.ones(600), test_masses=masses, tails=tails)
    assert (report.codes, report.unbounded_share(0.9)) == (("unbounded",), share)
    assert ("every class" in str(report)) == (tails == 1)


@pytest.mark.parametrize("keep", [Reference.without_rows, lambda reference: reference])
def test_a_column_that_was_left_out_is_named_and_does_not_count(keep):
    source, target = (pd.DataFrame(X, columns=list("abc")) for X in (SOURCE, NOISE))
    report = report_on(
        keep(Reference.of(source, None)),
        target.assign(b=99),
        calibration_ratios=None,
        target_ratios=None,
        left_out={"b": "it is a date."},
    )
    assert report.codes == ("ok", "left_out")
    assert report.findings[1] == "The ratio leaves out 'b': it is a date."


def test_a_report_is_plain_data_for_a_monitor():
    report = diagnose(SOURCE[:40], NOISE + np.array([0, 1, 0]))
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (data["verdict"], data["n_calibration"], data["n_target"]) == ("weak", 40, 600)
    assert data["findings"][0] == {"code": "too_few_rows", "message": report.findings[0]}
    assert data["unbounded_share"] == report.unbounded_share(0.9) > 0
    assert data["balance"][0]["feature"] == "x1"
