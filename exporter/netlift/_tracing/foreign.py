"""Recognising other packages' classes without importing them."""

from collections.abc import Iterator


def names_of(kind: type) -> Iterator[tuple[str, str]]:
    """The package and name of `kind` and of each of its bases, the nearest first."""
    return ((str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__)
