"""What the server that forks commands has loaded already. Importing it takes most of a command's time."""

import gc
import importlib
import pkgutil

import netlift_estimator
from netlift._shared.signals.classifier import built_in

_LIBRARIES = (
    "chdb",
    "genai_prices.data",
    "matplotlib.figure",
    "scipy.stats",
    "sklearn.linear_model",
    "sklearn.tree",
)

for module in pkgutil.walk_packages(netlift_estimator.__path__, "netlift_estimator."):
    importlib.import_module(module.name)
for name in _LIBRARIES:
    importlib.import_module(name)
built_in()
gc.freeze()
