"""The hashes from which keys and ids are made."""

from functools import cache
from hashlib import blake2b


def digest_of(text: str, size: int) -> str:
    """`size` bytes, in hex."""
    # Copying a hash is twice as quick as setting one up.
    digest = _blank(size).copy()
    digest.update(text.encode())
    return digest.hexdigest()


@cache
def _blank(size: int) -> blake2b:
    return blake2b(digest_size=size)
