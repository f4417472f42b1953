"""A model of one number a row, with the difficulty that scales its residuals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._typing import Array, Indices
from ..fitting.plans import out_of_sample
from ..fitting.records import HeldOut, Learner, Outputs
from ..fitting.source import Source
from ..wrapped.calls import is_trained, predictions, trained_copy
from ..wrapped.ensemble import Ensemble
from .difficulty import learnt_difficulty, needs_residuals, ready_difficulty, trainee_of
from .sigmas import Difficulty

#: Copies of the model that are trained to get out-of-sample residuals.
_FOLDS = 3


@dataclass(frozen=True)
class PointModel:
    """Gives each row a prediction and, with a difficulty, a sigma."""

    estimator: Any
    difficulty: Difficulty | None = None
    #: The argument that `difficulty` came from.
    origin: Any = None

    def outputs(self, X: Any) -> Outputs:
        """Call the model once, and check what it gave."""
        return Outputs(predictions(self.estimator, X), self.sigmas(X))

    def sigmas(self, X: Any) -> Array | None:
        """Return the rows' difficulties, if there are any."""
        return None if self.difficulty is None else self.difficulty(X)

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, Array | None]:
        """Return the predictions and the sigmas."""
        return outputs


@dataclass(frozen=True)
class PointLearner(Learner):
    """Makes a `PointModel`. No label that calibrates has a part in its difficulty."""

    estimator: Any
    difficulty: Any = None
    #: Whether the training rows calibrate too, so that they cannot teach a difficulty.
    trains_on_all: bool = False

    def __post_init__(self) -> None:
        trainee_of(self.difficulty)

    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> PointModel:
        """Train a copy of the model, and then the difficulty on its out-of-sample residuals."""
        model = PointModel(
            trained_copy(self.estimator, rows.X, rows.y, fit_params, rows.group_codes)
        )
        if self.trains_on_all or (trainee := trainee_of(self.difficulty)) is None:
            return self.adapt(model, rows)
        y_hat = None
        if needs_residuals(trainee):
            plain = PointLearner(self.estimator)
            y_hat = out_of_sample(plain, model, rows, fit_params, seed, _FOLDS).values
        return PointModel(
            model.estimator, learnt_difficulty(trainee, rows.X, rows.y, y_hat), self.difficulty
        )

    def wrap(self, trained: Any, source: Source) -> PointModel:
        """Take a trained model. A trained difficulty beside it is used as it is."""
        if hasattr(self.difficulty, "predict") and is_trained(self.difficulty):
            return PointModel(
                trained, ready_difficulty(self.difficulty, trained, source.X), self.difficulty
            )
        return self.adapt(PointModel(trained), source)

    def adapt(self, model: PointModel, source: Source) -> PointModel:
        """Attach a difficulty that needs no training, and drop one that is no longer asked for."""
        if model.origin is self.difficulty:
            return model
        if self.difficulty is None or trainee_of(self.difficulty) is not None:
            return PointModel(model.estimator)
        ready = ready_difficulty(self.difficulty, model.estimator, source.X)
        return PointModel(model.estimator, ready, self.difficulty)

    def out_of_bag(self, model: PointModel, X: Any, positions: Indices) -> Outputs:
        """Predict training rows, and their spread, without the members that saw them."""
        mean, spread = Ensemble(model.estimator).out_of_bag(X, positions)
        if (
            model.difficulty is not None
            and isinstance(model.origin, str)
            and model.origin == "ensemble"
        ):
            return Outputs(mean, np.maximum(spread, model.difficulty.floor or 0.0))
        return Outputs(mean, model.sigmas(X))

    def wants_spare_rows(self, model: PointModel) -> bool:
        """Say whether the difficulty is still to be learnt."""
        return self.difficulty is not None and model.difficulty is None

    def refine(
        self, model: PointModel, spare: HeldOut, rest: HeldOut
    ) -> tuple[PointModel, Outputs]:
        """Learn the difficulty from spare rows."""
        X, y, y_hat = spare.rows.X, spare.rows.y, spare.outputs.values
        difficulty = learnt_difficulty(trainee_of(self.difficulty), X, y, y_hat)
        return replace(model, difficulty=difficulty), Outputs(
            rest.outputs.values, difficulty(rest.rows.X)
        )
