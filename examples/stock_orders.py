"""The money that a shop loses by ordering stock for summer from a year's unweighted errors.

A kiosk buys fresh drinks at 1 and sells them at 5; what is left at night is thrown away. Demand
rises with the temperature, and so does its spread. The records cover all seasons, but the orders
are for summer, whose weather forecasts serve as the unlabelled target.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import norm
from shifted_data import Floats, Sample
from sklearn.linear_model import LinearRegression
from trials import parser, print_table, repeat

from shiftcps import WeightedConformalRegressor, decide

COST, PRICE = 1.0, 5.0
#: Drinks come in packs of five.
ORDERS = np.arange(150, 655, 5)
SUMMER_DAYS = 90
POLICIES = [
    "Order the point forecast",
    "Decide, ignoring the shift",
    "Decide, with X_target",
    "Know the true distribution",
]


def profit(order: Floats, demand: Floats) -> Floats:
    return PRICE * np.minimum(order, demand) - COST * order


def true_demand(X: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the standard deviation of demand at each temperature."""
    return 150 + 8 * X[:, 0], 5 + 75 / (1 + np.exp(10 - X[:, 0] / 2))


def days(size: int, mean: float, spread: float, rng: np.random.Generator) -> Sample:
    X = rng.normal(mean, spread, size=(size, 1))
    return Sample(X, rng.normal(*true_demand(X)).clip(0))


def trial(rng: np.random.Generator) -> list[tuple[float, float, float]]:
    """Return each policy's profit over the summer, its forecast of that, and its days sold out."""
    records, summer = days(2000, 12, 8, rng), days(SUMMER_DAYS, 25, 3, rng)
    model = WeightedConformalRegressor(
        LinearRegression(), calibration=0.5, random_state=int(rng.integers(2**31))
    )
    point = model.fit(*records).predict(summer.X)
    plans = [(point, profit(point, point))]
    for X_target in (None, summer.X):
        demand = model.fit(*records, X_target=X_target).predict_distribution(summer.X)
        best = decide(demand, ORDERS, profit)
        plans.append((best.action, best.expected_utility))
    mean, deviation = true_demand(summer.X)
    z = norm.ppf(1 - COST / PRICE)
    plans.append((mean + z * deviation, (PRICE - COST) * mean - PRICE * deviation * norm.pdf(z)))
    return [
        (profit(order, summer.y).sum(), forecast.sum(), np.mean(summer.y > order))
        for order, forecast in plans
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser(__doc__, trials=200).parse_args(arguments)
    earned, forecast, sold_out = np.array(repeat(trial, options.trials, options.seed, "Summers")).T
    lost = earned[-1] - earned
    errors = lost.std(axis=1, ddof=1) / np.sqrt(options.trials)
    print_table(
        f"Means over {options.trials} summers of {SUMMER_DAYS} days",
        ["Policy", "Profit", "Lost", "Profit it expected", "Days sold out"],
        [
            [
                name,
                f"{earned[policy].mean():,.0f}",
                f"{lost[policy].mean():,.0f} +/- {errors[policy]:.0f}",
                f"{forecast[policy].mean():,.0f}",
                f"{sold_out[policy].mean():.0%}",
            ]
            for policy, name in enumerate(POLICIES)
        ],
    )


if __name__ == "__main__":
    main()
