"""The arrays that an estimate is made from."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._stats.columns import Matrix, Standardised

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

FOLDS = 5


@dataclass(frozen=True, slots=True)
class Study:
    """n sessions, each of which got one of K arms."""

    arm: Ints
    """(n,) in 0..K-1."""
    outcomes: Matrix
    """(n, outcomes), all finite."""
    covariates: Matrix
    """(n, covariates), all finite, on any scale."""
    logged: Floats
    """(n, K) probabilities of assignment. NaN where unknown, so a row of NaN was not randomised."""
    user: Ints
    """(n,) non-negative. Errors are clustered by it."""
    fold: Ints
    """(n,) in 0..FOLDS-1, the same for all sessions of a user."""
    time: Floats
    """(n,) NaN where unknown."""
    importance: Floats
    """(n,) above 0: how much the session counts in every sum and regression."""

    @property
    def arm_count(self) -> int:
        return int(self.logged.shape[1])

    @property
    def randomised(self) -> Mask:
        if not np.isnan(self.logged, order="F").any():
            return np.ones(len(self.arm), dtype=bool)
        return np.asarray(~np.isnan(self.logged[np.arange(len(self.arm)), self.arm]))


def stable_hash(key: str) -> int:
    """The same in every process, unlike `hash`."""
    return int.from_bytes(blake2b(key.encode(errors="replace"), digest_size=7).digest())


def hashes_of(keys: Iterable[str]) -> Ints:
    return np.fromiter(map(stable_hash, keys), np.intp)


def moments(values: Floats, importance: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and standard deviation."""
    share = importance / importance.sum()
    mean = share @ values
    return mean, np.sqrt(share @ (values - mean) ** 2)


def standardised(covariates: Matrix, importance: Floats) -> Floats:
    return Standardised(covariates, importance).at(np.arange(len(importance)))


def effective_size(weights: Floats) -> float:
    """Kish's (sum w)^2 / sum w^2: how many equal weights would be as informative."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0


def effective_users(user: Ints, weights: Floats | None = None) -> float:
    return effective_size(np.bincount(user, weights).astype(np.float64, copy=False))
