"""The secret for hashes of calls and messages. It is never stored, so no hash lets a text be guessed."""

import os
import secrets
from functools import cache


@cache
def hash_key() -> bytes:
    return os.environ.get("NETLIFT_HASH_KEY", "").encode(errors="replace") or secrets.token_bytes(32)
