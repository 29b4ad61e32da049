"""Tells one build of netlift from another. Two installs from git can have the same version."""

from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

from netlift import _shared


@cache
def code_digest() -> str:
    """Of all that reading and scoring depend on: the source, the trained weights and the list of prices."""
    digest = blake2b(version("genai-prices").encode(), digest_size=8)
    for package in (Path(__file__).parents[1], *map(Path, _shared.__path__)):
        for file in sorted(package.rglob("*.*")):
            if not {"__pycache__", "_grafana"} & set(file.parts[len(package.parts) :]) and file.is_file():
                digest.update(file.read_bytes())
    return digest.hexdigest()
