"""Distributions that are put together from others."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from .._typing import Array, Floats, Indices, Side
from .base import MappedDistribution, PredictiveDistribution
from .broadcast import by_row, take
from .primitives import Primitives


class Stitched(PredictiveDistribution):
    """Each row comes from the part that lists it. Together the parts list every row once."""

    def __init__(self, parts: Sequence[Primitives], rows: Sequence[Indices]) -> None:
        pairs = list(zip(parts, rows, strict=True))
        # One part stays even without rows, to give answers their shape.
        self._pairs = [(part, own) for part, own in pairs if len(own)] or pairs[:1]
        self._size, self._widest = sum(map(len, rows)), max(part._atom_count for part in parts)

    def __len__(self) -> int:
        return self._size

    def _gather(self, ask: Callable[[Primitives, Indices], Array]) -> Array:
        answers = [ask(part, own) for part, own in self._pairs]
        out = np.empty((len(self), *answers[0].shape[1:]))
        for (_, own), answer in zip(self._pairs, answers, strict=True):
            out[own] = answer
        return out

    def _take(self, rows: Indices) -> Self:
        owners, places = np.empty((2, len(self)), np.int64)
        for number, (_, own) in enumerate(self._pairs):
            owners[own], places[own] = number, np.arange(len(own))
        chosen = [np.flatnonzero(owners[rows] == number) for number in range(len(self._pairs))]
        pairs = zip(self._pairs, chosen, strict=True)
        taken = type(self)([part._take(places[rows[own]]) for (part, _), own in pairs], chosen)
        taken._widest = self._widest
        return taken

    def _robust(self, gamma: float) -> PredictiveDistribution:
        parts, rows = zip(*self._pairs, strict=True)
        return type(self)([part._robust(gamma) for part in parts], rows)

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        return self._gather(lambda part, own: part._cdf(take(y, own), take(tau, own)))

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        return self._gather(lambda part, own: part._p_values(take(y, own), take(tau, own)))

    def _share_up_to(self, y: Floats) -> Array:
        return self._gather(lambda part, own: part._share_up_to(take(y, own)))

    def _test_mass(self) -> Array:
        return self._gather(lambda part, _: part._test_mass())

    def _bounds(self, levels: Array, side: Side) -> Array:
        return self._gather(lambda part, _: part._bounds(levels, side))

    def _central(self, confidences: Array) -> Array:
        return self._gather(lambda part, _: part._central(confidences))

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self._gather(
            lambda part, own: part._randomised_intervals(confidence, take(tau, own))
        )

    def _draw(self, levels: Array) -> Array:
        return self._gather(lambda part, own: part._draw(take(levels, own)))

    def _crps(self, y: Floats) -> Array:
        return self._gather(lambda part, own: part._crps(take(y, own)))

    def _expect(self, f: Callable[..., Array], *columns: Array) -> Array:
        return self._gather(lambda part, own: part._expect(f, *(each[own] for each in columns)))

    def _mean(self) -> Array:
        return self._gather(lambda part, _: part._mean())

    def _std(self) -> Array:
        return self._gather(lambda part, _: part._std())

    @property
    def _atom_count(self) -> int:
        return self._widest

    def _atoms(self) -> tuple[Array, Array]:
        values, weights = np.zeros((2, len(self), self._widest))
        for part, own in self._pairs:
            found, width = part._atoms(), part._atom_count
            values[own, :width], weights[own, :width] = found
            values[own, width:] = found[0][:, -1:]
        return values, weights

    def _calibration_weights(self) -> Array:
        parts = [part._calibration_weights() * len(own) / len(self) for part, own in self._pairs]
        ranks = np.concatenate([each.cumsum() / (each.sum() or 1) for each in parts])
        return np.asarray(np.concatenate(parts)[np.argsort(ranks)])

    def _cause_of_unbounded(self) -> str:
        return "".join(dict.fromkeys(part._cause_of_unbounded() for part, _ in self._pairs[:5]))


class WithAtoms(MappedDistribution):
    """The bounds and p-values of `inner`, with the summaries of k values and (m, k) shares."""

    per_row = ("_shares",)
    _bounds, _draw, _sample = Primitives._bounds, Primitives._draw, Primitives._sample

    def __init__(self, inner: Primitives, values: Array, shares: Array) -> None:
        self.inner, self._values, self._shares = inner, values, shares

    def _one_sided(self, levels: Array, side: Side) -> Array:
        return self.inner._bounds(levels, side)

    def _symmetric(self, confidence: float) -> Array:
        return self.inner._symmetric(confidence)

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self.inner._randomised_intervals(confidence, tau)

    def _robust(self, gamma: float) -> Any:
        return type(self)(self.inner._robust(gamma), self._values, self._shares)

    def _share_up_to(self, y: Floats) -> Array:
        pairs = zip(self._values, self._shares.T, strict=True)
        return np.asarray(sum(by_row(shares, y) * (value <= y) for value, shares in pairs))

    def _fingerprints(self) -> Array:
        return np.hstack([self.inner._fingerprints(), self._shares])

    @property
    def _atom_count(self) -> int:
        return len(self._values)

    def _atoms(self) -> tuple[Array, Array]:
        return np.tile(self._values, (len(self), 1)), self._shares
