"""Evaluations and plots that once misled."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from shiftcps import PredictiveSystem, evaluate, plot_calibration, plot_intervals, plot_p_values

SYSTEM = PredictiveSystem(np.arange(1, 1000), likelihood_ratios=1)


def test_infinite_intervals_do_not_hide_bounded_ones_that_miss():
    dist = SYSTEM.predict(0, likelihood_ratios=[1] * 200 + [1e6] * 800)
    result = evaluate(dist, [500] * 100 + [960] * 900, random_state=0)
    assert (result.coverage, result.bounded_coverage) == (0.9, 0.5)
    assert result.bounded_interval_score == pytest.approx(900 + 20 * 10 / 2)
    assert "low_bounded_coverage" in dict(result.findings)
    assert "cover only 0.500" in repr(result)
    assert "inf" not in repr(result)
    sound = evaluate(dist, [500] * 180 + [960] * 820, random_state=0)
    assert "low_bounded_coverage" not in dict(sound.findings)


@pytest.mark.parametrize("parse_math", [False, True])
def test_dollars_are_drawn_as_dollars(parse_math, monkeypatch):
    text, drawn = "from $5 to $10", []
    with plt.rc_context({"text.parse_math": parse_math}):
        figure, (fan, histogram, curve) = plt.subplots(3)
        plot_intervals(SYSTEM.predict([0], likelihood_ratios=1), ax=fan, xlabel=text, ylabel=text)
        plot_p_values([0.5], histogram, label=text)
        plot_calibration([0.5], curve, label=text).legend()
        renderer = type(figure.canvas.get_renderer())
        monkeypatch.setattr(renderer, "draw_text", lambda *given, **_: drawn.append(given[4]))
        figure.canvas.draw()
    plt.close(figure)
    assert sum(each.startswith(text) for each in drawn) == 4
