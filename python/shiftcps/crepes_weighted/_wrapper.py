"""What the wrappers of a learner share: keeping its training rows out of its calibration."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._inputs import floats
from .._inputs.rows import row_count, take_rows
from .._inputs.tables import Schema
from .._typing import Array, Indices
from ..estimators.fitting.plans import has_sound_bags
from ..estimators.fitting.seen import NEW, SeenRows
from ..estimators.fitting.source import Source, accept_rows, checked_rows
from ..estimators.fitting.splits import folds
from ..estimators.wrapped import calls
from ..estimators.wrapped.ensemble import Ensemble

_FOLDS = 5
_NO_HONEST_PREDICTIONS = (
    "calibrate needs rows that the learner never saw. Its training rows, as with oob=True, serve "
    "only if they are all those of this wrapper's fit, which had no other arguments; or if it is "
    "the mean of bagged members, as a forest with oob_score=True is, without weights or copies."
)


class Calibrated(NamedTuple):
    """All that a wrapper answers from. The learner is a copy, which no later training reaches."""

    learner: Any
    schema: Schema
    predictor: Any = None
    #: A classifier's score of its probabilities.
    score: Any = np.asarray


class Wrapper:
    """A learner, and the conformal predictor that is calibrated for it."""

    _labels: Any = staticmethod(lambda y, rows: floats.vector(y, "y", rows=rows))
    _call: Any = staticmethod(calls.predictions)
    _own_out_of_bag = "oob_prediction_"
    _training: tuple[Schema, SeenRows] | None = None
    _state: Calibrated | None = None

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    @property
    def calibrated(self) -> bool:
        """Whether ``calibrate`` has been called since the last `fit`."""
        return self._state is not None

    def fit(self, X: Any, y: Any, **kwargs: Any) -> Self:
        """Train the learner in place with its own ``fit``, and drop any calibration."""
        calls.check_fit_params(kwargs, True)
        source = self._source(X, y, None)
        seen = SeenRows.of(source, places := np.arange(len(source)), places)
        self.learner.fit(X, y, **kwargs)
        self._training, self._state, self._had_options = (source.schema, seen), None, bool(kwargs)
        return self

    def predict(self, X: Any) -> Any:
        """Give the learner's own predictions."""
        return self._ask("predict", X)

    def __repr__(self) -> str:
        predictor = f", predictor={self._predictor}" if self.calibrated else ""
        state = f"learner={self.learner}, calibrated={self.calibrated}{predictor}"
        return f"{type(self).__name__}({state})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if predictor := state.pop("_predictor", None):  # as version 0.1.0 saved it
            score = state.get("nc", np.asarray)
            state["_state"] = Calibrated(state["learner"], Schema(None, ()), predictor, score)
        self.__dict__.update(state)

    @property
    def _predictor(self) -> Any:
        return self._state and self._state.predictor

    def _ask(self, method: str, X: Any) -> Any:
        if (state := self._state) is None:
            return calls.call(self.learner, method, calls.in_training_order(self.learner, X))
        return calls.call(state.learner, method, checked_rows(state.schema, X))

    def _outputs(self, X: Any) -> tuple[Any, Array]:
        """Return the predictor, and its first argument for some rows."""
        if (state := self._state) is None:
            raise RuntimeError(
                f"this {type(self).__name__} is not calibrated: call calibrate first"
            )
        outputs = self._call(state.learner, checked_rows(state.schema, X))
        return state.predictor, state.score(outputs)

    def _source(self, X: Any, y: Any, schema: Schema | None) -> Source:
        schema, X, _ = accept_rows(X, y, None, schema)
        return Source(schema, X, self._labels(y, row_count(X)))

    def _held_out(self, X: Any, y: Any, oob: bool, **given: Any) -> tuple[Calibrated, Array, Any]:
        """Predict the rows that can calibrate, and select their labels and what else is `given`."""
        learner, (schema, seen) = calls.snapshot(self.learner), self._training or (None, None)
        source = self._source(calls.in_training_order(learner, X), y, schema)
        ensemble, rows = Ensemble(learner), len(source)
        places = np.full(rows, NEW) if seen is None else seen.roles(source)
        claims_rows = oob and hasattr(learner, self._own_out_of_bag)
        if (places == NEW).all() and (claims_rows or ensemble.was_trained_on(source.X)):
            places = np.arange(rows)
        kept = np.flatnonzero(places == NEW)
        if len(kept) == rows:
            kept = np.flatnonzero(~ensemble.memorised(source.X, source.y))
        if oob or not len(kept):
            outputs = self._out_of_bag(ensemble, learner, source, places)
            if outputs is None and seen and not self._had_options and _are_all(seen, source):
                outputs = self._out_of_fold(source)
            if outputs is None:
                raise ValueError(_NO_HONEST_PREDICTIONS)
            kept = np.flatnonzero(~np.isnan(outputs.reshape(rows, -1)[:, 0]))  # else in every bag
            outputs = outputs[kept]
        else:
            outputs = self._call(
                learner, source.X if len(kept) == rows else take_rows(source.X, kept)
            )
        selected = calls.take_fit_params({"y": source.y, **given}, kept, rows)
        return Calibrated(learner, source.schema), outputs, selected.values()

    def _out_of_bag(self, ensemble: Ensemble, learner: Any, source: Source, places: Indices) -> Any:
        """Predict training rows by the members that lack them; None where that would mislead."""
        own = getattr(learner, self._own_out_of_bag, None)
        if own is not None and not ensemble.has_members and len(own) == len(source):
            return np.asarray(own, np.float64)[places]
        is_sound = ensemble.is_bagged and has_sound_bags(ensemble, source)
        if (places == NEW).any() or not (is_sound and ensemble.averages_members(source.X)):
            return None
        outputs = ensemble.out_of_bag(source.X, places)[0]
        if own is not None:
            known = (places < len(own)) & ~np.isnan(outputs.reshape(len(places), -1)[:, 0])
            if not np.allclose(outputs[known], own[places[known]], 0, 1e-5 * np.ptp(own)):
                raise ValueError("oob=True needs the rows that trained the learner, in their order")
            outputs[known] = own[places[known]]
        return outputs

    def _out_of_fold(self, source: Source) -> Array:
        """Predict training rows by copies of the learner that are trained without them."""
        count, parts = int(np.clip(source.units.max() + 1, 2, _FOLDS)), []
        splits = folds(count, source, np.random.default_rng(0))
        for split in splits:
            rows = source.take(split.training_rows(len(source)))
            copy = calls.trained_copy(self.learner, rows.X, rows.y, {})
            parts.append(self._call(copy, take_rows(source.X, split.held_out)))
            if len(getattr(copy, "classes_", ())) != len(getattr(self.learner, "classes_", ())):
                raise ValueError(
                    "a class has too few training rows to hold any out: give other rows"
                )
        return np.concatenate(parts)[np.concatenate([each.held_out for each in splits]).argsort()]


def _are_all(seen: SeenRows, source: Source) -> bool:
    """Say whether copies that train on these rows would be like the learner itself."""
    own = seen.rows.keys
    return bool(np.isin(source.keys, own).all() and np.isin(own, source.keys).mean() >= 0.9)
