"""The scripts in examples/ run, and their trials find what was published."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning"),
]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    return importlib.import_module


@pytest.fixture
def made_up_airfoil(tmp_path):
    path = tmp_path / "airfoil.csv"
    table = np.random.default_rng(0).uniform(1, 2, size=(400, 6))
    np.savetxt(path, table, delimiter=",", header="six columns")
    return str(path)


@pytest.mark.parametrize(
    "script",
    ["demo", "stock_orders", "treatment_effects", "talk_experiments", "tibshirani_airfoil"],
)
def test_a_script_runs_to_its_end_with_no_missing_figure(example, script, made_up_airfoil, capsys):
    files = [made_up_airfoil] if script in ("talk_experiments", "tibshirani_airfoil") else []
    example(script).main([*files, "--trials", "2"])
    words = capsys.readouterr().out.split()
    assert words
    assert "nan" not in words


def test_kang_schafer_coverage_matches_jonkers_et_al(example, monkeypatch):
    study, rng = example("talk_experiments"), np.random.default_rng(0)
    # Fewer trees than published, for speed: coverage should hold for any model.
    monkeypatch.setattr(
        study, "forest", lambda rows, _: RandomForestRegressor(5, random_state=0).fit(*rows)
    )
    trials = [
        study.coverage_trial(study.kang_schafer(2000, rng), study.kang_schafer_ratio, rng)
        for _ in range(60)
    ]
    unshifted, unweighted, weighted, _ = np.mean(trials, axis=0)[:, 0]
    assert (unshifted, weighted) == pytest.approx((0.81, 0.82), abs=0.02)
    assert unweighted < 0.77


@pytest.mark.parametrize("script", ["talk_experiments", "tibshirani_airfoil"])
def test_a_missing_file_is_named(example, script, capsys):
    with pytest.raises(SystemExit):
        example(script).main(["absent.csv"])
    assert "there is no file absent.csv" in capsys.readouterr().err


def test_airfoil_coverage_matches_tibshirani_et_al(example, data_file):
    arms = example("tibshirani_airfoil").run(data_file("airfoil.csv"), trials=1000, learn=False)
    coverage = {name: measures[:, 0].mean() for name, measures in arms.items()}
    assert coverage["No shift"] == pytest.approx(0.902, abs=0.01)
    assert coverage["Shift, unweighted"] == pytest.approx(0.822, abs=0.01)
    assert coverage["Shift, known ratio"] == pytest.approx(0.909, abs=0.01)


def test_the_forecast_picture_is_drawn(example, tmp_path):
    example("forecast_stream").main([str(tmp_path / "streams.png")])
    assert (tmp_path / "streams.png").stat().st_size > 10_000


def test_all_six_outcomes_cover_under_confounding_only_with_weights(example):
    study, rng = example("treatment_effects"), np.random.default_rng(0)
    weighted, plain = (
        np.mean([study.outcome_trial(given, rng) for _ in range(100)], axis=0)
        for given in (study.propensity, 0.5)
    )
    np.testing.assert_allclose(weighted, 0.9, atol=0.015)
    needs_weights = [case not in [("treated", 1), ("control", 0)] for case in study.OUTCOMES]
    assert (abs(plain - 0.9) > 0.015).tolist() == needs_weights


@pytest.mark.parametrize("correlation", [-1.0, 0.0, 1.0])
def test_effect_intervals_cover_whatever_the_correlation(example, correlation):
    study, rng = example("treatment_effects"), np.random.default_rng(0)
    trials = [study.effect_trial(correlation, rng) for _ in range(40)]
    default, independent, observed = np.mean(trials, axis=0)[:, 0]
    assert default >= 0.9
    assert observed == pytest.approx(0.9, abs=0.015)
    assert (independent < 0.85) == (correlation == -1)


def test_ignoring_the_shift_loses_money(example):
    study, rng = example("stock_orders"), np.random.default_rng(0)
    _, ignoring, weighted, best = np.mean([study.trial(rng) for _ in range(5)], axis=0)[:, 0]
    assert best - ignoring > 1000 > best - weighted
