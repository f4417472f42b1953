"""The coverage of potential outcomes and of individual effects, under simulated confounding.

The first feature raises both the chance of treatment and the outcomes' noise, so neither arm looks
like the population. Each trial is a new study of 4,000 units, tested on 1,000 more.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from shifted_data import Floats
from sklearn.linear_model import LinearRegression
from trials import measure, parser, print_table, repeat

from shiftcps import TreatmentEffectRegressor

OUTCOMES = [(population, arm) for population in ("all", "treated", "control") for arm in (1, 0)]
CORRELATIONS = (-1.0, 0.0, 1.0)
EFFECTS = ["Any dependence", "Independent", "One outcome observed"]


class Units(NamedTuple):
    X: Floats
    treated: Floats
    #: Y(0) and Y(1), of which a real study would show only one.
    outcomes: Floats

    @property
    def y(self) -> Floats:
        return np.where(self.treated, self.outcomes[1], self.outcomes[0])

    def of(self, population: str) -> "Units":
        rows = {"all": slice(None), "treated": self.treated, "control": ~self.treated}[population]
        return Units(self.X[rows], self.treated[rows], self.outcomes[:, rows])


def propensity(X: Floats) -> Floats:
    return expit(X[:, 0])


PROPENSITIES = {"Unweighted": 0.5, "Known propensity": propensity, "Learnt propensity": None}


def draw(size: int, correlation: float, rng: np.random.Generator) -> Units:
    X = rng.normal(size=(size, 2))
    first, second = rng.normal(size=(2, size))
    noise = np.array([first, correlation * first + np.sqrt(1 - correlation**2) * second])
    means = np.array([X[:, 0] + X[:, 1], 2 + X[:, 0] + 2 * X[:, 1]])
    return Units(X, rng.random(size) < propensity(X), means + np.exp(X[:, 0] / 2) * noise)


def study(given: object, units: Units, rng: np.random.Generator) -> TreatmentEffectRegressor:
    model = TreatmentEffectRegressor(LinearRegression(), propensity=given, random_state=rng)
    return model.fit(units.X, units.y, treatment=units.treated)


def outcome_trial(given: object, rng: np.random.Generator) -> list[float]:
    """Return the coverage of each of `OUTCOMES`."""
    model, test = study(given, draw(4000, 0.0, rng), rng), draw(1000, 0.0, rng)
    coverage = []
    for population, arm in OUTCOMES:
        units = test.of(population)
        dist = model.predict_outcome(units.X, arm, population=population)
        coverage.append(measure(dist.interval(0.9), units.outcomes[arm])[0])
    return coverage


def effect_trial(correlation: float, rng: np.random.Generator) -> list[tuple[float, ...]]:
    """Return the measures of each of `EFFECTS`."""
    model, test = study(propensity, draw(4000, correlation, rng), rng), draw(1000, correlation, rng)
    questions = [{}, {"dependence": "independent"}, {"y": test.y, "treatment": test.treated}]
    effects = test.outcomes[1] - test.outcomes[0]
    return [measure(model.predict_effect(test.X, **q).interval(0.9), effects) for q in questions]


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser(__doc__, trials=300).parse_args(arguments)
    trials, seed = options.trials, options.seed
    coverage = np.array(
        [
            repeat(lambda rng, given=given: outcome_trial(given, rng), trials, seed, name)
            for name, given in PROPENSITIES.items()
        ]
    )
    error = coverage.std(axis=1, ddof=1).max() / np.sqrt(trials)
    print_table(
        f"Coverage of 90% outcome intervals, {trials} trials, standard errors up to {error:.3f}",
        ["Population", "Outcome", *PROPENSITIES],
        [
            [population, f"Y({arm})", *(f"{each:.3f}" for each in means)]
            for (population, arm), means in zip(OUTCOMES, coverage.mean(axis=1).T, strict=True)
        ],
    )
    effects = [
        np.mean(repeat(lambda rng, c=c: effect_trial(c, rng), trials, seed, "Effects"), axis=0)
        for c in CORRELATIONS
    ]
    print_table(
        f"Coverage (median width) of 90% effect intervals, {trials} trials",
        ["Noise correlation", *EFFECTS],
        [
            [f"{correlation:g}", *(f"{share:.3f} ({width:.1f})" for share, width, _ in means)]
            for correlation, means in zip(CORRELATIONS, effects, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
