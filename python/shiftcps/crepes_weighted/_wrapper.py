"""What the wrappers of a learner share."""

from __future__ import annotations

from typing import Any, Self


class Wrapper:
    """A learner, and the conformal predictor that is calibrated for it."""

    def __init__(self, learner: Any) -> None:
        self.learner = learner
        self._predictor: Any = None

    @property
    def calibrated(self) -> bool:
        """Whether ``calibrate`` has been called since the last `fit`."""
        return self._predictor is not None

    def fit(self, X: Any, y: Any, **kwargs: Any) -> Self:
        """Train the learner in place, and drop any calibration, which was for the old model.

        Parameters
        ----------
        X, y, **kwargs
            Passed to the learner's ``fit``.

        Returns
        -------
        self
        """
        self.learner.fit(X, y, **kwargs)
        self._predictor = None
        return self

    def predict(self, X: Any) -> Any:
        """Give the learner's own predictions."""
        return self.learner.predict(X)

    def __repr__(self) -> str:
        predictor = f", predictor={self._predictor}" if self.calibrated else ""
        state = f"learner={self.learner}, calibrated={self.calibrated}{predictor}"
        return f"{type(self).__name__}({state})"

    def _calibration(self) -> Any:
        if self._predictor is None:
            raise RuntimeError(
                f"this {type(self).__name__} is not calibrated: call calibrate first"
            )
        return self._predictor

    def _out_of_bag(self, attribute: str) -> Any:
        if not hasattr(self.learner, attribute):
            raise ValueError(
                f"oob=True needs a learner with {attribute}, such as a forest that was fitted "
                "with oob_score=True"
            )
        return getattr(self.learner, attribute)
