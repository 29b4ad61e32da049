"""Multinomial logistic regression, with scikit-learn's objective and stopping rule and less overhead."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from netlift_estimator._stats.study import Floats, Ints

_STOPPING: Any = {"maxiter": 200, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}
"""A fit that has not converged shows in the balance check, in words that a user can act on."""


@dataclass(frozen=True, slots=True)
class Multinomial:
    coefficients: Floats
    """(classes, covariates + 1), with the intercept last. Of two classes, only the second has a row."""

    @staticmethod
    def fitted(covariates: Floats, label: Ints, weight: Floats, penalty: float) -> "Multinomial":
        """Minimises the weighted log loss + `penalty` |slopes|^2 / 2. No label is skipped."""
        # Randomised studies need not pay for the import.
        from scipy.optimize import minimize

        classes, share = int(label.max()) + 1, weight / weight.sum()
        free = classes if classes > 2 else 1
        observed = _sums((label == np.arange(classes - free, classes)[:, None]) * share, covariates)
        shrinkage = np.append(np.full(covariates.shape[1], penalty / weight.sum()), 0.0)

        def loss(flat: Floats) -> tuple[float, Floats]:
            coefficients = flat.reshape(free, -1)
            odds, total, shift = Multinomial(coefficients)._odds(covariates)
            value = share @ (np.log(total) + shift) + np.vdot(shrinkage * coefficients / 2 - observed, flat)
            odds *= share / total
            return float(value), (
                _sums(odds[-free:], covariates) - observed + shrinkage * coefficients
            ).ravel()

        found = minimize(loss, np.zeros(observed.size), jac=True, method="L-BFGS-B", options=_STOPPING)
        return Multinomial(found.x.reshape(free, -1))

    def probabilities(self, covariates: Floats) -> Floats:
        """(n, classes)."""
        odds, total, _ = self._odds(covariates)
        return (odds / total).T

    def _odds(self, covariates: Floats) -> tuple[Floats, Floats, Floats]:
        """(classes, n) scaled so that none overflows, their sums, and the log of the scale."""
        logits = self.coefficients[:, :-1] @ covariates.T
        logits += self.coefficients[:, -1:]
        if len(logits) == 1:
            logits = np.vstack([np.zeros_like(logits), logits])
        shift = logits.max(axis=0)
        logits -= shift
        odds = np.exp(logits, out=logits)
        return odds, odds.sum(axis=0), shift


def _sums(weights: Floats, covariates: Floats) -> Floats:
    """For each row of `weights`, the weighted sum of each covariate and then of 1."""
    return np.column_stack([weights @ covariates, weights.sum(axis=1)])
