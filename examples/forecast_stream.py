"""The forecasting example of docs/streams.md, and its picture."""

import argparse

import matplotlib.pyplot as plt
import numpy as np

from shiftcps import AdaptiveIntervals, OnlinePredictiveSystem, PredictiveSystem, ShiftMonitor

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#555555"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="docs/images/streams.png")
    picture = parser.parse_args(arguments).picture

    rng = np.random.default_rng(0)
    hours = np.arange(3000)
    noise = np.where((hours >= 1600) & (hours < 2300), 2.5, 1.0)
    demand = 50 + 3 * np.sin(2 * np.pi * hours / 24) + noise * rng.normal(size=3000)
    forecast = np.tile(demand[:480].reshape(-1, 24).mean(axis=0), 125)
    past = (demand - forecast)[480:1000]
    hours, y_hat, y = hours[1000:], forecast[1000:], demand[1000:]

    fixed = PredictiveSystem(past).predict(y_hat).interval(0.9)
    adapted = AdaptiveIntervals(OnlinePredictiveSystem(past, window=250), 0.9).replay(y_hat, y)
    monitor = ShiftMonitor(0.01, residuals=past, random_state=0)
    evidence = monitor.observe(y, y_hat)

    figure, (top, middle, bottom) = plt.subplots(
        3, sharex=True, figsize=(8, 6), height_ratios=[2, 1, 1], layout="constrained"
    )
    top.plot(hours, y - y_hat, ".", color=GREY, markersize=2, alpha=0.6)
    for name, ends, colour in (("Fixed", fixed, ORANGE), ("DtACI, window of 250", adapted, BLUE)):
        # Matplotlib leaves a gap where a bound is infinite.
        top.plot(hours, ends - y_hat[:, None], color=colour, linewidth=1.2)[0].set_label(name)
        covered = (ends[:, 0] <= y) & (y <= ends[:, 1])
        middle.plot(hours[99:], np.convolve(covered, np.full(100, 0.01), "valid"), color=colour)
        print(f"{name}: coverage {covered.mean():.3f}, {covered[600:1300].mean():.3f} when noisy")
    top.set(ylabel="Demand minus forecast", title="90% intervals as the noise grows and recedes")
    top.legend(loc="upper left", frameon=False)
    middle.axhline(0.9, color=GREY, linestyle=":")
    middle.set(ylabel="Coverage,\nlast 100 hours")
    bottom.plot(hours, evidence, color=GREY)
    bottom.axhline(-np.log(monitor.false_alarm), color=GREY, linestyle=":")
    bottom.set(xlabel="Hour", ylabel="Log martingale", yscale="symlog", xlim=hours[[0, -1]])
    bottom.set_yticks([0, 10, 100], ["0", "10", "100"])
    if monitor.alarm_step is not None:
        point = hours[monitor.alarm_step], evidence[monitor.alarm_step]
        bottom.plot(*point, "o", color="black")
        bottom.annotate(f"Alarm at hour {point[0]}", point, (-105, 6), textcoords="offset points")
        print(f"Alarm at hour {point[0]}")
    figure.savefig(picture, dpi=80)
    plt.close(figure)


if __name__ == "__main__":
    main()
