"""Reads agent traces and estimates what each model or prompt does for users."""

from netlift_estimator._model.errors import InputError
from netlift_estimator._pipeline.notebook import estimate

__all__ = ["InputError", "estimate"]
