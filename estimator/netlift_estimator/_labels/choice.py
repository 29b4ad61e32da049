"""What a value of `--classifier` stands for."""

import importlib
import os
import re
import sys

from netlift._shared.signals import classifier
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.errors import InputError

_FUNCTION = re.compile(r"(\w[\w.]*):(\w+)")


def labeller_named(value: str | None) -> Labeller:
    try:
        return Labeller(None if value is None or value == "none" else _named(value))
    except ValueError as error:
        raise InputError(f"--classifier: {error}") from None


def imports_code(value: str) -> bool:
    return _FUNCTION.fullmatch(value) is not None


def _named(value: str) -> classifier.Classifier:
    if value == "builtin":
        return classifier.built_in()
    if value == "encoder":
        # Imported here so that other choices do not wait for scipy.
        from netlift_estimator._labels.encoder.classifier import EncoderClassifier
        from netlift_estimator._labels.encoder.embedding import Embedder

        return EncoderClassifier(Embedder())
    if function := _FUNCTION.fullmatch(value):
        return classifier.build(_imported(function[1], function[2]))
    return classifier.build(os.path.expanduser(value))  # noqa: PTH111 (Path raises on an unknown ~user)


def _imported(module: str, name: str) -> classifier.Function:
    # A console script does not look in the working folder. Last, so that nothing there shadows a library.
    if "" not in sys.path:
        sys.path.append("")
    try:
        function: classifier.Function = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise ValueError(f"cannot load {module}:{name} ({type(error).__name__}: {error}).") from None
    if not callable(function):
        raise ValueError(f"{module}:{name} is not a function.")
    return function
