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
