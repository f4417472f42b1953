"""The scripts in examples/ run, and reproduce the published airfoil coverage."""

import importlib
from pathlib import Path

import numpy as np
import pytest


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


def rows_starting(name, output):
    return [line.split("|")[2:] for line in output.splitlines() if line.startswith(f"| {name}")]


def test_demo_shows_that_weighting_raises_coverage(example, capsys):
    example("demo").main(["--trials", "4"])
    output = capsys.readouterr().out
    plain, weighted = (
        np.array([float(cells[0].split()[0]) for cells in rows_starting(name, output)])
        for name in ("Unweighted", "Weighted, known")
    )
    assert len(plain) == 2
    assert (plain < weighted).all()


def test_talk_experiments_print_three_tables(example, made_up_airfoil, capsys):
    example("talk_experiments").main([made_up_airfoil, "--trials", "2"])
    published = [cells[0].strip() for cells in rows_starting("Shift, w", capsys.readouterr().out)]
    assert published == ["0.82", "0.83", "0.007"]


def test_tibshirani_airfoil_prints_four_arms(example, made_up_airfoil, capsys):
    example("tibshirani_airfoil").main([made_up_airfoil, "--trials", "2"])
    output = capsys.readouterr().out
    assert len(rows_starting("No shift", output) + rows_starting("Shift", output)) == 4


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


def test_the_forecast_picture_is_drawn(example, tmp_path, capsys):
    example("forecast_stream").main([str(tmp_path / "streams.png")])
    assert (tmp_path / "streams.png").stat().st_size > 10_000
    assert "Alarm at hour 16" in capsys.readouterr().out


def test_treatment_study_prints_its_tables(example, capsys):
    example("treatment_effects").main(["--trials", "2"])
    output = capsys.readouterr().out
    assert len(rows_starting("treated", output)) == 2
    assert len(rows_starting("-1", output)) == 1


@pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
def test_all_six_outcomes_cover_under_confounding_only_with_weights(example):
    study, rng = example("treatment_effects"), np.random.default_rng(0)
    weighted, plain = (
        np.mean([study.outcome_trial(given, rng) for _ in range(100)], axis=0)
        for given in (study.propensity, 0.5)
    )
    np.testing.assert_allclose(weighted, 0.9, atol=0.015)
    needs_weights = [case not in [("treated", 1), ("control", 0)] for case in study.OUTCOMES]
    assert (abs(plain - 0.9) > 0.015).tolist() == needs_weights


@pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
@pytest.mark.parametrize("correlation", [-1.0, 0.0, 1.0])
def test_effect_intervals_cover_whatever_the_correlation(example, correlation):
    study, rng = example("treatment_effects"), np.random.default_rng(0)
    trials = [study.effect_trial(correlation, rng) for _ in range(40)]
    default, independent, observed = np.mean(trials, axis=0)[:, 0]
    assert default >= 0.9
    assert observed == pytest.approx(0.9, abs=0.015)
    assert (independent < 0.85) == (correlation == -1)


def test_ignoring_the_shift_loses_money(example, capsys):
    example("stock_orders").main(["--trials", "5"])
    ignoring, weighted = (
        float(cells[1].split()[0].replace(",", ""))
        for cells in rows_starting("Decide", capsys.readouterr().out)
    )
    assert ignoring > 1000 > weighted
