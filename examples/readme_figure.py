"""Draw the README's picture, docs/images/shift.png: python examples/readme_figure.py."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from shifted_data import Sample
from sklearn.linear_model import LinearRegression

from shiftcps import WeightedConformalRegressor, plot_intervals

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SOURCE, TARGET, PLAIN, WEIGHTED = "0.72", "0.2", "#c76b00", "#1769aa"
X_RANGE, Y_RANGE = (-2.6, 2.9), (-2.2, 7.4)


def draw(rng: np.random.Generator, rows: int, centre: float, spread: float) -> Sample:
    """Draw rows whose label curves and gets noisier with x, wherever x is centred."""
    x = rng.normal(centre, spread, rows)
    return Sample(x[:, None], x + 0.2 * x**2 + 0.4 * np.exp(x / 2) * rng.normal(size=rows))


def experiment(seed: int = 0) -> tuple[Sample, Sample, list[WeightedConformalRegressor]]:
    """Return the source, the target, and the same model calibrated without and with its inputs."""
    rng = np.random.default_rng(seed)
    source, target = draw(rng, 8000, 0.0, 1.0), draw(rng, 600, 1.3, 0.55)
    model = WeightedConformalRegressor
    return source, target, [
        model(LinearRegression(), random_state=seed).fit(*source, X_target=inputs)
        for inputs in (None, target.X)
    ]  # fmt: skip


def draw_shift(ax: Axes, source: Sample, target: Sample) -> None:
    for rows, colour in ((source.take(slice(1500)), SOURCE), (target, TARGET)):
        ax.plot(rows.X, rows.y, "o", color=colour, markersize=2.2, markeredgewidth=0)
    ax.text(-2.4, 1.0, "Source rows:\nlabelled", color="0.45", fontsize=11)
    ax.text(-0.9, 5.2, "Target rows:\nlabels hidden", color=TARGET, fontsize=11, weight="bold")
    ax.set(title="The inputs have moved", xlim=X_RANGE, xlabel="Input x", ylabel="Label y")


def draw_method(
    ax: Axes, title: str, colour: str, model: WeightedConformalRegressor, target: Sample
) -> None:
    dist = model.predict_distribution(target.X)
    plot_intervals(dist, target.y, ax, x=target.X, confidence=0.9, color=colour)
    ax.get_legend().remove()
    coverage = model.evaluate(*target, confidence=0.9).coverage
    ax.text(0.04, 0.96, "90% intervals cover", va="top", fontsize=11, transform=ax.transAxes)
    big = {"color": colour, "fontsize": 30, "weight": "bold", "transform": ax.transAxes}
    ax.text(0.04, 0.89, f"{coverage:.0%}", va="top", **big)
    missed = ax.get_legend_handles_labels()[0][-1:]
    ax.legend(missed, ["missed"], loc="lower right", frameon=False, handletextpad=0)
    ax.set(title=title, xlim=(-0.2, X_RANGE[1]), xlabel="Input x of the target rows", ylabel="")


def save(figure: Figure, path: Path) -> None:
    """Write a PNG with a small palette, at a third of the usual size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
    plt.close(figure)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(path, optimize=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=IMAGES)
    parser.add_argument("--trials", type=int, default=0, help="also average over this many draws")
    options = parser.parse_args(arguments)
    source, target, (plain, weighted) = experiment()
    figure, panels = plt.subplots(1, 3, figsize=(11, 3.8), sharey=True, layout="constrained")
    draw_shift(panels[0], source, target)
    draw_method(panels[1], "Ordinary conformal prediction", PLAIN, plain, target)
    draw_method(panels[2], "shiftcps, given only X_target", WEIGHTED, weighted, target)
    for ax in panels:
        ax.set_ylim(Y_RANGE)
        ax.spines[["top", "right"]].set_visible(False)
    save(figure, options.folder / "shift.png")
    if options.trials:
        draws = map(experiment, range(options.trials))
        shares = [[model.evaluate(*rows).coverage for model in both] for _, rows, both in draws]
        print("Mean coverage: unweighted {:.3f}, weighted {:.3f}".format(*np.mean(shares, axis=0)))


if __name__ == "__main__":
    main()
